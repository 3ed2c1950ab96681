"""The composer's choice between free text and a format."""

import functools

from PySide6.QtWidgets import QMenu

from fireside.formats.saved import NamedFormat
from fireside.remote.formats import can_follow, formats_followed
from fireside_gui.state.formats import Formats
from fireside_gui.state.models import Models
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.picker import add_choice, pop_up_above

_LONGEST_NAME = 24


class FormatButton(Button):
    """Names the format that constrains the next reply, and opens a menu of the others."""

    def __init__(self, formats: Formats, models: Models) -> None:
        super().__init__("", self.pop_up, "toggle")
        self._formats, self._models = formats, models
        self.choices = QMenu(self)
        formats.changed.connect(self._refresh)
        self._refresh()

    def pop_up(self) -> None:
        formats, menu = self._formats, self.choices
        menu.clear()
        dialect = remote.service.dialect if (remote := self._models.remote) else None
        own, offered = formats.own(), formats.offered()
        groups: list[list[NamedFormat | None]] = [[None], [*own], [*offered[len(own) :]]]
        for group in groups:
            for named in group:
                choose = functools.partial(formats.choose, named)
                name = named.name if named else "Free text"
                choice = add_choice(menu, name, choose, is_current=named == formats.chosen)
                if dialect and named:
                    choice.setEnabled(can_follow(dialect, named.format, named.triggers))
            menu.addSeparator()
        if formats.chosen and formats.chosen not in offered:
            add_choice(
                menu, f"{formats.chosen.name} (this chat’s copy)", self._refresh, is_current=True
            )
        if dialect:
            menu.addAction(formats_followed(dialect)).setEnabled(False)
        if chosen := formats.chosen:
            add_choice(
                menu, f"Edit “{chosen.name}”…", lambda: formats.editor_requested.emit(chosen)
            )
        add_choice(menu, "New format…", lambda: formats.editor_requested.emit(None))
        pop_up_above(self, menu)

    def _refresh(self) -> None:
        name = self._formats.chosen.name if self._formats.chosen else "free text"
        cut = "…" if len(name) > _LONGEST_NAME else ""
        self.relabel(f"Format: {name[:_LONGEST_NAME]}{cut}")
        self.setProperty("on", self._formats.chosen is not None)
        self.style().polish(self)
