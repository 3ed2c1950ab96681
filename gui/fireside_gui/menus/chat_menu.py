"""The actions on a chat as a whole, in the Chat menu and the sidebar's context menu."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtWidgets import QFileDialog, QMenu

from fireside.chats.records import Listing
from fireside_gui.menus.items import add, context_menu
from fireside_gui.window import MainWindow

_EXPORTS = {
    "markdown": ("Markdown", ".md"),
    "html": ("HTML", ".html"),
    "json": ("JSON, with every branch", ".json"),
}


class ChatMenu(QObject):
    """Adds its items to the end of `menu`."""

    def __init__(self, window: MainWindow, menu: QMenu) -> None:
        super().__init__(menu)
        self._window, self._state, self._list = window, window.state, window.sidebar.list
        add(menu, "Pre&vious chat", lambda: self._step(-1), "Ctrl+PgUp")
        add(menu, "&Next chat", lambda: self._step(1), "Ctrl+PgDown")
        menu.addSeparator()
        self._add_actions(menu, self._open_listing, rename_keys="F2")
        self._list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._list.customContextMenuRequested.connect(self._pop_up)

    def _add_actions(
        self, menu: QMenu, which: Callable[[], Listing | None], rename_keys: str = ""
    ) -> None:
        def on_chat(action: Callable[[Listing], object]) -> Callable[[], object]:
            return lambda: (chat := which()) and action(chat)

        chats = self._state.chats
        add(menu, "&Rename", on_chat(self._rename), rename_keys)
        add(menu, "&Pin or unpin", on_chat(lambda chat: chats.pin(chat.id, not chat.pinned)))
        exports = menu.addMenu("&Export as")
        for kind, (title, _) in _EXPORTS.items():
            add(exports, f"&{title}…", on_chat(functools.partial(self._export, kind)))
        add(menu, "&Delete", on_chat(lambda chat: chats.delete(chat.id, chat.title)))

    def _open_listing(self) -> Listing | None:
        chats = self._list
        return chats.focused_chat() if chats.hasFocus() else self._state.chats.current_listing()

    def _rename(self, chat: Listing) -> None:
        self._window.show_sidebar()
        if self._list.focus_on(chat.id):
            self._list.editItem(self._list.currentItem())

    def _step(self, distance: int) -> None:
        ids = [each.id for each in self._list.listings]
        current = self._state.chat.record.id
        wanted = ids.index(current) + distance if current in ids else 0
        if 0 <= wanted < len(ids):
            self._state.chats.open(ids[wanted])

    def _export(self, kind: str, chat: Listing) -> None:
        title, suffix = _EXPORTS[kind]
        suggestion = Path.home() / (
            re.sub(r'[\\/:*?"<>|\x00-\x1f]', "", chat.title).strip(" .…") + suffix
        )
        name, _ = QFileDialog.getSaveFileName(
            self._window, "Export the chat", str(suggestion), f"{title} (*{suffix})"
        )
        if name:
            self._state.repository.export(chat.id, kind, Path(name))

    def _pop_up(self, point: QPoint) -> None:
        if chat := self._list.focused_chat():
            menu = context_menu(self._window)
            self._add_actions(menu, lambda: chat)
            menu.popup(self._list.viewport().mapToGlobal(point))
