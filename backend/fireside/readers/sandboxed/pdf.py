"""A PDF's text, page by page, with a note on the pages that have none to read."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from fireside.native.pdfium import Glyphs, annotations
from fireside.process.helper import OnReport
from fireside.readers.sandboxed.pages import paged
from fireside.readers.sandboxed.pdf_annotations import comments, fill_in
from fireside.readers.sandboxed.pdf_bidi import is_right_to_left
from fireside.readers.sandboxed.pdf_headings import mark_headings
from fireside.readers.sandboxed.pdf_lines import LINE_END_HYPHEN, lines_of
from fireside.readers.sandboxed.pdf_tables import Row, rows_of
from fireside.values.errors import InputError, NoTextError
from fireside.values.parts import Document

# For each fault of a page: what is said if no page has text, and if only some lack it.
_FAULTS = {
    "scan": (
        "{name} is a scanned PDF: it has pictures of pages, and no text.",
        "{name} has no text on {pages}; any scans there are left out.",
    ),
    "fonts": (
        "{name} cannot be read: its fonts do not say which letters they draw.",
        "In {name}, the fonts of {pages} do not say which letters they draw, so that is left out.",
    ),
    "damage": ("{name} is a damaged PDF.", "{name} is damaged on {pages}, which is left out."),
}
_STAMP_CHARACTERS = 100  # A scan may carry this much text: a page number, or the scanner's name.
_NO_LETTER = re.compile("[\0\1\3-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf720\uf77b-\uf8ff\ufffd-\uffff]")
_NOT_LATIN = re.compile(f"[^!-~\xc0-\u017f{LINE_END_HYPHEN}]")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
# Adobe's private characters for small capitals and old-style digits.
_ADOBE_VARIANTS = {code: code - 0xF700 for code in range(0xF721, 0xF77B)}
_COMPOUND = re.compile(r"\b[^\W\d]+-(?=([^\W\d]+))")
_BROKEN_WORD = re.compile(rf"\b(\w+){LINE_END_HYPHEN}[\n ]?(\w+)(\S*) ?")
_MOST_RANGES = 12


def read(path: Path, name: str, report: OnReport) -> Document:
    pages: list[list[Row]] = []
    faults: dict[str, list[int]] = {}
    with opened(path, name) as document:
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise InputError(f"{name} is an XFA form. Print it to a PDF in Adobe Reader first.")
        for index in range(len(document)):
            rows, fault = _read_page(document, index)
            pages.append(rows)
            if fault:
                faults.setdefault(fault, []).append(index + 1)
            report(index + 1, len(document))
        mark_headings(document, pages)
        has_attachments = document.count_attachments() > 0
    if not any(pages):
        commonest = max(faults, key=lambda fault: len(faults[fault]), default=None)
        if commonest is None:
            raise InputError(f"{name} holds no text.")
        message = _FAULTS[commonest][0].format(name=name)
        raise InputError(message) if commonest == "damage" else NoTextError(message, len(pages))
    notes = [_FAULTS[it][1].format(name=name, pages=_listed(faults[it])) for it in faults]
    notes += [f"The files attached to {name} are left out."] * has_attachments
    return paged(name, _unhyphenated([_text(rows) for rows in pages]), " ".join(notes))


@contextmanager
def opened(path: Path, name: str) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(path)) as document:
            document.init_forms()
            yield document
    except FileNotFoundError as error:
        raise InputError(f"{name} has been moved or deleted.") from error
    except pypdfium2.PdfiumError as error:
        problem = {
            raw.FPDF_ERR_PASSWORD: "is locked with a password. Save a copy without one",
            raw.FPDF_ERR_SECURITY: "is locked with a certificate or rights management",
        }.get(error.err_code, "is a damaged PDF")
        raise InputError(f"{name} {problem}.") from error


def _read_page(document: pypdfium2.PdfDocument, index: int) -> tuple[list[Row], str]:
    """Return a page's rows, and the name of its fault if it has one."""
    try:
        with closing(document[index]) as page, closing(Glyphs(page)) as glyphs:
            if _is_garbled(glyphs):
                return [], "fonts"
            added, begins_right = list(annotations(page)), is_right_to_left(glyphs.text)
            lines = lines_of(glyphs, glyphs.turned(page.get_bbox()), begins_right=begins_right)
            fill_in(lines, added, glyphs)
            rows = list(rows_of(lines, begins_right=begins_right))
            rows += [Row(text, begins_paragraph=True) for text in comments(added, glyphs)]
            is_scan = len(glyphs.text) < _STAMP_CHARACTERS and _is_picture(
                page, has_text=bool(rows)
            )
            return rows, "scan" if is_scan else ""
    except pypdfium2.PdfiumError:
        return [], "damage"


def _is_garbled(glyphs: Glyphs) -> bool:
    """A font's own codes are often right for Latin letters, so what they spell must decide."""
    drawn = "".join(glyphs.text.split())
    if len(_NO_LETTER.findall(drawn)) > len(drawn) * 0.3:
        return True
    return glyphs.are_mostly_unmapped() and len(_NOT_LATIN.findall(drawn)) > len(drawn) * 0.1


def _is_picture(page: pypdfium2.PdfPage, *, has_text: bool) -> bool:
    if not has_text:
        return any(True for _ in page.get_objects())
    images = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area: float = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    return bool(area > page.get_width() * page.get_height() * 0.7)


def _text(rows: list[Row]) -> str:
    text = "\n".join("\n" * row.begins_paragraph + row.text for row in rows if row.text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    # A glyph of unknown meaning, such as a symbol font's minus, must not vanish between digits.
    text = _NO_LETTER.sub("\ufffd", text.translate(_ADOBE_VARIANTS))
    return re.sub("(?m)^\ufffd(?= [^\\W\\d])", "•", re.sub("  +", " ", text)).strip()


def _unhyphenated(pages: list[str]) -> Iterator[str]:
    """Join words that a line's end broke. A hyphen stays if the text has it there elsewhere."""
    compounds = {(it[0] + it[1]).lower() for page in pages for it in _COMPOUND.finditer(page)}

    def join(found: re.Match[str]) -> str:
        start, end, rest = found.groups()
        is_compound = f"{start}-{end}".lower() in compounds or not (start[-1] + end[0]).islower()
        hyphen = "-" if is_compound or end[0].isdigit() else ""
        ends_line = "\n" in found[0] and found[0].endswith(" ")
        return f"{start}{hyphen}{end}{rest}" + ("\n" if ends_line else " " * found[0].endswith(" "))

    for page in pages:
        yield _BROKEN_WORD.sub(join, page).replace(LINE_END_HYPHEN, "-")


def _listed(numbers: list[int]) -> str:
    """Name pages as in "page 2" or "pages 2–5, 9"."""
    ranges = []
    for _, run in itertools.groupby(enumerate(numbers), lambda each: each[1] - each[0]):
        first, *others = (number for _, number in run)
        ranges.append(f"{first}–{others[-1]}" if others else str(first))
    more = " and others" if len(ranges) > _MOST_RANGES else ""
    return f"{'page' if len(numbers) == 1 else 'pages'} {', '.join(ranges[:_MOST_RANGES])}{more}"
