"""A page's glyphs gathered into lines, and each line cut into cells at its wide gaps.

Distances are in ems, multiples of the type size. The lines keep the order in which they are drawn,
which is the reading order of nearly every PDF, whatever its columns.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fireside.native.pdfium import Box, Glyphs
from fireside.readers.sandboxed.marks import SUBSCRIPT, SUPERSCRIPT, marked, with_scripts
from fireside.readers.sandboxed.pdf_bidi import RIGHT_TO_LEFT, drawn_order, reading_order

LINE_END_HYPHEN = "\x02"  # PDFium's mark, after which it gives no line break.
_LINE = re.compile(r"[^\r\n\x02]+\x02?")
_WORD_GAP = 0.15
_CELL_GAP = 0.9
_SAME_LINE = 0.6
_SHORT_SCRIPT = 3
_LONGEST_SCRIPT = 24


@dataclass(slots=True)
class Cell:
    text: str
    left: float
    right: float


@dataclass(slots=True)
class Line:
    cells: list[Cell]
    """From left to right."""
    baseline: float
    size: float


@dataclass(slots=True)
class _Span:
    """Characters on one baseline, with no wide gap among them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_upright: bool


def lines_of(glyphs: Glyphs, page: Box, *, begins_right: bool) -> list[Line]:
    """Return the lines that lie within the box `page`."""
    lines = []
    for indices in _line_indices(glyphs):
        text = "".join([glyphs.text[index] for index in indices])
        is_mixed = bool(RIGHT_TO_LEFT.search(text)) and glyphs.style(indices[0]).is_upright
        order = drawn_order(glyphs, indices) if is_mixed else indices
        spans = list(_spans(glyphs, order, is_sorted=is_mixed))
        if not spans:
            continue
        main = max(spans, key=lambda span: len(span.text) * span.size**3)
        cells = _without_leader(list(_cells(spans)))
        for cell in cells:
            if is_mixed and RIGHT_TO_LEFT.search(cell.text):
                cell.text = reading_order(cell.text, page_begins_right=begins_right)
        is_above_page = main.baseline > page[3] or main.baseline + main.size < page[1]
        if not (is_above_page or all(c.left > page[2] or c.right < page[0] for c in cells)):
            lines.append(Line(cells, main.baseline, main.size))
    return lines


def _line_indices(glyphs: Glyphs) -> Iterator[list[int]]:
    """PDFium breaks a line at many a superscript, so pieces that stand side by side are joined."""
    line: list[int] = []
    for found in _LINE.finditer(glyphs.text):
        if not found[0].strip():
            continue
        first = found.end() - len(found[0].lstrip())
        if line and not _are_side_by_side(glyphs, line, first):
            yield line
            line = []
        line += range(found.start() if line else first, found.start() + len(found[0].rstrip()))
    if line:
        yield line


def _are_side_by_side(glyphs: Glyphs, line: list[int], following: int) -> bool:
    one, other = glyphs.style(line[-1]), glyphs.style(following)
    em = max(one.size, other.size)
    return (
        one.is_upright
        and other.is_upright
        and abs(glyphs.baselines[line[-1]] - glyphs.baselines[following]) < em * _SAME_LINE
        and (
            glyphs.boxes[following][0] > glyphs.boxes[line[-1]][2] - em
            or any(RIGHT_TO_LEFT.match(glyphs.text, index) for index in (line[-1], following))
        )
    )


def _spans(glyphs: Glyphs, indices: list[int], *, is_sorted: bool) -> Iterator[_Span]:
    """A span that follows a space begins with one. Sorting loses the spaces that PDFium infers."""
    span, space = None, ""
    for index in indices:
        character = glyphs.text[index]
        if character.isspace():
            space = " "
            continue
        left, _, right, _ = glyphs.boxes[index]
        baseline = glyphs.baselines[index]
        gap = (left - span.right) / span.size if span else 0
        if is_sorted and gap > _WORD_GAP:
            space = " "
        if span is None or (span.is_upright and (gap > _CELL_GAP or baseline != span.baseline)):
            if span:
                yield span
            span = _Span("", left, right, baseline, *glyphs.style(index))
        span.text += space + character
        span.right, space = right if right > span.right else span.right, ""
    if span:
        yield span


def _cells(spans: list[_Span]) -> Iterator[Cell]:
    groups = [[spans[0]]]
    for before, span in itertools.pairwise(spans):
        if span.left - before.right > max(before.size, span.size) * _CELL_GAP:
            groups.append([])
        groups[-1].append(span)
    for group in groups:
        text = _with_scripts(group) if len(group) > 1 else group[0].text
        yield Cell(text.strip(), group[0].left, max(span.right for span in group))


def _without_leader(cells: list[Cell]) -> list[Cell]:
    """Widely spaced dots that lead the eye to a figure are not the cells of a table."""
    others = [cell for cell in cells if cell.text.strip(". ")]
    return others if 0 < len(others) < len(cells) - 1 else cells


def _with_scripts(spans: list[_Span]) -> str:
    is_short = len(spans[0].text.strip()) <= _SHORT_SCRIPT
    base = spans[1] if is_short and _script_mark(spans[0], spans[1]) else spans[0]
    pieces = []
    for span in spans:
        if not (mark := _script_mark(span, base)):
            base = span
        pieces.append((mark, span.text))
    text = ""
    for mark, group in itertools.groupby(pieces, key=lambda each: each[0]):
        part = "".join(each for _, each in group)
        # Quotation marks and accents are often drawn off the baseline too.
        text += marked(part.strip(), mark) if mark and any(map(str.isalnum, part)) else part
    return with_scripts(text)


def _script_mark(span: _Span, base: _Span) -> str:
    rise, scale = (span.baseline - base.baseline) / base.size, span.size / base.size
    if len(span.text) > _LONGEST_SCRIPT or not 0.4 < scale < 1.05 or abs(rise) > 0.75:
        return ""
    # A scan's text lies unevenly, so text that is apart, or of the full size, must be short.
    is_small, is_apart = scale < 0.9, span.text.startswith(" ")
    if is_small and not is_apart:
        return SUPERSCRIPT if rise > 0.15 else SUBSCRIPT if rise < -0.08 else ""
    is_short = len(span.text.strip()) <= _SHORT_SCRIPT
    return SUPERSCRIPT if is_short and rise > 0.25 and (is_small or not is_apart) else ""
