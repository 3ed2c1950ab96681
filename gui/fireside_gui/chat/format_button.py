"""The composer's choice between free text and a format."""

import functools

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

from fireside.formats.saved import NamedFormat
from fireside_gui.state.formats import Formats
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.picker import add_choice

_LONGEST_NAME = 24


class FormatButton(Button):
    def __init__(self, formats: Formats) -> None:
        super().__init__("", self.pop_up, "toggle")
        self._formats = formats
        self.choices = QMenu(self)
        formats.changed.connect(self._refresh)
        self._refresh()

    def pop_up(self) -> None:
        formats, menu = self._formats, self.choices
        menu.clear()
        own, offered = formats.own(), formats.offered()
        groups: list[list[NamedFormat | None]] = [[None], [*own], [*offered[len(own) :]]]
        for group in groups:
            for named in group:
                choose = functools.partial(formats.choose, named)
                name = named.name if named else "Free text"
                add_choice(menu, name, choose, is_current=named == formats.chosen)
            menu.addSeparator()
        if chosen := formats.chosen:
            add_choice(
                menu, f"Edit “{chosen.name}”…", lambda: formats.editor_requested.emit(chosen)
            )
        add_choice(menu, "New format…", lambda: formats.editor_requested.emit(None))
        menu.popup(self.mapToGlobal(QPoint(0, -menu.sizeHint().height() - 4)))

    def _refresh(self) -> None:
        name = self._formats.chosen.name if self._formats.chosen else "free text"
        cut = "…" if len(name) > _LONGEST_NAME else ""
        self.relabel(f"Format: {name[:_LONGEST_NAME]}{cut}")
        self.setProperty("on", self._formats.chosen is not None)
        self.style().polish(self)
