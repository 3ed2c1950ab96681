"""What was added to a page: the values of a form, each by its label, and comments."""

import math
import re
from collections.abc import Iterator

from fireside.native.pdfium import Annotation, Box, Glyphs
from fireside.readers.sandboxed.marks import comment
from fireside.readers.sandboxed.pdf_lines import LINE_END_HYPHEN, Cell, Line

_NEAR = 3  # In ems: how far a label may stand from its field.
_LABEL = re.compile(r"\w\w|[^\W A-Za-z]|[.…]{2}")  # Not an arrow, nor a letter of a vertical title.
_BLANK = re.compile(r"_{3,}|\.{5,}|…{2,}")
_FIELD_SIZE = 10


def fill_in(lines: list[Line], annotations: list[Annotation], glyphs: Glyphs) -> None:
    """Write the values of form fields, and text that was typed onto the page, into `lines`."""
    printed = [(line, it) for line in lines for it in line.cells if _LABEL.search(it.text)]
    for each in sorted(annotations, key=lambda it: glyphs.turned(it.box)[0]):
        box = glyphs.turned(each.box)
        if each.kind == "choice":
            _tick(lines, printed, each, box)
        elif each.kind in ("field", "typed") and each.text:
            _fill(lines, printed, each, box)


def comments(annotations: list[Annotation], glyphs: Glyphs) -> Iterator[str]:
    for each in annotations:
        if each.kind == "struck" and (struck := _text_in(each.marked, glyphs)):
            yield f"[Struck out: “{struck}”]"
        if each.kind in ("struck", "comment") and each.text:
            about = _text_in(each.marked, glyphs)
            yield comment(each.author, each.text, about and f"“{about}”").strip()


def _tick(lines: list[Line], printed: list[tuple[Line, Cell]], field: Annotation, box: Box) -> None:
    mark = "[x]" if field.text else "[ ]"
    beside = [
        # A label mostly follows its box.
        (max(cell.left - box[2], (box[0] - cell.right) * 3), cell)
        for line, cell in printed
        if _is_level(line, box) and _distance(cell, box) < line.size * _NEAR
    ]
    if beside:
        cell = min(beside, key=lambda each: each[0])[1]
        is_before = box[0] < (cell.left + cell.right) / 2
        cell.text = f"{mark} {cell.text}" if is_before else f"{cell.text} {mark}"
    elif field.text:
        _place(lines, printed, field, mark, box)


def _fill(lines: list[Line], printed: list[tuple[Line, Cell]], field: Annotation, box: Box) -> None:
    level = [each for each in printed if _is_level(each[0], box) and each[1].left < box[0] + 1]
    line, cell = max(level, key=lambda each: each[1].left, default=(None, None))
    if cell and cell.right > (box[0] + box[2]) / 2 and _fill_blank(cell, field.text, box):
        return
    above = [
        (line.baseline, cell)
        for line, cell in printed
        if 0 < line.baseline - box[3] + line.size / 2 < line.size * 1.5
        and abs(cell.left - box[0]) < line.size * _NEAR
    ]
    reach = _NEAR / 2 if above else _NEAR  # Text at some distance may be a note in the margin.
    if line and cell and _distance(cell, box) < line.size * reach:
        cell.text = f"{cell.text.removesuffix(':')}: {field.text}"
    elif above:
        label = min(above, key=lambda each: each[0])[1]
        label.text = f"{label.text.removesuffix(':')}: {field.text}"
    else:
        _place(lines, printed, field, field.text, box)


def _fill_blank(cell: Cell, value: str, box: Box) -> bool:
    """Put a value in place of the underscores or dots that it is written over, if there are any."""
    middle = ((box[0] + box[2]) / 2 - cell.left) / (cell.right - cell.left or 1) * len(cell.text)
    blanks = list(_BLANK.finditer(cell.text))
    if blanks:
        blank = min(blanks, key=lambda it: abs(sum(it.span()) / 2 - middle))
        padded = f" {value} ".ljust(len(blank[0]))  # So that the other blanks keep their places.
        cell.text = cell.text[: blank.start()] + padded + cell.text[blank.end() :]
    return bool(blanks)


def _place(
    lines: list[Line], printed: list[tuple[Line, Cell]], field: Annotation, value: str, box: Box
) -> None:
    """Give a value with no label near it a cell of its own, in its row or in a new one."""
    left, bottom, right, top = box
    row = min(
        ((line, cell) for line, cell in printed if _is_level(line, box)),
        key=lambda each: _distance(each[1], box),
        default=None,
    )
    label = field.description or ("" if row else field.name)
    cell = Cell(f"{label.rstrip(':.')}: {value}" if label else value, left + 1, right - 1)
    if row:
        row[0].cells = sorted([*row[0].cells, cell], key=lambda it: it.left)
        return
    baseline = (bottom + top - _FIELD_SIZE) / 2
    distances = [
        math.hypot(line.baseline - baseline, min(_distance(it, box) for it in line.cells))
        for line in lines
    ]
    at = distances.index(min(distances)) if lines else 0
    is_below = bool(lines) and lines[at].baseline >= baseline - 1
    lines.insert(
        at + is_below,
        Line([cell], baseline, min((line.size for line in lines), default=_FIELD_SIZE)),
    )


def _is_level(line: Line, box: Box) -> bool:
    return box[1] - 1 < line.baseline + line.size / 3 < box[3] + 1


def _distance(cell: Cell, box: Box) -> float:
    return max(cell.left - box[2], box[0] - cell.right, 0)


def _text_in(boxes: tuple[Box, ...], glyphs: Glyphs) -> str:
    stretches = []
    for left, bottom, right, top in boxes:
        inside = [
            index
            for index, (x1, y1, x2, y2) in enumerate(glyphs.page_boxes)
            if left < (x1 + x2) / 2 < right and bottom < (y1 + y2) / 2 < top
        ]
        stretches.append(glyphs.text[inside[0] : inside[-1] + 1] if inside else "")
    return " ".join(" ".join(stretches).replace(f"{LINE_END_HYPHEN} ", LINE_END_HYPHEN).split())
