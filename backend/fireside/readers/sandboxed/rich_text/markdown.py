"""Writing anydoc's blocks as plain Markdown.

anydoc's own writer escapes punctuation, which spoils searching and quoting, and leaves merged cells
empty. Bold and italic are left out here for the same reason.
"""

import itertools
import re
from collections.abc import Iterator

import anydoc

from fireside.readers.sandboxed.marks import (
    PAGE,
    SUBSCRIPT,
    SUPERSCRIPT,
    marked,
    with_scripts,
)

_MAX_REPEATED_CHARACTERS = 80
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class MarkdownWriter:
    def __init__(
        self, document: anydoc.Document, *, quote_label: str, has_scripts_as_emphasis: bool
    ) -> None:
        """`quote_label` goes before each block quote, which in slides is the speaker's notes."""
        self._document, self._quote_label = document, quote_label
        self._has_scripts_as_emphasis = has_scripts_as_emphasis
        self._notes = {note.id: note for note in document.notes}
        self._numbers: dict[str, int] = {}
        self._unwritten_notes: list[str] = []
        self.has_pictures = bool(document.assets)

    def write(self) -> str:
        """Each footnote follows the block that refers to it, so it stays on that page."""
        parts = []
        for block in self._document.blocks:
            parts.append(self._block(block))
            while self._unwritten_notes:
                note = self._notes[self._unwritten_notes.pop(0)]
                parts.append(f"[^{self._numbers[note.id]}]: {self._blocks(note.blocks)}")
        return "\n\n".join(filter(None, parts))

    def _blocks(self, blocks: list[anydoc.Block] | None, separator: str = "\n") -> str:
        return separator.join(filter(None, map(self._block, blocks or ())))

    def _block(self, block: anydoc.Block) -> str:
        match block.kind:
            case "paragraph":
                return self._line(block.content)
            case "heading":
                text = " ".join(self._line(block.content).split())
                return f"{'#' * min(block.level or 1, 6)} {text}" if text.strip(PAGE) else text
            case "list" if listed := block.list:
                return "\n".join(self._items(listed))
            case "table" if table := block.table:
                return self._table(table)
            case "block_quote" if text := self._blocks(block.blocks):
                return "> " + (self._quote_label + text).replace("\n", "\n> ")
            case "code_block":
                return fenced(with_scripts(block.text or ""), block.lang or "")
            case "math":
                return _equation(block.text or "", "$$")
        return ""

    def _line(self, inlines: list[anydoc.Inline] | None) -> str:
        return with_scripts(self._inlines(inlines)).strip()

    def _inlines(self, inlines: list[anydoc.Inline] | None) -> str:
        parts = []
        for is_struck, group in itertools.groupby(inlines or (), _is_struck):
            text = "".join(map(self._inline, group))
            core = text.strip()
            parts.append(text.replace(core, f"~~{core}~~") if is_struck and core else text)
        return "".join(parts)

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text" if self._has_scripts_as_emphasis and (style := inline.style):
                mark = SUPERSCRIPT if style.bold else SUBSCRIPT if style.italic else ""
                return marked(inline.text or "", mark)
            case "link" if target := inline.target:
                text = self._inlines(inline.content)
                is_shown = target.kind == "external" and not target.value.endswith(text.strip())
                return f"[{text}]({target.value})" if is_shown else text
            case "image":
                self.has_pictures = True
                return f"[Picture: {alt}]" if (alt := (inline.alt or "").strip()) else " "
            case "note_ref" if (key := inline.note_id or "") in self._notes:
                if key not in self._numbers:
                    self._numbers[key] = len(self._numbers) + 1
                    self._unwritten_notes.append(key)
                return f"[^{self._numbers[key]}]"
            case "line_break":
                return "\n"
            case "math":
                return _equation(inline.text or "", "$")
            case "checkbox":
                return "[x] " if inline.checked else "[ ] "
        return inline.text or ""

    def _items(self, listed: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(listed.items, listed.start):
            if text := self._blocks(item.blocks):
                label = item.marker_label or _label(listed.marker, number)
                if not any(map(str.isalnum, label)):  # Without text, it only holds a deeper list.
                    label = " " if item.blocks[0].kind == "list" else "-"
                yield f"{label} " + text.replace("\n", "\n  ")

    def _table(self, table: anydoc.Table) -> str:
        grid = table.grid
        cells = [[self._blocks(it.cell.blocks) if it.cell else "" for it in row] for row in grid]
        is_nesting = any("\n| --- |" in text for row in cells for text in row)
        if table.kind == "layout" or is_nesting or sum(map(len, cells)) == 1:
            return "\n\n".join(text for row in cells for text in row if text)
        lines = [_row(row, index, cells) for index, row in enumerate(grid) if any(cells[index])]
        if lines:
            lines.insert(1, "|" + " --- |" * max(map(len, grid)))
        return "\n".join(lines)


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return "\n".join([fence + language, code.strip("\n"), fence])


def _is_struck(inline: anydoc.Inline) -> bool:
    style = inline.style
    return style is not None and style.strike


def _equation(latex: str, dollars: str) -> str:
    if fraction := re.fullmatch(r"\\frac\{(\d+)\}\{(\d+)\}", latex):
        latex = f"{fraction[1]}/{fraction[2]}"
    return f"{dollars}{latex}{dollars}"


def _row(slots: list[anydoc.CellSlot], index: int, cells: list[list[str]]) -> str:
    """A merged cell says so in each place that it covers, and a label is repeated down its rows."""
    texts = list(cells[index])
    is_title = not any(texts[1:]) and not any(slot.cell for slot in slots[1:])
    for column, slot in enumerate(slots):
        if slot.origin_row is None or slot.origin_col is None or is_title:
            continue
        if origin := cells[slot.origin_row][slot.origin_col].replace(PAGE, ""):
            is_label = column == slot.origin_col and len(origin) <= _MAX_REPEATED_CHARACTERS
            texts[column] = f"{origin} (merged)" if is_label else "(merged)"
    # Where a page ends inside a row, each of its cells has the mark.
    pages = PAGE * max(text.count(PAGE) for text in texts)
    line = " | ".join(text.replace("|", "\\|").replace("\n", "<br>") for text in texts)
    return f"| {pages}{line.replace(PAGE, '')} |"


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    text = str(number)
    if marker.endswith("alpha") and 0 < number < 1000:
        times, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (times + 1)  # Word goes on with aa, bb and cc.
    elif marker.endswith("roman") and 0 < number < 4000:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return f"{text.upper() if marker.startswith('upper') else text}."
