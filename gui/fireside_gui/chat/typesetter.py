"""Sets the chat in one text document, changing as little of it as it can."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
    QTextOption,
)

from fireside_gui.chat.parts import Kind, Link, Part
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.theme.style import font

_BUBBLE_PADDING_X, _BUBBLE_PADDING_Y = 15, 11
_BUBBLE_SHARE = 0.8
_LINE_GAP = 5
_ICON = 14
_SPACE_ABOVE: dict[Kind, int] = {
    "bubble": 24,
    "toggle": 22,
    "reasoning": 4,
    "answer": 22,
    "footer": 6,
    "divider": 16,
}
_SPACE_WITHIN = 6


class _Placed(NamedTuple):
    item: int
    part: Part
    start: int
    """The position before the part's first block, in UTF-16 units."""


class Typesetter:
    def __init__(self, document: QTextDocument) -> None:
        self.width = 0.0
        self._document = document
        self._placed: list[_Placed] = []
        document.setUndoRedoEnabled(False)
        document.setDefaultFont(font(1))

    def clear(self) -> None:
        self._remove_from(0)

    def update(self, first: int, items: Sequence[Sequence[Part]]) -> bool:
        """Show `items` in place of all from `first` on. Return whether any part came or went."""
        count, has_new_part = len(self._placed), False
        wanted = [(first + index, part) for index, parts in enumerate(items) for part in parts]
        kept = len(self._placed)
        while kept and self._placed[kept - 1].item >= first:
            kept -= 1
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        for item, part in wanted:
            if kept == len(self._placed) or not self._can_keep(kept, item, part):
                self._remove_from(kept)
                self._append(item, part)
                has_new_part = True
            kept += 1
        self._remove_from(kept)
        cursor.endEditBlock()
        return has_new_part or count != len(self._placed)

    def bubbles(self, top: int, bottom: int) -> Iterator[QRectF]:
        """Yield the shapes behind the user's messages between two positions."""
        ends = [each.start for each in self._placed[1:]] + [self.end().position()]
        for placed, end in zip(self._placed, ends, strict=False):
            if placed.part.kind == "bubble" and placed.start <= bottom and end >= top:
                first = self._document.findBlock(placed.start + (placed is not self._placed[0]))
                last = self._document.findBlock(end)
                corner = first.layout().position()
                left = first.blockFormat().leftMargin()
                lines = last.layout()
                foot = lines.position().y() + lines.lineAt(lines.lineCount() - 1).rect().bottom()
                shape = QRectF(corner.x() + left, corner.y(), self.width - left, foot - corner.y())
                yield shape.adjusted(-_BUBBLE_PADDING_X, -_BUBBLE_PADDING_Y, 0, _BUBBLE_PADDING_Y)

    def _can_keep(self, index: int, item: int, part: Part) -> bool:
        """Return whether the part is already there, after adding any text that it has gained."""
        old = self._placed[index]
        if (old.item, old.part) == (item, part):
            return True
        is_growing = part.kind in ("answer", "reasoning") and old is self._placed[-1]
        if (
            is_growing
            and (old.item, old.part.kind) == (item, part.kind)
            and part.text.startswith(old.part.text)
        ):
            self._write(self.end(), part, part.text[len(old.part.text) :])
            self._placed[index] = old._replace(part=part)
            return True
        return False

    def _remove_from(self, index: int) -> None:
        if index < len(self._placed):
            cursor = self.end()
            cursor.setPosition(self._placed[index].start, QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            del self._placed[index:]

    def _append(self, item: int, part: Part) -> None:
        cursor, block = self.end(), self._block_format(part)
        start = cursor.position()
        if not self._placed:
            cursor.setBlockFormat(block)
            cursor.setBlockCharFormat(_text_format(part.kind))
        else:
            follows_its_own = self._placed[-1].item == item and part.kind == "answer"
            block.setTopMargin(_SPACE_WITHIN if follows_its_own else _SPACE_ABOVE[part.kind])
            cursor.insertBlock(block, _text_format(part.kind))
        self._placed.append(_Placed(item, part, start))
        if part.kind != "footer":
            self._write(cursor, part, part.text)
        for link in part.links:
            self._write_link(cursor, item, link)
        if part.kind == "footer":
            self._write(cursor, part, f"\t{part.text}")

    def _write(self, cursor: QTextCursor, part: Part, text: str) -> None:
        # Further lines must not inherit the space above the first.
        line, has_more, rest = text.partition("\n")
        cursor.insertText(line, _text_format(part.kind))
        if has_more:
            cursor.insertBlock(self._block_format(part))
            cursor.insertText(rest, _text_format(part.kind))

    def _write_link(self, cursor: QTextCursor, item: int, link: Link) -> None:
        style = _text_format("footer")
        style.setAnchor(True)
        style.setAnchorHref(f"{link.action}:{item}")
        if link.icon:
            name = f"icon:{link.icon}{colors().quiet.replace('#', '-')}"
            picture = icon(link.icon, colors().quiet).pixmap(2 * _ICON)
            self._document.addResource(
                QTextDocument.ResourceType.ImageResource.value, QUrl(name), picture
            )
            image = QTextImageFormat()
            image.merge(style)
            image.setName(name)
            image.setWidth(_ICON)
            image.setHeight(_ICON)
            image.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
            cursor.insertImage(image)
        cursor.insertText(f" {link.label}" if link.icon else link.label, style)
        cursor.insertText("\u2003", _text_format("footer"))

    def _block_format(self, part: Part) -> QTextBlockFormat:
        block = QTextBlockFormat()
        block.setLineHeight(_LINE_GAP, QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value)
        if part.kind == "bubble":
            block.setLeftMargin(self.width - self._bubble_text_width(part.text) - _BUBBLE_PADDING_X)
            block.setRightMargin(_BUBBLE_PADDING_X)
        elif part.kind == "divider":
            block.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        elif part.kind == "reasoning":
            block.setLeftMargin(_ICON + 4)
        elif part.kind == "footer":
            block.setTabPositions([QTextOption.Tab(self.width - 1, QTextOption.TabType.RightTab)])
        return block

    def _bubble_text_width(self, text: str) -> float:
        widest = self.width * _BUBBLE_SHARE - 2 * _BUBBLE_PADDING_X
        if len(text) > 2000 or "\t" in text:
            return widest
        metrics = QFontMetricsF(self._document.defaultFont())
        return min(widest, max(map(metrics.horizontalAdvance, text.split("\n"))) + 2)

    def end(self) -> QTextCursor:
        cursor = QTextCursor(self._document)
        cursor.setPosition(self._document.characterCount() - 1)
        return cursor


def _text_format(kind: Kind) -> QTextCharFormat:
    style = QTextCharFormat()
    is_message = kind in ("bubble", "answer")
    style.setForeground(QColor(colors().text if is_message else colors().quiet))
    style.setFont(font(1 if is_message else 0 if kind == "reasoning" else -2))
    return style
