"""What is painted over the transcript's text, in the document's coordinates."""

from collections.abc import Container

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from fireside_gui.chat.backdrop import paint_mark
from fireside_gui.chat.geometry import Geometry
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font

_LEFT_OF_COLUMN, _RIGHT_OF_COLUMN = 24, 4


def paint_greeting(painter: QPainter, box: QRect, text: str) -> None:
    if text:
        painter.setFont(font(8))
        painter.setPen(QColor(colors().quiet))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def cover_actions(
    painter: QPainter, geometry: Geometry, indexes: range, but: Container[int | None]
) -> None:
    """Hide the rows of actions that show only when their message is pointed at or marked."""
    for index in indexes:
        message, part, _ = geometry.placed[index]
        if part.kind == "tools" and not part.level and message not in but:
            painter.fillRect(geometry.shape(index).adjusted(0, -1, 2, 2), QColor(colors().page))


def paint_marked(painter: QPainter, geometry: Geometry, indexes: range) -> None:
    """Paint a bar beside the parts of the message that the menus act on."""
    if indexes:
        top, bottom = geometry.boxes[indexes[0]].top, geometry.shape(indexes[-1]).bottom()
        paint_mark(painter, QRectF(geometry.left - 13, top - 4, 3, bottom - top + 8))


def paint_caret(painter: QPainter, geometry: Geometry, end: QRect) -> None:
    """Paint a caret after the end of a reply, unless a card has scrolled that out of sight."""
    left = end.x() + 3
    if -_LEFT_OF_COLUMN < left - geometry.left < geometry.styles.width + _RIGHT_OF_COLUMN:
        paint_mark(painter, QRectF(left, end.y(), 4, end.height()))
