"""How the rows of the chat list are painted."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import (
    QAbstractItemModel,
    QDateTime,
    QLocale,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QHelpEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
    QWidget,
)

from fireside_gui.sidebar.rows import Row
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import tooltip

Index = QModelIndex | QPersistentModelIndex
_State = QStyle.StateFlag
_ICON, _INDENT, _MARGIN, _RADIUS = 14, 20, 9, 8


class Emphasis(NamedTuple):
    """What the list knows of a row, besides its contents."""

    is_open: bool
    shows_selection: bool
    is_drop_target: bool


class RowPainter(QStyledItemDelegate):
    """Paints a heading, a folder or a chat, and reports a name that is typed over one."""

    renamed = Signal(object, str)

    def __init__(
        self, parent: QWidget, row_at: Callable[[int], Row], emphasis: Callable[[Row], Emphasis]
    ) -> None:
        super().__init__(parent)
        self._row_at, self._emphasis = row_at, emphasis

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        row, line = self._row_at(index.row()), option.fontMetrics.height()
        return QSize(10, line + 16 + line * bool(row.detail) + 4 * (row.kind == "heading"))

    def setModelData(self, editor: QWidget, _: QAbstractItemModel, index: Index) -> None:  # noqa: N802
        row, name = self._row_at(index.row()), " ".join(editor.property("text").split())
        if name and name != row.text:
            self.renamed.emit(row, name)

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        """Give the whole of a title that may be cut, when a chat last changed, and its mark."""
        lines = []
        if index.isValid():
            row, room = self._row_at(index.row()), option.rect.width() - 3 * _INDENT
            lines = [row.text * (option.fontMetrics.horizontalAdvance(row.text) > room)]
            lines += [_date_and_time(row.chat.updated) if row.chat else "", row.mark]
        QToolTip.showText(event.globalPos(), tooltip("\n".join(filter(None, lines))), view)
        return True

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, box = self._row_at(index.row()), QRectF(option.rect).adjusted(1, 1, -1, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if row.kind == "heading":
            place = box.adjusted(_MARGIN, 12, 0, 0)
            _write(painter, place, row.text, _font(-2, QFont.Weight.DemiBold), colors().quiet)
        else:
            emphasis = self._emphasis(row)
            _paint_background(painter, box, option.state, emphasis)
            _paint_contents(painter, box.adjusted(_MARGIN, 6, -6, -6), row, emphasis.is_open)
        painter.restore()


def _date_and_time(seconds: float) -> str:
    moment = QDateTime.fromSecsSinceEpoch(int(seconds))
    return QLocale().toString(moment, QLocale.FormatType.ShortFormat)


def _paint_background(painter: QPainter, box: QRectF, state: _State, emphasis: Emphasis) -> None:
    scheme = colors()
    is_selected = bool(state & _State.State_Selected) and emphasis.shows_selection
    painter.setPen(Qt.PenStyle.NoPen)
    if emphasis.is_open:
        painter.setBrush(QColor(scheme.accent))
        painter.drawRoundedRect(box.adjusted(0, 0, -20, 0), _RADIUS, _RADIUS)
    if emphasis.is_open or is_selected or state & _State.State_MouseOver:
        painter.setBrush(QColor(scheme.line if is_selected else scheme.bubble))
        painter.drawRoundedRect(box.adjusted(2 * emphasis.is_open, 0, 0, 0), _RADIUS, _RADIUS)
    if emphasis.is_drop_target or state & _State.State_HasFocus:
        painter.setPen(QPen(QColor(scheme.accent), 1))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), _RADIUS, _RADIUS)


def _paint_contents(painter: QPainter, box: QRectF, row: Row, is_open: bool) -> None:
    scheme = colors()
    if row.kind == "folder" and row.folder:
        name = "folder-open" if row.folder.is_expanded else "folder"
        _draw_icon(painter, box.left(), box, name, scheme.quiet)
    if row.folder:
        box.setLeft(box.left() + _INDENT)
    _paint_end(painter, box, row)
    if row.kind == "more":
        _write(painter, box, row.text, font(-2), scheme.quiet)
        return
    if row.detail:
        _write(painter, box.adjusted(0, box.height() / 2, 0, 0), row.detail, font(-2), scheme.quiet)
        box.setHeight(box.height() / 2)
    weight = QFont.Weight.Medium if is_open else QFont.Weight.Normal
    _write(painter, box, row.text, _font(0, weight), scheme.text)


def _paint_end(painter: QPainter, box: QRectF, row: Row) -> None:
    """Paint a mark, a pin or a folder's count, and take its room from `box`."""
    scheme, width = colors(), _ICON
    if row.mark:
        name = {"Replying": "dot", "The reply failed": "alert"}.get(row.mark, "tool")
        color = scheme.bad if name == "alert" else scheme.accent
        _draw_icon(painter, box.right() - width, box, name, color)
    elif row.folder and row.chat and row.chat.pinned:
        _draw_icon(painter, box.right() - width, box, "pin", scheme.quiet)
    elif row.kind == "folder" and row.folder and not row.folder.is_expanded:
        number = f"{row.folder.count:,}"
        width = QFontMetrics(font(-2)).horizontalAdvance(number) + 3
        _write(painter, box.adjusted(box.width() - width, 0, 0, 0), number, font(-2), scheme.quiet)
    else:
        return
    box.setRight(box.right() - width - 4)


def _draw_icon(painter: QPainter, left: float, box: QRectF, name: str, color: str) -> None:
    icon(name, color).paint(painter, round(left), round(box.center().y() - _ICON / 2), _ICON, _ICON)


def _font(step: int, weight: QFont.Weight) -> QFont:
    typeface = font(step)
    typeface.setWeight(weight)
    return typeface


def _write(painter: QPainter, box: QRectF, text: str, typeface: QFont, color: str) -> None:
    painter.setFont(typeface)
    painter.setPen(QColor(color))
    shown = QFontMetrics(typeface).elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignAbsolute, shown)
