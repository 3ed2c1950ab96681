"""A prompt as the model gets it, with its control tokens marked."""

import itertools
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QMimeData, QSize
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor, QTextFormat

from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import TextBox
from fireside_gui.widgets.inline_thumbnails import (
    InlineThumbnails,
    Labelled,
    frame_size,
    insert_thumbnail,
)

_LONGEST_DROPPED = 20_000
_THUMBNAIL = QSize(200, 96)
_POSITION = QTextFormat.Property.UserProperty.value


class MarkupView(TextBox):
    """A read-only view of a prompt, with control tokens coloured and dropped text struck out."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "output")
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFont(font(-1, fixed=True))
        self.pictures: Mapping[range, Labelled] = {}
        """By the characters that stand for each, if any. Its name is shown in their place."""
        self._thumbnails: dict[int, Labelled] = {}
        """By position in the document."""
        InlineThumbnails(self, lambda style: self._thumbnails.get(style.intProperty(_POSITION)))

    def show_text(
        self,
        text: str,
        controls: Sequence[range],
        dropped: Sequence[range] = (),
        pictures: Mapping[range, Labelled] | None = None,
    ) -> None:
        """The ranges count characters, and each list is in order."""
        position = self.verticalScrollBar().value()
        self.clear()
        self.pictures, self._thumbnails = pictures or {}, {}
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for part, is_dropped in _alternating(range(len(text)), dropped):
            if is_dropped:
                self._write(cursor, text, part, _format(colors().quiet, True))
                continue
            for piece, is_control in _alternating(part, [c for c in controls if c.start in part]):
                color = colors().accent if is_control else colors().text
                self._write(cursor, text, piece, _format(color, False))
        cursor.endEditBlock()
        self.verticalScrollBar().setValue(position)

    def createMimeDataFromSelection(self) -> QMimeData:  # noqa: N802
        """Leave out the thumbnails, which would be copied as stray characters."""
        cursor, data, text = self.textCursor(), QMimeData(), ""
        selected = range(cursor.selectionStart(), cursor.selectionEnd())
        skipped = (each for each in self._thumbnails if each in selected)
        for before, stop in itertools.pairwise((selected.start - 1, *skipped, selected.stop)):
            cursor.setPosition(before + 1)
            cursor.setPosition(stop, QTextCursor.MoveMode.KeepAnchor)
            text += cursor.selectedText()
        data.setText(text.replace("\u2029", "\n"))
        return data

    def _write(self, cursor: QTextCursor, text: str, span: range, style: QTextCharFormat) -> None:
        places = [each for each in self.pictures if each.start in span]
        for piece, is_picture in _alternating(span, places):
            words = text[piece.start : piece.stop]
            if is_picture:
                shown = next(it for at, it in self.pictures.items() if at.start == piece.start)
                self._insert_thumbnail(cursor, shown)
                words = words and f"[picture: {' '.join(shown.image.name.split())}]"
            cursor.insertText(_abridged(words) if style.fontStrikeOut() else words, style)

    def _insert_thumbnail(self, cursor: QTextCursor, shown: Labelled) -> None:
        style = QTextCharFormat()
        style.setProperty(_POSITION, cursor.position())
        self._thumbnails[cursor.position()] = shown
        insert_thumbnail(cursor, frame_size(shown.image, _THUMBNAIL), style)


def _alternating(whole: range, marked: Sequence[range]) -> list[tuple[range, bool]]:
    edges = (
        whole.start,
        *(edge for span in marked for edge in (span.start, span.stop)),
        whole.stop,
    )
    return [(range(*pair), bool(n % 2)) for n, pair in enumerate(itertools.pairwise(edges))]


def _abridged(text: str) -> str:
    if len(text) <= _LONGEST_DROPPED:
        return text
    half = _LONGEST_DROPPED // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} more dropped characters]\n{text[-half:]}"


def _format(color: str, is_struck: bool) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setForeground(QColor(color))
    style.setFontStrikeOut(is_struck)
    return style
