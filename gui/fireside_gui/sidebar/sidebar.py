"""The sidebar: New chat, search, the list of chats, and the ways to other places."""

import functools
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QFrame, QLineEdit

from fireside.chats.records import Listing
from fireside_gui.sidebar.chat_list import ChatList
from fireside_gui.sidebar.place_bar import PlaceBar
from fireside_gui.sidebar.rows import Place
from fireside_gui.state.app_state import AppState
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row

_SEARCH_PAUSE_MS = 80


class Sidebar(QFrame):
    """Arranges the sidebar, and runs a search after a pause in typing."""

    left = Signal()

    def __init__(self, state: AppState, show_preferences: Callable[[], object]) -> None:
        super().__init__()
        self._state = state
        new = Button("New chat", state.chats.start_new, "new", icon_name="plus")
        keys = QKeySequence(QKeySequence.StandardKey.New).toString(
            QKeySequence.SequenceFormat.NativeText
        )
        new.setLayout(row(STRETCH, Label(keys, "hint"), margins=(0, 0, 10, 0)))
        self.query = QLineEdit(placeholderText="Search chats")
        self.query.setAccessibleName("Search chats")
        self.query.setProperty("look", "search")
        self.query.addAction(
            icon("search", colors().quiet), QLineEdit.ActionPosition.LeadingPosition
        )
        self._clear = Button(
            "", self._leave_search, "flat", icon_name="close", name="Clear the search"
        )
        self._clear.hide()
        self._add_folder = Button(
            "", self.add_folder, "flat", icon_name="folder-plus", name="New folder"
        )
        self.list = ChatList(state)
        self.place_bar = PlaceBar(self.list, state.chats.trash)
        self._pause = QTimer(self, singleShot=True, interval=_SEARCH_PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.query.textChanged.connect(lambda: self._pause.start())
        self.query.returnPressed.connect(self._open_first)
        self._archive, self._trash = self._button_to("archive"), self._button_to("trash")
        models = Button("Models", state.models.browser_requested.emit, "place", icon_name="cube")
        preferences = Button("Preferences", show_preferences, "place", icon_name="gear")
        top = (new, 6, row(self.query, self._clear, self._add_folder, spacing=2), self.place_bar)
        places = row(models, self._archive, self._trash, spacing=0)
        places.setStretchFactor(models, 1)
        self.setProperty("look", "sidebar")
        self.setLayout(
            column(*top, self.list, 6, places, preferences, spacing=0, margins=(10, 12, 10, 10))
        )
        self.list.refreshed.connect(self._refresh)

    def show_place(self, place: Place) -> None:
        self._pause.stop()
        self.list.show_place(place)
        self.list.take_focus()

    def add_folder(self, chats: Sequence[Listing] = ()) -> None:
        """Make a folder for these chats, and let its name be typed."""
        self.list.edit_folder(self._state.chats.filing.add_folder(chats))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.list.refresh_soon()  # Another window may have changed something.
            self._state.chats.follow_other_windows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc leaves a search or a place, and must not reach the window, where it stops a reply."""
        is_escape = event.key() == Qt.Key.Key_Escape
        if is_escape and (self.query.hasFocus() or self.query.text()):
            self._leave_search()
        elif is_escape and self.list.place != "chats":
            self.show_place("chats")
        elif event.key() == Qt.Key.Key_Down and self.query.hasFocus():
            self._search()
            self.list.take_focus()
        else:
            super().keyPressEvent(event)

    def _button_to(self, place: Place) -> Button:
        toggle = functools.partial(self._toggle, place)
        button = Button("", toggle, "flat", icon_name=place, name=place.title())
        button.setCheckable(True)
        return button

    def _toggle(self, place: Place) -> None:
        self.show_place("chats" if self.list.place == place else place)

    def _refresh(self) -> None:
        if not (self.list.is_searching or self._pause.isActive()):
            with QSignalBlocker(self.query):  # The list has left the search, as for a new folder.
                self.query.clear()
        self._clear.setVisible(bool(self.query.text()))
        self._add_folder.setVisible(not self.query.text())
        self._archive.setChecked(self.list.place == "archive")
        self._trash.setChecked(self.list.place == "trash")

    def _search(self) -> None:
        self._pause.stop()
        self.list.search(self.query.text())

    def _leave_search(self) -> None:
        self.query.clear()
        self.left.emit()

    def _open_first(self) -> None:
        self._search()
        self.list.open_first()
