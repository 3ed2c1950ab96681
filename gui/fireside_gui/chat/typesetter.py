"""Writing messages into one `QTextDocument`, changing as little of it as possible."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QTextBlock, QTextCursor, QTextDocument

from fireside_gui.chat.span_writer import SOURCE, SpanWriter
from fireside_gui.chat.text_styles import CONTROLS, INDENT, TextStyles
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import LINE_BREAK, Part, Spans, styled

Messages = Sequence[tuple[int, list[Part]]]


class Placed(NamedTuple):
    """A display part that is in the document."""

    message: int
    part: Part
    start: int
    """Where its first block begins, in UTF-16 units."""


class Typesetter:
    """Rewrites the document only from the first display part that differs."""

    def __init__(
        self, document: QTextDocument, styles: TextStyles, assets: Assets, pixel_ratio: float
    ) -> None:
        self.placed: list[Placed] = []
        self.styles = styles
        self._document = document
        self._assets = assets
        self._writer = SpanWriter(document, styles, assets, pixel_ratio)
        self._shown: Messages = []
        self._first_missing_asset: int | None = None
        document.setUndoRedoEnabled(False)
        document.setIndentWidth(INDENT)
        document.setDefaultFont(styles.characters(Part("text")).font())
        option = document.defaultTextOption()
        option.setTabStopDistance(32)
        document.setDefaultTextOption(option)

    def update(self, messages: Messages) -> bool:
        """Show these messages. Return whether more than the end of the last part changed."""
        same, rest = self._compare(messages)
        self._shown = messages
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        if rest and same == len(self.placed) - 1 and self._extend_last(*rest[0]):
            same, rest = same + 1, rest[1:]
        has_changed = bool(rest) or same < len(self.placed)
        self._remove_from(same)
        for message, part in rest:
            self._append(message, part)
        cursor.endEditBlock()
        return has_changed

    def clear(self) -> None:
        self._remove_from(0)

    def forget_incomplete(self) -> None:
        """Remove everything from the first formula that was not ready, so `update` rewrites it."""
        if self._first_missing_asset is not None:
            self._remove_from(self._first_missing_asset)

    def end(self) -> QTextCursor:
        cursor = QTextCursor(self._document)
        cursor.setPosition(self._document.characterCount() - 1)
        return cursor

    def index_at(self, position: int) -> int:
        return max(0, bisect.bisect(self.placed, position, key=lambda each: each.start) - 1)

    def indexes_of(self, message: int) -> range:
        first = bisect.bisect_left(self.placed, message, key=lambda each: each.message)
        return range(first, bisect.bisect(self.placed, message, key=lambda each: each.message))

    def shape(self, index: int) -> QRectF:
        """Return the box around a part's lines, in the document."""
        block = self._document.findBlock(self.placed[index].start)
        self._document.documentLayout().blockBoundingRect(block)  # Lays it out, if need be.
        lines, style = block.layout(), block.blockFormat()
        last = lines.lineAt(lines.lineCount() - 1)
        left = style.leftMargin() + style.indent() * INDENT
        width = self.styles.width - left - style.rightMargin()
        return QRectF(
            lines.position().x() + left, lines.position().y(), width, last.rect().bottom()
        )

    def text_between(self, start: int, end: int) -> str:
        """Return selected text, with formulas as their source and without the controls."""
        lines, block = [], self._document.findBlock(start)
        while block.isValid() and block.position() <= end:
            kind = self.placed[self.index_at(block.position())].part.kind
            if kind not in CONTROLS and (kind != "table" or block.text()):
                lines.append(self._text_of(block, start, end))
            block = block.next()
        return "\n".join(lines).replace(LINE_BREAK, "\n")

    def _text_of(self, block: QTextBlock, start: int, end: int) -> str:
        text = ""
        for run in block.textFormats():
            first = max(start, block.position() + run.start)
            last = min(end, block.position() + run.start + run.length)
            if first < last:
                cursor = QTextCursor(self._document)
                cursor.setPosition(first)
                cursor.setPosition(last, QTextCursor.MoveMode.KeepAnchor)
                is_picture = run.format.isImageFormat()
                text += (
                    run.format.property(SOURCE) * (last - first)
                    if is_picture
                    else cursor.selectedText()
                )
        return text

    def _compare(self, messages: Messages) -> tuple[int, list[tuple[int, Part]]]:
        """Return how many placed parts stay, and the parts that follow them."""
        same = 0
        for number, (message, parts) in enumerate(messages):
            old_message, old = self._shown[number] if number < len(self._shown) else (None, [])
            old = old[: len(self.placed) - same] if old_message == message else []
            if old != parts:
                pairs = enumerate(zip(old, parts, strict=False))
                shared = next(
                    (at for at, (a, b) in pairs if a is not b and a != b), min(len(old), len(parts))
                )
                later = ((id_, part) for id_, each in messages[number + 1 :] for part in each)
                return same + shared, [*((message, part) for part in parts[shared:]), *later]
            same += len(parts)
        return same, []

    def _extend_last(self, message: int, part: Part) -> bool:
        """Add what the last part has gained, if that is all that changed. A selection survives."""
        old = self.placed[-1]
        if (old.message, old.part._replace(spans=())) != (message, part._replace(spans=())):
            return False
        if (gained := _gain(old.part.spans, part.spans)) is None:
            return False
        self._write(len(self.placed) - 1, self.end(), message, part, gained)
        self.placed[-1] = old._replace(part=part)
        return True

    def _remove_from(self, index: int) -> None:
        if index < len(self.placed):
            cursor = self.end()
            cursor.setPosition(
                max(0, self.placed[index].start - 1), QTextCursor.MoveMode.KeepAnchor
            )
            cursor.removeSelectedText()
            del self.placed[index:]
        if self._first_missing_asset is not None and self._first_missing_asset >= index:
            self._first_missing_asset = None

    def _append(self, message: int, part: Part) -> None:
        cursor, before = self.end(), self.placed[-1] if self.placed else None
        begins_message = before is None or before.message != message
        block = self.styles.block(
            part, before.part if before else None, begins_message=begins_message
        )
        if before:
            cursor.insertBlock(block, self.styles.characters(part))
        else:
            cursor.setBlockFormat(block)
            cursor.setBlockCharFormat(self.styles.characters(part))
        self.placed.append(Placed(message, part, cursor.position()))
        marker = (styled(f"{part.marker} \t", "quiet"),) if part.marker else ()
        self._write(len(self.placed) - 1, cursor, message, part, marker + part.spans)

    def _write(
        self, index: int, cursor: QTextCursor, message: int, part: Part, spans: Spans
    ) -> None:
        misses = self._assets.misses
        if part.rows:
            self._writer.write_table(cursor, message, part)
        else:
            self._writer.write(cursor, message, part, spans)
        if misses != self._assets.misses and self._first_missing_asset is None:
            self._first_missing_asset = index


def _gain(old: Spans, new: Spans) -> Spans | None:
    """Return what must be added to `old` to make `new`, if anything can."""
    if not old or len(new) < len(old):
        return None if old else new
    last, grown = old[-1], new[len(old) - 1]
    if old[:-1] != new[: len(old) - 1] or last[1:] != grown[1:] or last.icon:
        return None
    if last.latex or not grown.text.startswith(last.text):
        return new[len(old) :] if last == grown else None
    return (grown._replace(text=grown.text[len(last.text) :]), *new[len(old) :])
