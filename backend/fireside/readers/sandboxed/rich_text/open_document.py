"""Preparing OpenDocument text, sheets and slides for anydoc."""

import itertools
import re
from collections.abc import Iterator

from lxml import etree

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.package import Element, Package
from fireside.readers.sandboxed.rich_text.prepared import Prepared

_OFFICE, _TEXT, _STYLE, _DRAW, _META, _SLIDES, _TABLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "text", "style", "drawing", "meta", "presentation", "table")
)
_BREAK = "{urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0}break-before"
_STRIKE = (f"{_STYLE}text-line-through-style", f"{_STYLE}text-line-through-type")
_PARAGRAPHS = (f"{_TEXT}p", f"{_TEXT}h")
_SPACES = (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break", *_PARAGRAPHS)
_SHAPES = [_DRAW + name for name in ("custom-shape", "rect", "ellipse", "caption")]


def prepare(package: Package, report: OnReport) -> Prepared:
    if b"encryption-data " in package.parts.get("META-INF/manifest.xml", b""):
        return Prepared(package.zipped())  # anydoc says that it is locked.
    with package.editing("content.xml") as content:
        shared = package.xml("styles.xml") if "styles.xml" in package.parts else content
        styles = _Styles(shared, content)
        body = next(content.iter(f"{_OFFICE}body"))
        for root in (body, *shared.iter(f"{_OFFICE}master-styles")):
            _mark_scripts(root, styles)
        _sign_negatives(body)
        for sheets in body.iterchildren(f"{_OFFICE}spreadsheet"):
            _mark_struck(sheets, styles)
        for comment in list(body.iter("{*}annotation")):
            _show_comment(comment)
        slides = body.findall(f"{_OFFICE}presentation/{_DRAW}page")
        for slide in slides:
            title = etree.Element(f"{_DRAW}frame", {f"{_SLIDES}class": "title"})
            etree.SubElement(title, f"{_DRAW}text-box").append(_paragraph(marks.PAGE))
            slide.insert(0, title)
        for text in body.iterchildren(f"{_OFFICE}text"):
            _show_shapes(text)
            _mark_pages(text, styles)
            text[:0] = map(_paragraph, dict.fromkeys(_headers(shared)))
    return Prepared(package.zipped(), len(slides) or _page_count(package))


class _Styles:
    def __init__(self, *roots: Element) -> None:
        styles = (each for root in roots for each in root.iter(f"{_STYLE}style"))
        self._styles = {each.get(f"{_STYLE}name"): each for each in styles}
        self.names = self._styles.keys()
        self._found: dict[tuple[str | None, str], str] = {}

    def value(self, element: Element, attribute: str) -> str:
        """Return a property that an element's style has or inherits, or else nothing."""
        return self.inherited(element.get(f"{_TEXT}style-name"), attribute)

    def inherited(self, name: str | None, attribute: str) -> str:
        key = name, attribute
        if key not in self._found:
            self._found[key] = ""  # Styles may inherit in a circle.
            if (style := self._styles.get(name)) is not None:
                own = next(filter(None, (each.get(attribute) for each in style.iter())), "")
                parent = style.get(f"{_STYLE}parent-style-name")
                self._found[key] = own or self.inherited(parent, attribute)
        return self._found[key]


def _mark_scripts(body: Element, styles: _Styles) -> None:
    for span in body.iter(f"{_TEXT}span"):
        height = styles.value(span, f"{_STYLE}text-position").partition(" ")[0]
        if not height.strip("0.%"):
            continue
        mark = marks.SUBSCRIPT if height.startswith(("sub", "-")) else marks.SUPERSCRIPT
        span.text = marks.marked(span.text or "", mark)
        for child in span:
            child.tail = marks.marked(child.tail or "", mark)
            if child.tag == f"{_TEXT}span" and not styles.value(child, f"{_STYLE}text-position"):
                child.text = marks.marked(child.text or "", mark)


def _mark_struck(sheets: Element, styles: _Styles) -> None:
    """anydoc does not look at the styles of a sheet. A cell without one has its column's."""

    def is_struck(style: str | None) -> bool:
        return any(styles.inherited(style, each) not in ("", "none") for each in _STRIKE)

    if not any(map(is_struck, styles.names)):
        return
    for span in sheets.iter(f"{_TEXT}span"):
        if is_struck(span.get(f"{_TEXT}style-name")):
            _strike(span)
    for table in sheets.iter(f"{_TABLE}table"):
        columns = [
            (end, each.get(f"{_TABLE}default-cell-style-name"))
            for end, each in _with_ends(list(table.iter(f"{_TABLE}table-column")))
        ]
        for row in table.iter(f"{_TABLE}table-row"):
            for end, cell in _with_ends(list(row)):
                default = next((style for last, style in columns if end <= last), None)
                if is_struck(cell.get(f"{_TABLE}style-name", default)):
                    for paragraph in cell.iterchildren(f"{_TEXT}p"):
                        _strike(paragraph)


def _with_ends(elements: list[Element]) -> Iterator[tuple[int, Element]]:
    """Give each cell or column the number of the last column that it stands for."""
    widths = (int(each.get(f"{_TABLE}number-columns-repeated", "1")) for each in elements)
    return zip(itertools.accumulate(widths), elements, strict=True)


def _strike(element: Element) -> None:
    element.text = f"~~{element.text or ''}"
    etree.SubElement(element, f"{_TEXT}span").text = "~~"


def _sign_negatives(body: Element) -> None:
    """A cell's format may tell a negative number only by its colour."""
    for cell in body.iter("{*}table-cell"):
        if cell.get(f"{_OFFICE}value", "").startswith("-"):
            for shown in cell.iterchildren(f"{_TEXT}p"):
                if not re.search(r"[-(\u2212]", "".join(shown.itertext())):
                    shown.text = f"-{shown.text or ''}"


def _show_comment(comment: Element) -> None:
    text = marks.comment(comment.findtext("{*}creator"), _words(comment))
    comment.clear(keep_tail=True)
    parent = comment.getparent()
    if parent is not None and parent.tag == f"{_DRAW}page":
        comment.tag = f"{_DRAW}rect"
        comment.append(_paragraph(text))
    elif parent is not None and str(parent.tag).endswith("table-cell"):
        parent.append(_paragraph(text))
    else:
        comment.tag, comment.text = f"{_TEXT}span", text


def _show_shapes(text: Element) -> None:
    """anydoc reads a shape as a text box only if it is a frame in a paragraph."""
    for shape in list(text.iter(*_SHAPES)):
        box = etree.Element(f"{_DRAW}text-box")
        box.extend(list(shape))
        shape.tag, shape[:] = f"{_DRAW}frame", [box]
    for frame in list(text.iterchildren(f"{_DRAW}frame", f"{_DRAW}g", f"{_DRAW}a")):
        frame.addprevious(paragraph := _paragraph(""))
        paragraph.append(frame)


def _mark_pages(text: Element, styles: _Styles) -> None:
    for index, paragraph in enumerate(text.iter(*_PARAGRAPHS)):
        is_new_page = styles.value(paragraph, _BREAK) == "page"
        if index and (is_new_page or styles.value(paragraph, f"{_STYLE}master-page-name")):
            paragraph.text = marks.PAGE + (paragraph.text or "")
    for mark in text.findall(f".//{_TEXT}soft-page-break"):
        if next(mark.iterancestors(*_PARAGRAPHS), None) is not None:
            mark.tag, mark.text = f"{_TEXT}span", marks.PAGE
        elif (after := mark.getnext()) is not None:
            for paragraph in list(after.iter(*_PARAGRAPHS))[:1]:
                paragraph.text = marks.PAGE + (paragraph.text or "")


def _page_count(package: Package) -> int:
    if "meta.xml" not in package.parts:
        return 0
    counts = package.xml("meta.xml").iter(f"{_META}document-statistic")
    return sum(int(each.get(f"{_META}page-count", "0")) for each in counts)


def _headers(styles: Element) -> Iterator[str]:
    for kind in ("header", "footer"):
        for each in styles.iter(_STYLE + kind, f"{_STYLE}{kind}-first", f"{_STYLE}{kind}-left"):
            if (text := _words(each)) and not text.isdigit():
                yield f"{kind.title()}: {text}"


def _words(element: Element) -> str:
    etree.strip_elements(element, "{*}creator", "{*}date", "{*}creator-initials", "{*}date-string")
    for space in element.iter(*_SPACES):
        space.text = f" {space.text or ''}"
    return " ".join("".join(element.itertext()).split())


def _paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{_TEXT}p")
    paragraph.text = text
    return paragraph
