"""The chats by date, or the results of a search."""

from datetime import date

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem

from fireside.chats.records import Listing
from fireside_gui.sidebar.rows import LISTING, RowPainter, heading_for
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.chats import Chats

_PAGE = 40


class ChatList(QListWidget):
    """The list of chats. It reads them from the database a page at a time, as it is scrolled."""

    opened = Signal()

    def __init__(self, chats: Chats, repository: ChatRepository) -> None:
        super().__init__()
        self.listings: list[Listing] = []
        self._chats = chats
        self._query = ""
        self._limit = _PAGE
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)
        self.setAccessibleName("Chats")
        self.setItemDelegate(
            RowPainter(
                self, lambda chat: (chat.id == chats.current.record.id, chat.id in chats.busy)
            )
        )
        self.setMouseTracking(True)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemClicked.connect(self.open_item)
        self.itemChanged.connect(lambda item: chats.rename(item.data(LISTING).id, item.text()))
        self.itemDelegate().closeEditor.connect(self.refresh_soon)
        self.verticalScrollBar().valueChanged.connect(self._read_more_near_the_end)
        repository.changed.connect(self.refresh_soon)
        chats.signals.opened.connect(self._on_opened)
        chats.busy_changed.connect(self.viewport().update)
        self.refresh()

    def search(self, query: str) -> None:
        self._query, self._limit = query, _PAGE
        self.refresh()
        self.scrollToTop()

    def refresh_soon(self) -> None:
        self._soon.start()

    def refresh(self) -> None:
        if self.state() == QAbstractItemView.State.EditingState:
            return
        position, focused = self.verticalScrollBar().value(), self.focused_chat()
        self.listings = self._chats.find(self._query, self._limit)
        self.clear()
        heading, today = "", date.today()
        for chat in self.listings:
            if heading != (
                wanted := "Results" if self._query.strip() else heading_for(chat, today)
            ):
                self._add_heading(heading := wanted)
            item = QListWidgetItem(chat.title)
            item.setData(LISTING, chat)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.addItem(item)
        if self._query.strip() and not self.listings:
            self._add_heading("No chat has these words")
        self.focus_on(focused.id if focused else self._chats.current.record.id)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(position)

    def focused_chat(self) -> Listing | None:
        item = self.currentItem()
        return item.data(LISTING) if item else None

    def focus_on(self, chat: str) -> bool:
        for item in map(self.item, range(self.count())):
            if item.data(LISTING) and item.data(LISTING).id == chat:
                self.setCurrentItem(item)
                return True
        return False

    def open_item(self, item: QListWidgetItem | None) -> None:
        if item and (chat := item.data(LISTING)):
            self._chats.open(chat.id, chat.message, self._query)
            self.opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        chat = self.focused_chat()
        if self.state() == QAbstractItemView.State.EditingState:
            return  # The Enter that ends a rename comes here too.
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_item(self.currentItem())
        elif event.key() == Qt.Key.Key_Delete and chat:
            self._chats.delete(chat.id, chat.title)
        elif event.text().isprintable() and event.text().strip():
            event.ignore()  # The window passes it to the composer.
        else:
            super().keyPressEvent(event)

    def _on_opened(self) -> None:
        self.focus_on(self._chats.current.record.id)
        self.viewport().update()

    def _add_heading(self, text: str) -> None:
        item = QListWidgetItem(text)
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        self.addItem(item)

    def _read_more_near_the_end(self, value: int) -> None:
        if (
            len(self.listings) == self._limit
            and value > self.verticalScrollBar().maximum() - 100
            and value
        ):
            self._limit *= 2
            self.refresh_soon()
