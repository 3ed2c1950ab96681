"""The list of chats, and what a click or a key does in it."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QListWidgetItem

from fireside.chats.records import Listing
from fireside_gui.sidebar.row_list import RowList
from fireside_gui.sidebar.row_painter import Emphasis, RowPainter
from fireside_gui.sidebar.rows import Place, Row, RowSource
from fireside_gui.state.app_state import AppState
from fireside_gui.state.filing import ids_of
from fireside_gui.widgets.basic import is_enter

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_SELECTING = _Modifier.ControlModifier | _Modifier.ShiftModifier


class ChatList(RowList):
    """Shows the chats and folders, the archive, the trash, or the results of a search."""

    opened = Signal()
    refreshed = Signal()
    erasing_asked = Signal()

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._chats, self._source = state.chats, RowSource(state)
        self._is_plain_click = self._has_several = False
        self._renamed_folder = ""
        """It is a new row to the list, and is to keep the focus."""
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)
        self.setAccessibleName("Chats")
        painter = RowPainter(self, lambda at: self.rows[at], self._emphasis)
        painter.renamed.connect(self._rename)
        self.setItemDelegate(painter)
        self.itemClicked.connect(self._on_click)
        self.itemDoubleClicked.connect(self._on_double_click)
        self.itemSelectionChanged.connect(self._on_selection)
        self.dropped.connect(lambda folder: state.chats.filing.move(self.selected(), folder))
        self.verticalScrollBar().valueChanged.connect(self._read_more_near_the_end)
        state.chats.signals.opened.connect(self._on_opened)
        for signal in (
            painter.closeEditor,
            state.repository.changed,
            state.alerts.changed,
            state.chats.busy_changed,
        ):
            signal.connect(self.refresh_soon)
        self.refresh()

    @property
    def place(self) -> Place:
        return self._source.place

    @property
    def is_searching(self) -> bool:
        return bool(self._source.query)

    @property
    def has_several_selected(self) -> bool:
        return self._has_several

    def search(self, query: str) -> None:
        self.show_place("chats", query)

    def show_place(self, place: Place, query: str = "") -> None:
        self.selectionModel().clear()
        self._source.show(place, query)
        self.setDragEnabled(place == "chats" and not self.is_searching)
        self.refresh()
        self.scrollToTop()

    def refresh_soon(self) -> None:
        self._soon.start()

    def refresh(self) -> None:
        if not self.is_editing:
            self._soon.stop()
            self.set_rows(self._source.rows())
            if self._renamed_folder:
                self.focus_on("folder", self._renamed_folder)
                self._renamed_folder = ""
            if not self.focused:
                position = self.verticalScrollBar().value()
                self.focus_on("chat", self._chats.current.record.id)
                self.verticalScrollBar().setValue(position)
            self.refreshed.emit()

    def take_focus(self) -> None:
        """Take the keyboard's focus. If no row had it: the open chat's folder, or the first."""
        is_placed = self.focused or self.focus_on("folder", self._chats.current.record.folder)
        if not is_placed and (first := self._first_row()):
            self.focus_on(*first.identity)
        self.setFocus()

    def open_first(self) -> None:
        self._activate(next((row for row in self.rows if row.chat), None))

    def edit_title(self, chat: Listing) -> None:
        """Bring a chat into the list, wherever it is, and let its title be typed over."""
        if not self.focus_on("chat", chat.id):
            self.show_place("archive" if chat.archived else "chats")
            if not chat.archived:
                self._chats.filing.set_expanded(chat.folder, True)
            self.refresh()
            if not self.focus_on("chat", chat.id):
                self._source.read_all()
        self._edit("chat", chat.id)

    def edit_folder(self, folder: str) -> None:
        if self.place != "chats" or self.is_searching:
            self.show_place("chats")
        self._edit("folder", folder)

    def delete_selected(self) -> None:
        """The focus stays in the list, although deleting the open chat opens another."""
        row, had_focus = self.focused, self.hasFocus()
        if self.place == "trash":
            self.erasing_asked.emit()
        elif chats := self.selected():
            self._chats.delete(*ids_of(chats))
        elif row and row.kind == "folder":
            self._chats.filing.delete_folder(row.key)
        if had_focus:
            self.setFocus()

    def selectAll(self) -> None:  # noqa: N802
        """Select the chats that have not been read yet too."""
        self._read_all()
        super().selectAll()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._is_plain_click = is_left and not event.modifiers() & _SELECTING
        super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, row = event.key(), self.focused
        if self.is_editing:
            return  # The Enter that ends a rename comes here too.
        is_command = bool(event.modifiers() & _Modifier.ControlModifier)
        if is_enter(event):
            self._activate(row)
        elif key == _Key.Key_Delete or (key == _Key.Key_Backspace and is_command):
            self.delete_selected()
        elif key in (_Key.Key_Left, _Key.Key_Right) and row and row.folder:
            self._fold(row, key == _Key.Key_Right)
        elif key == _Key.Key_Escape and self._has_several and row:
            self.focus_on(*row.identity)
        elif event.text().isprintable() and event.text().strip():
            event.ignore()  # The window passes it to the composer.
        else:
            if key == _Key.Key_End:
                self._read_all()
            super().keyPressEvent(event)

    def _read_all(self) -> None:
        self._source.read_all()
        self.refresh()

    def _first_row(self) -> Row | None:
        return next((row for row in self.rows if row.kind != "heading"), None)

    def _activate(self, row: Row | None) -> None:
        if row is None:
            return
        if self.place == "trash":
            self._chats.trash.restore(self.selected())
        elif row.chat:
            self._chats.open(row.key, row.chat.message, self._source.query)
            self.opened.emit()
        elif row.kind == "more":
            place = self.currentRow()
            self._source.read_more(row.key)
            self.refresh()
            self.setCurrentRow(place)
        elif row.folder:
            self._fold(row, not row.folder.is_expanded)

    def _fold(self, row: Row, is_expanded: bool) -> None:
        """Inside a folder, folding only goes to the folder's own row."""
        assert row.folder
        if row.kind == "folder":
            self._chats.filing.set_expanded(row.key, is_expanded)
        elif not is_expanded:
            self.focus_on("folder", row.folder.name)

    def _edit(self, kind: str, key: str) -> None:
        self.refresh()
        if self.focus_on(kind, key):
            self.setFocus()
            self.editItem(self.currentItem())

    def _rename(self, row: Row, name: str) -> None:
        if row.chat:
            self._chats.rename(row.key, name)
        else:
            self._chats.filing.rename_folder(row.key, name)
            self._renamed_folder = name

    def _on_click(self, item: QListWidgetItem) -> None:
        if self._is_plain_click and self.place != "trash":
            self._activate(self.rows[self.row(item)])

    def _on_double_click(self, item: QListWidgetItem) -> None:
        if self.place == "trash":
            self._chats.trash.restore(self.selected())
        elif self.rows[self.row(item)].chat:
            self.editItem(item)

    def _on_selection(self) -> None:
        self._has_several = len(self.selectedIndexes()) > 1
        self.viewport().update()

    def _on_opened(self) -> None:
        if self.place == "trash":
            self.show_place("chats")
        if not self.focus_on("chat", self._chats.current.record.id):
            self.clearSelection()
            if not self.verticalScrollBar().value():
                # Each key in a new chat renews the list, so drop the rows that are far down.
                self._source.show(self.place, self._source.query)
        self.viewport().update()

    def _emphasis(self, row: Row) -> Emphasis:
        """A folded folder stands for the open chat that is in it."""
        chat = self._chats.current.record
        is_folded = row.folder is not None and not row.folder.is_expanded
        hides_it = is_folded and row.identity == ("folder", chat.folder) and not chat.archived
        return Emphasis(
            is_open=hides_it or row.identity == ("chat", chat.id),
            shows_selection=self._has_several or self.hasFocus() or self.place == "trash",
            is_drop_target=row.identity == ("folder", self.drop_folder),
        )

    def _read_more_near_the_end(self, value: int) -> None:
        is_near = value and value > self.verticalScrollBar().maximum() - 100
        if is_near and self._source.has_more and not self._soon.isActive():
            self._source.read_more()
            self.refresh_soon()
