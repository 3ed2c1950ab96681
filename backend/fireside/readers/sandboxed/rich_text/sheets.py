"""Preparing an Excel file for anydoc, which applies the cells' number formats."""

import re
from collections.abc import Iterator
from xml.parsers import expat

from lxml import etree

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.drawing import mark_shape_text
from fireside.readers.sandboxed.rich_text.number_formats import with_minus
from fireside.readers.sandboxed.rich_text.old_sheets import prepare_xlsb
from fireside.readers.sandboxed.rich_text.package import Element, Package, text_of
from fireside.readers.sandboxed.rich_text.prepared import SPLIT_IT, Prepared, RefusedError

_MAX_CELLS = 500_000  # anydoc needs over 2 kB of memory for each.
_S = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_POSITIONS = {"superscript": marks.SUPERSCRIPT, "subscript": marks.SUBSCRIPT}
_HIDDEN = re.compile(rb'<(\w+:)?(row|col|sheet) [^>]*(hidden="(1|true)"|state="\w*[hH]idden")')
_RICH_TEXT = re.compile(rb"vertAlign|strike")
_NO_RESULT = re.compile(rb"</(\w+:)?f>\s*</|<(\w+:)?v(\s*/>|></)")
_Remark = tuple[str, str]  # The number of a row, and what to add at its end.


def prepare(package: Package, report: OnReport) -> Prepared:
    main = package.main_part()
    if main.endswith(".bin"):
        return prepare_xlsb(package)
    for part in package.related(main, "sharedStrings").values():
        if _RICH_TEXT.search(package.parts[part]):
            with package.editing(part) as strings:
                _edit_runs(strings)
    struck: set[str] = set()
    for part in package.related(main, "styles").values():
        with package.editing(part) as styles:
            for each in styles.iter(f"{_S}numFmt"):
                each.set("formatCode", with_minus(each.get("formatCode", "")))
            struck.update(_struck_styles(styles))
    sheets = list(package.related(main, "worksheet").values())
    cells = sum(package.parts[it].count(end) for it in sheets for end in (b"</v>", b"</is>"))
    if cells > _MAX_CELLS:
        raise RefusedError(f"is over the limit of {_MAX_CELLS:,} cells. {SPLIT_IT}")
    for index, part in enumerate(sheets):
        report(index, len(sheets))
        data = package.parts[part]
        remarks = [*_comments(package, part), *_text_boxes(package, part)]
        if remarks or struck or _RICH_TEXT.search(data) or _NO_RESULT.search(data):
            with package.editing(part) as sheet:
                _edit_runs(sheet)
                _show_uncalculated(sheet)
                _add_remarks(sheet, [*_struck_cells(sheet, struck), *remarks])
        else:
            expat.ParserCreate().Parse(data, True)  # anydoc would pass over a damaged sheet.
    has_hidden = any(_HIDDEN.search(package.parts[part]) for part in (main, *sheets))
    return Prepared(package.zipped(), 0, ["hidden cells"] if has_hidden else [])


def _edit_runs(root: Element) -> None:
    for style in root.iter(f"{_S}rPr"):
        if (text := style.getnext()) is not None and text.text:
            for position in style.iter(f"{_S}vertAlign"):
                text.text = marks.marked(text.text, _POSITIONS.get(position.get("val", ""), ""))
            if _is_struck(style):
                text.text = f"~~{text.text}~~"


def _is_struck(font: Element) -> bool:
    return any(each.get("val") not in ("0", "false") for each in font.iter(f"{_S}strike"))


def _struck_styles(styles: Element) -> Iterator[str]:
    fonts = {str(n) for n, it in enumerate(styles.iterfind(f"{_S}fonts/*")) if _is_struck(it)}
    formats = enumerate(styles.iterfind(f"{_S}cellXfs/{_S}xf"))
    return (str(index) for index, each in formats if each.get("fontId") in fonts)


def _struck_cells(sheet: Element, styles: set[str]) -> Iterator[_Remark]:
    for row in sheet.iter(f"{_S}row"):
        if places := [cell.get("r", "") for cell in row if cell.get("s") in styles and len(cell)]:
            yield row.get("r", ""), f" [Struck out: {', '.join(places)}]"


def _show_uncalculated(sheet: Element) -> None:
    """A program that writes a workbook often stores no results for its formulas."""
    for cell in sheet.findall(f".//{_S}f/.."):
        result = cell.findtext(f"{_S}v")
        if result is None or (not result and cell.get("t") != "str"):
            _set_text(cell, f"={text_of(cell, f'{_S}f')} (not calculated)")


def _comments(package: Package, sheet: str) -> Iterator[_Remark]:
    for root in package.related_xml(sheet, "comments"):
        _edit_runs(root)
        for comment in root.iter(f"{_S}comment"):
            place = comment.get("ref", "")  # The text begins with its author's name.
            yield re.sub(r"^\D*|:.*", "", place), marks.comment(None, text_of(comment), place)


def _text_boxes(package: Package, sheet: str) -> Iterator[_Remark]:
    for root in package.related_xml(sheet, "drawing"):
        mark_shape_text(root)
        for anchor in root:
            if text := " ".join(map(text_of, anchor.iter("{*}p"))).strip():
                yield str(int(anchor.findtext("{*}from/{*}row", "0")) + 1), f" [Text box: {text}]"


def _add_remarks(sheet: Element, remarks: list[_Remark]) -> None:
    """They go in a column of their own, since a number with text added would lose its format."""
    table = sheet.find(f"{_S}sheetData")
    if table is None or not remarks:
        return
    used = [cell.get("r", "") for cell in table.iter(f"{_S}c") if len(cell)]
    used += [each.get("ref", "").rpartition(":")[2] for each in sheet.iter(f"{_S}mergeCell")]
    letters = {place.rstrip("0123456789") for place in used}
    column = _next_column(max(letters, key=lambda each: (len(each), each), default=""))
    by_row: dict[str, str] = {}
    for row, text in remarks:
        by_row[row] = by_row.get(row, "") + text
    for row, text in by_row.items():
        cell = etree.SubElement(
            etree.SubElement(table, f"{_S}row", r=row), f"{_S}c", r=column + row
        )
        _set_text(cell, text.strip())


def _next_column(letters: str) -> str:
    if not letters:
        return "A"
    rest, last = letters[:-1], letters[-1]
    return _next_column(rest) + "A" if last == "Z" else rest + chr(ord(last) + 1)


def _set_text(cell: Element, text: str) -> None:
    cell[:] = []
    cell.set("t", "str")
    etree.SubElement(cell, f"{_S}v").text = text
