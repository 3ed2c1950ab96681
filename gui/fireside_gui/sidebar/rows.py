"""How the rows of the chat list are grouped and painted."""

from collections.abc import Callable
from datetime import date

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from fireside.chats.records import Listing
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font

LISTING = Qt.ItemDataRole.UserRole
Index = QModelIndex | QPersistentModelIndex
_AGES = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))


def heading_for(chat: Listing, today: date) -> str:
    """Return the heading that a chat is listed under, such as Pinned or Today."""
    if chat.pinned:
        return "Pinned"
    day = date.fromtimestamp(chat.updated)
    return next((title for days, title in _AGES if (today - day).days <= days), f"{day:%B %Y}")


class RowPainter(QStyledItemDelegate):
    """Paints a heading, or a chat with its title and any excerpt from a search."""

    def __init__(self, parent: QWidget, status_of: Callable[[Listing], tuple[bool, bool]]) -> None:
        """`status_of` says whether a chat is open, and whether it is busy."""
        super().__init__(parent)
        self._status_of = status_of

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        chat, line = index.data(LISTING), option.fontMetrics.height()
        return QSize(10, line + 16 + (line if chat and chat.excerpt else 0) + (0 if chat else 4))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        chat, box, scheme = (
            index.data(LISTING),
            QRectF(option.rect).adjusted(1, 1, -1, -1),
            colors(),
        )
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if chat is None:
            _write(
                painter,
                box.adjusted(9, 12, 0, 0),
                index.data(),
                font(-2),
                scheme.quiet,
                QFont.Weight.DemiBold,
            )
        else:
            self._paint_chat(painter, box, chat, option.state)
        painter.restore()

    def _paint_chat(
        self, painter: QPainter, box: QRectF, chat: Listing, state: QStyle.StateFlag
    ) -> None:
        scheme, (is_open, is_busy) = colors(), self._status_of(chat)
        has_focus = bool(state & QStyle.StateFlag.State_HasFocus)
        painter.setPen(Qt.PenStyle.NoPen)
        if is_open:
            painter.setBrush(QColor(scheme.accent))
            painter.drawRoundedRect(box.adjusted(0, 0, -20, 0), 8, 8)
        if is_open or has_focus or state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(scheme.line if has_focus else scheme.bubble))
            painter.drawRoundedRect(box.adjusted(2 * is_open, 0, 0, 0), 8, 8)
        if is_busy:
            painter.setBrush(QColor(scheme.accent))
            painter.drawEllipse(QPointF(box.right() - 11, box.center().y()), 3, 3)
        text = box.adjusted(9, 6, -20 if is_busy else -6, -6)
        if chat.excerpt:
            _write(
                painter,
                text.adjusted(0, text.height() / 2, 0, 0),
                chat.excerpt,
                font(-2),
                scheme.quiet,
            )
            text.setHeight(text.height() / 2)
        _write(
            painter,
            text,
            chat.title,
            font(),
            scheme.text,
            QFont.Weight.Medium if is_open else QFont.Weight.Normal,
        )


def _write(
    painter: QPainter,
    box: QRectF,
    text: str,
    typeface: QFont,
    color: str,
    weight: QFont.Weight = QFont.Weight.Normal,
) -> None:
    typeface.setWeight(weight)
    painter.setFont(typeface)
    painter.setPen(QColor(color))
    shown = QFontMetrics(typeface).elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignAbsolute, shown)
