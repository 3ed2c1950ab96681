"""The actions on whole chats and on folders, in the Chat menu and the sidebar's context menu."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtWidgets import QMenu

from fireside.chats.file_names import SUFFIXES, file_name
from fireside.chats.records import Listing
from fireside.values.wording import count
from fireside_gui.menus.items import add, context_menu
from fireside_gui.sidebar.rows import Place
from fireside_gui.state.alerts import Alert
from fireside_gui.state.filing import ids_of
from fireside_gui.widgets.picker import add_choice
from fireside_gui.widgets.save_dialog import ask_for_folder_to_save_in, ask_where_to_save
from fireside_gui.window import MainWindow

Action = Callable[[list[Listing]], object]
_EXPORTS = {"markdown": "Markdown", "html": "HTML", "json": "JSON, with every branch"}
_IS_EMPTY = "This chat is empty. It joins the list once you write in it."
_NONE_SELECTED = "Select a chat that is not in the trash first."


class ChatMenu(QObject):
    """Adds its items to the end of `menu`. They work on the selection, or else the open chat."""

    def __init__(self, window: MainWindow, menu: QMenu) -> None:
        super().__init__(menu)
        self._window, self._list = window, window.sidebar.list
        self._chats, self._filing = window.state.chats, window.state.chats.filing
        add(menu, "Pre&vious chat", lambda: self._step(-1), "Ctrl+PgUp")
        add(menu, "&Next chat", lambda: self._step(1), "Ctrl+PgDown")
        add(menu, "Go to the chat &list", self._focus_list, "F6")
        add(menu, "Show the ar&chive", lambda: self._show("archive"))
        add(menu, "Show the tras&h", lambda: self._show("trash"))
        add(menu, "Ne&w folder", lambda: self._add_folder([]), "Ctrl+Shift+N")
        menu.addSeparator()
        chosen = self._chosen
        add(menu, "&Rename", self._rename_focused, "F2")
        add(menu, "&Pin or unpin", self._on(chosen, self._pin))
        add(menu, "&Archive or unarchive", self._on(chosen, self._archive), "Ctrl+Shift+A")
        self._add_common(menu, chosen)
        add(menu, "&Delete", self._on(chosen, self._delete))
        self._list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._list.customContextMenuRequested.connect(self._pop_up)

    def _add_common(self, menu: QMenu, which: Callable[[], list[Listing]]) -> None:
        folders = menu.addMenu("M&ove to")
        folders.aboutToShow.connect(lambda: self._fill_folders(folders, which()))
        add(menu, "D&uplicate", self._on(which, self._duplicate))
        exports = menu.addMenu("&Export as")
        for kind, title in _EXPORTS.items():
            add(exports, f"&{title}…", self._on(which, functools.partial(self._export, kind)))

    def _fill_folders(self, menu: QMenu, chats: list[Listing]) -> None:
        menu.clear()
        for name in [*(each.name for each in self._filing.folders()), ""]:
            move = self._on(lambda: chats, functools.partial(self._filing.move, folder=name))
            is_current = {each.folder for each in chats} == {name}
            add_choice(menu, name or "No folder", move, is_current=is_current)
        menu.addSeparator()
        add(menu, "&New folder…", lambda: self._add_folder(chats))

    def _pop_up(self, point: QPoint) -> None:
        menu, row, chats = (
            context_menu(self._window),
            self._list.row_at(point),
            self._list.selected(),
        )
        if self._list.place == "trash":
            if chats:
                add(menu, "&Restore", lambda: self._chats.trash.restore(chats))
                add(menu, "Erase for &good…", self._list.delete_selected)
            add(menu, "&Empty the trash…", self._window.sidebar.place_bar.ask_to_empty)
        elif row and row.kind == "folder":
            add(menu, "&New chat in this folder", lambda: self._start_in(row.key))
            add(menu, "&Rename", lambda: self._list.edit_folder(row.key))
            add(menu, "&Delete the folder", lambda: self._filing.delete_folder(row.key))
        elif chats:
            self._fill_for_chats(menu, chats)
        else:
            add(menu, "&New folder", lambda: self._add_folder([]))
        menu.popup(self._list.viewport().mapToGlobal(point))

    def _fill_for_chats(self, menu: QMenu, chats: list[Listing]) -> None:
        several = f" {count(len(chats), 'chat')}" if len(chats) > 1 else ""
        if not several:
            add(menu, "&Rename", lambda: self._list.edit_title(chats[0]))
        pin = "Un&pin" if all(each.pinned for each in chats) else "&Pin"
        archive = "Un&archive" if all(each.archived for each in chats) else "&Archive"
        add(menu, pin + several, lambda: self._pin(chats))
        add(menu, archive + several, lambda: self._archive(chats))
        self._add_common(menu, lambda: chats)
        add(menu, f"&Delete{several}", lambda: self._delete(chats))

    def _chosen(self) -> list[Listing]:
        listed = self._list
        if listed.hasFocus() or (listed.isVisible() and listed.has_several_selected):
            return [each for each in listed.selected() if not each.deleted]
        return list(filter(None, [self._chats.current_listing()]))

    def _on(self, which: Callable[[], list[Listing]], action: Action) -> Callable[[], object]:
        return lambda: action(chats) if (chats := which()) else self._explain_no_chat()

    def _explain_no_chat(self) -> None:
        text = _NONE_SELECTED if self._chats.current_listing() else _IS_EMPTY
        self._window.state.alerts.show(Alert(text, is_error=False))

    def _focus_list(self) -> None:
        self._window.show_sidebar()
        self._list.take_focus()

    def _show(self, place: Place) -> None:
        self._window.show_sidebar()
        self._window.sidebar.show_place(place)

    def _add_folder(self, chats: list[Listing]) -> None:
        self._window.show_sidebar()
        self._window.sidebar.add_folder(chats)

    def _start_in(self, folder: str) -> None:
        self._filing.set_expanded(folder, True)
        self._chats.start_new(folder)

    def _rename_focused(self) -> None:
        row = self._list.focused if self._list.hasFocus() else None
        if row and row.kind == "folder":
            self._list.edit_folder(row.key)
        elif (chat := row.chat if row else self._chats.current_listing()) and not chat.deleted:
            self._window.show_sidebar()
            self._list.edit_title(chat)
        else:
            self._explain_no_chat()

    def _pin(self, chats: list[Listing]) -> None:
        self._filing.pin(chats, not all(each.pinned for each in chats))

    def _archive(self, chats: list[Listing]) -> None:
        self._filing.archive(chats, not all(each.archived for each in chats))

    def _duplicate(self, chats: list[Listing]) -> None:
        copies = self._filing.duplicate(chats)
        self._list.refresh()
        if len(copies) == 1:
            self._chats.open(copies[0])
        elif copies:
            self._list.focus_on("chat", copies[0])
            self._list.select(set(copies))

    def _delete(self, chats: list[Listing]) -> None:
        self._chats.delete(*ids_of(chats))

    def _step(self, distance: int) -> None:
        ids = [row.key for row in self._list.rows if row.chat]
        current = self._chats.current.record.id
        wanted = ids.index(current) + distance if current in ids else 0
        if 0 <= wanted < len(ids):
            self._chats.open(ids[wanted])

    def _export(self, kind: str, chats: list[Listing]) -> None:
        is_one = len(chats) == 1
        if is_one or kind == "json":
            name = file_name(chats[0].title if is_one else "Fireside chats", kind)
            pattern = f"{_EXPORTS[kind]} (*{SUFFIXES[kind]})"
            target = ask_where_to_save(self._window, "Export", name, pattern)
        else:
            target = ask_for_folder_to_save_in(self._window, "Export to a folder")
        if target:
            self._window.state.repository.export(ids_of(chats), kind, target)
