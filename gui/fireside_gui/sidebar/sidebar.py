"""The sidebar: New chat, search, the list of chats, Models and Preferences."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QFrame, QLineEdit

from fireside_gui.sidebar.chat_list import ChatList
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
        self.list = ChatList(state.chats, state.repository)
        self._pause = QTimer(self, singleShot=True, interval=_SEARCH_PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.query.textChanged.connect(lambda: self._pause.start())
        self.query.returnPressed.connect(self._open_first)
        models = Button("Models", state.models.browser_requested.emit, "place", icon_name="cube")
        preferences = Button("Preferences", show_preferences, "place", icon_name="gear")
        self.setProperty("look", "sidebar")
        self.setLayout(
            column(
                new,
                6,
                self.query,
                self.list,
                models,
                preferences,
                spacing=0,
                margins=(10, 12, 10, 10),
            )
        )

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.list.refresh_soon()  # Another window may have changed something.
            self._state.chats.follow_other_windows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc leaves the search, and must not reach the window, where it would stop a reply."""
        if event.key() == Qt.Key.Key_Escape and (self.query.hasFocus() or self.query.text()):
            self.query.clear()
            self.left.emit()
        else:
            super().keyPressEvent(event)

    def _search(self) -> None:
        self._pause.stop()
        self.list.search(self.query.text())

    def _open_first(self) -> None:
        self._search()
        self.list.open_item(self.list.item(1))
