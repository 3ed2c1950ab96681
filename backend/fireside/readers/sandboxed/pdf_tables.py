"""Lines grouped into paragraphs and tables. A table is lines whose cells stand in columns."""

import itertools
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from fireside.readers.sandboxed.pdf_lines import LINE_END_HYPHEN, Cell, Line

_MOST_LINES_IN_CELL = 12
_LONG_CELL = 28
_WIDE_GAP = 2  # In ems. Justified text has narrower ones.
_ROW_DISTANCE = 4
_LIST_MARKER = re.compile(r"\W|\(?\w{1,2}[.)]|\d{1,2}(\.\d+)*\.?")

_Column = tuple[float, float]


@dataclass(slots=True)
class Row:
    """One line of the text that is written out."""

    text: str
    size: float = 0
    """The size of its type, or 0 in a table."""
    begins_paragraph: bool = False


def rows_of(lines: list[Line], *, begins_right: bool) -> Iterator[Row]:
    order = -1 if begins_right else 1
    lines = _in_rows(lines) if _is_drawn_by_column(lines) else _with_wrapped_cells_joined(lines)
    drops = [a.baseline - b.baseline for a, b in itertools.pairwise(lines)]
    leading = statistics.median_low([drop for drop in drops if drop > 0] or [0])
    before = None
    for block, columns in _blocks(lines):
        if _is_table(block, columns):
            yield from _table(block, columns, order)
            before = None
            continue
        for line in block:
            drop = before.baseline - line.baseline if before else -1
            begins_paragraph = not 0 <= drop <= max(min(leading, line.size * 2), line.size) * 1.35
            yield Row(_joined(line, order), line.size, begins_paragraph)
            before = line


def _is_drawn_by_column(lines: list[Line]) -> bool:
    """Whether short cells stand beside ones drawn long before. Columns of prose are wider."""
    first_at: dict[int, int] = {}
    late = sum(
        index - first_at.setdefault(round(line.baseline), index) > _MOST_LINES_IN_CELL
        for index, line in enumerate(lines)
    )
    are_long = [len(cell.text) > _LONG_CELL for line in lines for cell in line.cells]
    return late > len(lines) * 0.3 and sum(are_long) < len(are_long) * 0.15


def _in_rows(lines: list[Line]) -> list[Line]:
    rows: list[Line] = []
    for line in sorted(lines, key=lambda it: -it.baseline):
        if rows and rows[-1].baseline - line.baseline < line.size / 3:
            rows[-1].cells = sorted(rows[-1].cells + line.cells, key=lambda it: it.left)
        else:
            rows.append(line)
    return rows


def _with_wrapped_cells_joined(lines: list[Line]) -> list[Line]:
    """A row is drawn cell by cell, so the text goes back up where a cell had several lines."""
    result: list[Line] = []
    for line in lines:
        count = 0
        if result and line.baseline > result[-1].baseline - line.size / 2:
            for earlier in reversed(result[-_MOST_LINES_IN_CELL:]):
                is_beside = earlier.cells[-1].right < line.cells[0].left
                if not is_beside or earlier.baseline > line.baseline + line.size:
                    break
                count += 1
        if count and line.baseline < result[-count].baseline + line.size * 2:
            first, *wrapped = result[-count:]
            del result[-count:]
            for each in wrapped:
                _add_below(first, each)
            result.append(Line(first.cells + line.cells, first.baseline, first.size))
        else:
            result.append(line)
    return result


def _add_below(row: Line, line: Line) -> None:
    for cell in line.cells:
        above = next((it for it in row.cells if _overlaps(cell, (it.left, it.right))), None)
        if above:
            above.text += cell.text if above.text.endswith(LINE_END_HYPHEN) else f" {cell.text}"
            above.left, above.right = min(above.left, cell.left), max(above.right, cell.right)
        else:
            row.cells = sorted([*row.cells, cell], key=lambda it: it.left)


def _blocks(lines: list[Line]) -> Iterator[tuple[list[Line], list[_Column]]]:
    """Yield runs of lines that share columns, and those columns."""
    block: list[Line] = []
    columns: list[_Column] = []
    for line in lines:
        widened = _widened(columns, line) if len(columns) > 1 else None
        if widened and _continues(block[-1], line, columns):
            block.append(line)
            columns = widened
        else:
            if block:
                yield block, columns
            block, columns = [line], [(cell.left, cell.right) for cell in line.cells]
    if block:
        yield block, columns


def _continues(above: Line, line: Line, columns: list[_Column]) -> bool:
    is_below = 0 < above.baseline - line.baseline < line.size * _ROW_DISTANCE * len(line.cells)
    # A line that has only the first column is as likely the text after the table.
    return is_below and (len(line.cells) > 1 or line.cells[0].left > columns[0][1])


def _widened(columns: list[_Column], line: Line) -> list[_Column] | None:
    """Return the columns with room for a line, unless it joins two of them or splits one."""
    result = list(columns)
    for cell in line.cells:
        hit = [column for column in result if _overlaps(cell, column)]
        if len(hit) > 1 or (hit and sum(_overlaps(each, hit[0]) for each in line.cells) > 1):
            return None
        if not hit:  # A number that is set to the right may just miss its column's heading.
            free = (it for it in result if not any(_overlaps(each, it) for each in line.cells))
            hit = [it for it in free if _overlaps(cell, it, line.size * _WIDE_GAP)][:1]
        left, right = hit[0] if hit else (cell.left, cell.right)
        result = [column for column in result if column not in hit]
        result.append((min(left, cell.left), max(right, cell.right)))
    is_aligned = len(result) - len(columns) <= max(len(line.cells), len(columns)) // 2
    return sorted(result) if is_aligned else None


def _overlaps(cell: Cell, column: _Column, margin: float = 0) -> bool:
    return cell.left <= column[1] + margin and column[0] - margin <= cell.right


def _is_table(block: list[Line], columns: list[_Column]) -> bool:
    full = [line for line in block if len(line.cells) > 1]
    is_list = len(columns) == 2 and all(_LIST_MARKER.fullmatch(it.cells[0].text) for it in full)
    return len(full) > 1 and not is_list


def _table(block: list[Line], columns: list[_Column], order: int) -> Iterator[Row]:
    for line in block:
        texts = [""] * len(columns)
        for cell in line.cells:
            at = next(index for index, column in enumerate(columns) if _overlaps(cell, column))
            texts[at] = f"{texts[at]} {cell.text}".lstrip()
        text = " | ".join(each.replace("|", "\\|") for each in texts[::order])
        yield Row(f"| {text} |", begins_paragraph=line is block[0])
        if line is block[0]:
            yield Row("| --- " * len(columns) + "|")


def _joined(line: Line, order: int) -> str:
    """Only a space between two numbers could make one number of them."""
    cells = line.cells[::order]
    text = cells[0].text
    for before, cell in itertools.pairwise(cells):
        gap = max(cell.left - before.right, before.left - cell.right)
        are_numbers = before.text[-1:].isdigit() and cell.text[:1].isdigit()
        is_wide = gap > line.size * _WIDE_GAP and not _LIST_MARKER.fullmatch(text)
        text += f" | {cell.text}" if is_wide or are_numbers else f" {cell.text}"
    return text
