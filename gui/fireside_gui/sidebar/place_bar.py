"""The heading of the archive or the trash, with the way back and the trash's buttons."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu, QWidget

from fireside.chats.records import Listing
from fireside.values.wording import count
from fireside_gui.sidebar.chat_list import ChatList
from fireside_gui.state.trash import Trash
from fireside_gui.widgets.basic import STRETCH, Button, column, frame, row


class PlaceBar(QWidget):
    """It is hidden while the list shows the usual chats."""

    def __init__(self, chats: ChatList, trash: Trash) -> None:
        super().__init__()
        self._list, self._trash = chats, trash
        self._back = Button(
            "", self._go_back, "place", icon_name="chevron-left", name="Back to chats"
        )
        self._restore = Button("Restore", lambda: trash.restore(chats.selected()), "link")
        self._empty = Button("Empty…", self.ask_to_empty, "link", name="Empty the trash")
        self._buttons = frame(row(self._restore, STRETCH, self._empty, margins=(4, 0, 4, 0)))
        self.setLayout(column(self._back, self._buttons, spacing=0, margins=(0, 6, 0, 0)))
        chats.refreshed.connect(self._refresh)
        chats.itemSelectionChanged.connect(self._refresh)
        chats.erasing_asked.connect(self._ask_to_erase_selected)
        self._refresh()

    def ask_to_empty(self) -> None:
        self._confirm(self._trash.chats(), self._empty.mapToGlobal(self._empty.rect().bottomLeft()))

    def _ask_to_erase_selected(self) -> None:
        below = self._list.visualRect(self._list.currentIndex()).bottomLeft()
        self._confirm(self._list.selected(), self._list.viewport().mapToGlobal(below))

    def _confirm(self, chats: Sequence[Listing], where: QPoint) -> None:
        """Erasing has no Undo, so it takes a second step."""
        if chats:
            menu = QMenu(self)
            menu.aboutToHide.connect(menu.deleteLater)
            erase = menu.addAction(f"&Erase {count(len(chats), 'chat')} for good")
            erase.triggered.connect(lambda: self._trash.erase(chats))
            menu.addAction("&Cancel")
            menu.popup(where)

    def _go_back(self) -> None:
        self._list.show_place("chats")

    def _refresh(self) -> None:
        place = self._list.place
        self.setHidden(place == "chats")
        self._back.setText(place.title())
        self._buttons.setVisible(place == "trash" and any(row.chat for row in self._list.rows))
        self._restore.setEnabled(self._list.selectionModel().hasSelection())
