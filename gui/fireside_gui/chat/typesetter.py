"""Writing messages into one `QTextDocument`, changing as little of it as possible."""

import bisect
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QTextBlock, QTextBlockFormat, QTextCursor, QTextDocument

from fireside_gui.chat.geometry import Geometry, Placed
from fireside_gui.chat.span_writer import LEFT_TO_RIGHT_MARK, SOURCE, SpanWriter
from fireside_gui.chat.text_styles import TextStyles
from fireside_gui.text.assets import Assets
from fireside_gui.text.matching import FORMULA
from fireside_gui.text.parts import CONTROLS, LINE_BREAK, Part, Spans

Messages = Sequence[tuple[int, list[Part]]]


class Typesetter:
    """Rewrites the document, and lays it out, only from the first display part that differs."""

    def __init__(
        self, document: QTextDocument, styles: TextStyles, assets: Assets, pixel_ratio: float
    ) -> None:
        self.placed: list[Placed] = []
        self.styles = styles
        self.geometry = Geometry(document, styles, self.placed)
        self._document = document
        self._assets = assets
        self._writer = SpanWriter(document, styles, assets, pixel_ratio)
        self._shown: Messages = []
        self._first_missing_asset: int | None = None
        self._is_rewrite_due = False
        document.setUndoRedoEnabled(False)

    def update(self, messages: Messages) -> float | None:
        """Show these messages. Return the height from which the document looks different."""
        stale = self._first_missing_asset if self._is_rewrite_due else None
        same, rest = self._compare(messages, len(self.placed) if stale is None else stale)
        self._shown, self._is_rewrite_due = messages, False
        if not rest and same == len(self.placed):
            return None
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        self.geometry.forget_from(same)
        if rest and same == len(self.placed) - 1 != stale and self._extend_last(*rest[0]):
            rest = rest[1:]
        else:
            self._remove_from(same)
        for message, part in rest:
            self._append(message, part)
        cursor.endEditBlock()
        return self.geometry.complete()

    def clear(self) -> None:
        self._remove_from(0)

    def forget_incomplete(self) -> None:
        """Have the next `update` rewrite everything from the first formula that was not ready."""
        self._is_rewrite_due = True

    def end(self) -> QTextCursor:
        cursor = QTextCursor(self._document)
        cursor.setPosition(self._document.characterCount() - 1)
        return cursor

    def index_at(self, position: int) -> int:
        return self.geometry.index_at(position)

    def indexes_of(self, message: int) -> range:
        first = bisect.bisect_left(self.placed, message, key=lambda each: each.message)
        return range(first, bisect.bisect(self.placed, message, key=lambda each: each.message))

    def position(self, index: int, block: int, offset: int) -> int:
        """Return the place of a character of a part's contents, where a formula counts as one."""
        _, part, position = self.placed[index]
        for _ in range(block):
            position += self._document.findBlock(position).length()
        for span in part.contents[block]:
            if offset <= 0:
                break
            first = self._document.characterAt(position)
            if "code" in span.styles and first == LEFT_TO_RIGHT_MARK:  # Another follows the code.
                position += 1 + (offset >= len(span.text))
            is_picture = span.latex and first == FORMULA
            text = span.text if span.latex else span.text[:offset]
            position += 1 if is_picture else len(text.encode("utf-16-le", "replace")) // 2
            offset -= 1 if span.latex else len(text)
        return self.position(index + 1, 0, offset) if offset > 0 else position

    def shape(self, index: int) -> QRectF:
        """Return the box around a part's lines, in the document."""
        return self.geometry.shape(index)

    def text_between(self, start: int, end: int) -> str:
        """Return selected text, with formulas as their source and without the controls."""
        texts, block = list[str](), self._document.findBlock(start)
        while self.placed and block.isValid() and block.position() <= end:
            _, part, first = self.placed[self.index_at(block.position())]
            if part.kind not in CONTROLS:
                joint = "" if part.continues else "\n" if block.position() == first else "\t"
                texts += [joint if texts else "", self._text_of(block, start, end)]
            block = block.next()
        return "".join(texts).replace(LINE_BREAK, "\n")

    def _text_of(self, block: QTextBlock, start: int, end: int) -> str:
        text = ""
        for run in block.textFormats():
            first = max(start, block.position() + run.start)
            last = min(end, block.position() + run.start + run.length)
            if first < last:
                cursor = QTextCursor(self._document)
                cursor.setPosition(first)
                cursor.setPosition(last, QTextCursor.MoveMode.KeepAnchor)
                text += (
                    run.format.stringProperty(SOURCE) * (last - first)
                    if run.format.hasProperty(SOURCE)
                    else cursor.selectedText()
                )
        return text

    def _compare(self, messages: Messages, most: int) -> tuple[int, list[tuple[int, Part]]]:
        """Return how many placed parts stay, up to `most`, and the parts that follow them."""
        same = 0
        for number, (message, parts) in enumerate(messages):
            old_message, old = self._shown[number] if number < len(self._shown) else (None, [])
            old = old[: most - same] if old_message == message else []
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
            self.geometry.forget_from(index - 1)  # Removing a block disturbs the one before it.
            cursor = self.end()
            cursor.setPosition(
                max(0, self.placed[index].start - 1), QTextCursor.MoveMode.KeepAnchor
            )
            cursor.removeSelectedText()
            del self.placed[index:]
        if self._first_missing_asset is not None and self._first_missing_asset >= index:
            self._first_missing_asset = None

    def _append(self, message: int, part: Part) -> None:
        cursor, style = self.end(), self.styles.characters(part)
        for number, spans in enumerate(part.contents):
            if self.placed:
                cursor.insertBlock(QTextBlockFormat(), style)
            else:
                cursor.setBlockCharFormat(style)
            if not number:
                self.placed.append(Placed(message, part, cursor.position()))
            self._write(len(self.placed) - 1, cursor, message, part, spans)

    def _write(
        self, index: int, cursor: QTextCursor, message: int, part: Part, spans: Spans
    ) -> None:
        misses = self._assets.misses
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
    if last.latex or "code" in last.styles or not grown.text.startswith(last.text):
        return new[len(old) :] if last == grown else None
    return (grown._replace(text=grown.text[len(last.text) :]), *new[len(old) :])
