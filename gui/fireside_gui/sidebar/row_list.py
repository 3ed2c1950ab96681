"""A list of `Row`s that keeps its selection as they change, and lets chats be dragged."""

import itertools
from collections.abc import Collection

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QMimeData, QPoint, Qt, Signal
from PySide6.QtGui import (
    QDrag,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
)
from PySide6.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem

from fireside.chats.records import Listing
from fireside_gui.sidebar.rows import Row
from fireside_gui.state.filing import named
from fireside_gui.widgets.basic import Label

DRAGGED_CHATS = "application/x-fireside-chats"
_Flag, _Select = Qt.ItemFlag, QItemSelectionModel.SelectionFlag
_FLAGS = {
    "heading": _Flag.NoItemFlags,
    "more": _Flag.ItemIsEnabled,
    "folder": _Flag.ItemIsEnabled | _Flag.ItemIsEditable,
    "chat": _Flag.ItemIsEnabled
    | _Flag.ItemIsSelectable
    | _Flag.ItemIsEditable
    | _Flag.ItemIsDragEnabled,
}


class RowList(QListWidget):
    """Only chats can be selected, and dragging moves the selection."""

    dropped = Signal(str)
    """Carries the folder that the selection was dropped in, or "" for none."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.drop_folder = ""
        self.setMouseTracking(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QAbstractItemView.DragDropMode.DragDrop)
        self.setDropIndicatorShown(False)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def is_editing(self) -> bool:
        return self.state() == QAbstractItemView.State.EditingState

    @property
    def focused(self) -> Row | None:
        return self.rows[at] if (at := self.currentRow()) >= 0 else None

    def row_at(self, point: QPoint) -> Row | None:
        return self.rows[at] if (at := self.indexAt(point).row()) >= 0 else None

    def selected(self) -> list[Listing]:
        places = sorted(each.row() for each in self.selectedIndexes())
        return [chat for at in places if (chat := self.rows[at].chat)]

    def set_rows(self, rows: list[Row]) -> None:
        """If the row with the focus has gone, the next one gets the focus."""
        if list(map(_shape, rows)) == list(map(_shape, self.rows)):
            self._replace_items(rows)
            return
        before, place = self.rows, self.currentRow()
        selected, position = {it.id for it in self.selected()}, self.verticalScrollBar().value()
        keeps_focus_in_view = self.hasFocus() and self._shows_current_row()
        self.selectionModel().clear()
        self._replace_items(rows)
        self.doItemsLayout()
        if place >= 0:
            listed = {row.identity for row in rows if row.kind != "heading"}
            nearest = before[place:] + before[:place][::-1] if self.hasFocus() else [before[place]]
            if row := next((each for each in nearest if each.identity in listed), None):
                self.focus_on(*row.identity)
        if any(row.chat and row.key in selected for row in rows):
            self.select(selected)
        self.verticalScrollBar().setValue(position)
        if keeps_focus_in_view:
            self.scrollTo(self.currentIndex())

    def focus_on(self, kind: str, key: str) -> bool:
        """Make a row the only selected one. Return false if it is not listed."""
        for at, row in enumerate(self.rows):
            if row.identity == (kind, key):
                self.setCurrentRow(at, _Select.ClearAndSelect)
                return True
        return False

    def select(self, chats: Collection[str]) -> None:
        def is_chosen(at: int) -> bool:
            return self.rows[at].kind == "chat" and self.rows[at].key in chats

        selection, index = QItemSelection(), self.model().index
        for is_run, run in itertools.groupby(range(len(self.rows)), is_chosen):
            if is_run:
                places = list(run)
                selection.select(index(places[0], 0), index(places[-1], 0))
        self.selectionModel().select(selection, _Select.ClearAndSelect)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Select the row with the focus, which Qt would not, so that a key can act on it."""
        super().focusInEvent(event)
        is_by_key = event.reason() != Qt.FocusReason.MouseFocusReason
        if is_by_key and (row := self.focused) and not self.selectionModel().hasSelection():
            self.select([row.key] if row.chat else [])

    def startDrag(self, _actions: Qt.DropAction) -> None:  # noqa: N802
        """Qt's own would remove the rows itself."""
        data, label = QMimeData(), Label(named(self.selected()), "dragged")
        data.setData(DRAGGED_CHATS, b"")
        drag = QDrag(self)
        drag.setMimeData(data)
        drag.setPixmap(label.grab())
        drag.exec(Qt.DropAction.MoveAction)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """Anything else, such as a file, is left to the window."""
        event.setAccepted(event.mimeData().hasFormat(DRAGGED_CHATS))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        super().dragMoveEvent(event)  # It scrolls near an edge.
        self._aim_at(self._folder_under(event))
        event.accept()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        super().dragLeaveEvent(event)
        self._aim_at("")

    def dropEvent(self, event: QDropEvent) -> None:
        self.stopAutoScroll()
        self._aim_at("")
        event.accept()
        self.dropped.emit(self._folder_under(event))

    def _shows_current_row(self) -> bool:
        return self.viewport().rect().contains(self.visualRect(self.currentIndex()))

    def _folder_under(self, event: QDropEvent) -> str:
        row = self.row_at(event.position().toPoint())
        return row.folder.name if row and row.folder else ""

    def _aim_at(self, folder: str) -> None:
        self.drop_folder = folder
        self.viewport().update()

    def _replace_items(self, rows: list[Row]) -> None:
        """Items are reused, so that a change between a press and its release loses no click."""
        self.model().removeRows(len(rows), max(0, self.count() - len(rows)))
        before, self.rows = self.rows, rows
        for at, row in enumerate(rows):
            if at >= len(before):
                self.addItem(_filled(QListWidgetItem(), row))
            elif row != before[at]:
                _filled(self.item(at), row)


def _shape(row: Row) -> object:
    """Return what selecting a row and laying it out depend on."""
    return row.identity, bool(row.detail)


def _filled(item: QListWidgetItem, row: Row) -> QListWidgetItem:
    description = [row.detail, row.mark]
    if row.kind == "folder" and row.folder:
        description.insert(0, "Open folder" if row.folder.is_expanded else "Closed folder")
    item.setText(row.text)
    item.setFlags(_FLAGS[row.kind])
    item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, ". ".join(filter(None, description)))
    return item
