"""The composer's choice of the collections that the chat searches."""

import functools

from PySide6.QtWidgets import QMenu

from fireside.values.wording import count
from fireside_gui.documents.dialog import ask_for_folder
from fireside_gui.documents.names import listed, shortened
from fireside_gui.state.collections import CollectionsState
from fireside_gui.widgets.basic import Button, tooltip
from fireside_gui.widgets.picker import add_choice, pop_up_above

_LONGEST_NAME = 18


class CollectionsButton(Button):
    """Names the open chat's collections, and opens a menu in which to tick them."""

    def __init__(self, collections: CollectionsState) -> None:
        super().__init__("", self.pop_up, "toggle")
        self._collections = collections
        self._shown: tuple[str, ...] | None = None
        self.choices = QMenu(self)
        collections.status_changed.connect(self._refresh)
        self._refresh()

    def pop_up(self) -> None:
        collections, menu = self._collections, self.choices
        menu.clear()
        for name in dict.fromkeys((*collections.all, *collections.chosen)):
            is_used, known = name in collections.chosen, collections.all.get(name)
            if known is None:
                title = f"{name} (no longer exists)"
            else:
                title = f"{name} (being indexed)" if known.is_being_indexed else name
            toggle = functools.partial(collections.choose, name, not is_used)
            add_choice(menu, title, toggle, is_current=is_used)
        menu.addSeparator()
        add_choice(menu, "Add a folder…", self.add_folder)
        add_choice(menu, "Manage documents…", collections.dialog_requested.emit)
        pop_up_above(self, menu)

    def add_folder(self) -> None:
        if folder := ask_for_folder(self.window()):
            self._collections.add_to_chat(folder)

    def _refresh(self) -> None:
        if (names := self._collections.chosen) == self._shown:
            return
        self._shown = names
        if len(names) == 1:
            self.relabel(shortened(names[0], _LONGEST_NAME), "folder")
        else:
            self.relabel(count(len(names), "collection") if names else "", "folder")
        about = f"Each message searches {listed(names)}" if names else "Search a folder"
        self.setAccessibleName("Collections")
        self.setAccessibleDescription(about)
        self.setToolTip(tooltip(about))
        self.setProperty("on", bool(names))
        self.style().polish(self)
