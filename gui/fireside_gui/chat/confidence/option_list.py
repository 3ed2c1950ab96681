"""The list of what a model might have written in a token's place."""

from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from fireside_gui.chat.confidence.wording import percent
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import is_enter

_PADDING, _GAP, _BAR = 8, 10, 36
_Index = QModelIndex | QPersistentModelIndex
_Align = Qt.AlignmentFlag


class Row(NamedTuple):
    """One alternative, as it shows."""

    title: str
    spoken: str
    probability: float | None
    note: str
    is_written: bool
    is_possible: bool
    """Whether the reply could go on with it."""

    @property
    def description(self) -> str:
        return ", ".join(filter(None, (self.spoken, percent(self.probability), self.note)))


class OptionList(QListWidget):
    """A click or Enter picks a row. Other keys than Up and Down are left to the parent."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.setAccessibleName("Alternatives")
        self.setProperty("look", "clear")
        self.setItemDelegate(_RowPainter(self))
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.clicked.connect(lambda index: self.picked.emit(index.row()))

    def fill(self, rows: list[Row]) -> None:
        self.clear()
        self.rows = rows
        for each in rows:
            item = QListWidgetItem(each.title, self)
            item.setData(Qt.ItemDataRole.AccessibleTextRole, each.description)
        self.setCurrentRow(next((at for at, each in enumerate(rows) if each.is_written), 0))
        self.setFixedHeight(len(rows) * self.sizeHintForRow(0))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self.picked.emit(self.currentRow())
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            super().keyPressEvent(event)
            event.accept()
        else:
            event.ignore()


class _RowPainter(QStyledItemDelegate):
    def __init__(self, options: OptionList) -> None:
        super().__init__(options)
        self._options = options

    def sizeHint(self, option: QStyleOptionViewItem, _index: _Index) -> QSize:
        return QSize(1, option.fontMetrics.height() + _PADDING)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        row, scheme = self._options.rows[index.row()], colors()
        has_focus = self._options.hasFocus() and index.row() == self._options.currentRow()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if has_focus or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(QColor(scheme.accent if has_focus else scheme.bubble))
            painter.setBrush(QColor(scheme.bubble))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        room = option.rect.adjusted(_PADDING, 0, -_PADDING, 0)
        painter.setFont(font(-2))
        painter.setPen(QColor(scheme.quiet))
        _draw_at_right(painter, room, percent(row.probability), "<0.1%")
        if row.probability is not None:
            bar = QRect(room.right() - _BAR, room.center().y() - 1, _BAR, 4)
            painter.fillRect(bar, QColor(scheme.line))
            bar.setWidth(max(1, round(_BAR * row.probability)))
            painter.fillRect(bar, QColor(scheme.accent if row.is_written else scheme.quiet))
        room.adjust(0, 0, -_BAR - _GAP, 0)
        painter.setPen(QColor(scheme.accent if row.is_written else scheme.quiet))
        _draw_at_right(painter, room, row.note, row.note)
        typeface = font()
        typeface.setWeight(QFont.Weight.DemiBold if row.is_written else QFont.Weight.Normal)
        painter.setFont(typeface)
        painter.setPen(QColor(scheme.text if row.is_possible else scheme.quiet))
        title = painter.fontMetrics().elidedText(
            row.title, Qt.TextElideMode.ElideMiddle, room.width()
        )
        painter.drawText(room, _Align.AlignLeft | _Align.AlignVCenter, title)
        painter.restore()


def _draw_at_right(painter: QPainter, room: QRect, text: str, widest: str) -> None:
    """Draw a text, and take its column out of `room`."""
    painter.drawText(room, _Align.AlignRight | _Align.AlignVCenter, text)
    room.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(widest) - _GAP, 0)
