"""The Preferences dialog, for settings that belong to no chat or model."""

from dataclasses import dataclass

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from fireside.files.cache_folder import DEFAULT_CAP, CacheFolder
from fireside.values.domains import Number
from fireside.values.errors import StorageError
from fireside.values.options import Options, option
from fireside.values.wording import size
from fireside_gui.settings.option_control import OptionGroup
from fireside_gui.settings.sharing_section import SharingSection
from fireside_gui.state.settings import Settings
from fireside_gui.state.sharing import Sharing
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row, scrolling
from fireside_gui.widgets.tab_order import Dialog

_GB = 1_000_000_000
_ABOUT_READING = "The reply then begins as soon as you press Enter. On battery, it rests."
_ABOUT_TITLES = "It does so when it has nothing else to do, and never replaces a title of yours."
_ABOUT = "What a model has read is kept on disk, so that a long chat reopens at once."


@dataclass(frozen=True)
class _CacheOptions(Options):
    cap: float = option(
        DEFAULT_CAP / _GB,
        Number(0, 10_000),
        "Largest size, in GB",
        "Above it, what was used longest ago is deleted. 0 keeps nothing.",
    )


class Preferences(Dialog):
    """The controls for titles, read-ahead, the prompt cache and the server."""

    def __init__(self, parent: QWidget, settings: Settings, sharing: Sharing) -> None:
        super().__init__(parent)
        self._cache = CacheFolder()
        self.usage = Label()
        self.cap = OptionGroup(_CacheOptions, ["cap"], self._set_cap)
        self.model_titles = _switch(
            "Let the model write the chats’ titles", settings, "model_titles"
        )
        self.read_ahead = _switch("Let the model read while you type", settings, "read_ahead")
        self.sharing = SharingSection(sharing)
        content = column(
            Label("Titles", "heading"),
            self.model_titles,
            Label(_ABOUT_TITLES, "hint", wrap=True),
            10,
            Label("Faster replies (read-ahead)", "heading"),
            self.read_ahead,
            Label(_ABOUT_READING, "hint", wrap=True),
            10,
            Label("Faster reopening (prompt cache)", "heading"),
            Label(_ABOUT, "hint", wrap=True),
            row(self.usage, STRETCH, Button("Clear", self._clear)),
            self.cap,
            10,
            Label("Other programs (server)", "heading"),
            self.sharing,
            STRETCH,
            spacing=10,
            margins=(20, 18, 20, 0),
        )
        close = row(STRETCH, Button("Close", self.reject), margins=(20, 0, 20, 16))
        self.setLayout(column(scrolling(content), close))
        self.setWindowTitle("Preferences – Fireside")
        self.resize_within_screen(500, 660)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _set_cap(self, _name: str, gigabytes: object) -> None:
        try:
            self._cache.set_cap(
                round(gigabytes * _GB) if isinstance(gigabytes, float) else DEFAULT_CAP
            )
        except StorageError as error:
            self.cap.controls["cap"].problem.say(str(error))
        self._refresh()

    def _clear(self) -> None:
        self._cache.clear()
        self._refresh()

    def _refresh(self) -> None:
        cap = self._cache.cap()
        self.usage.setText(f"{size(self._cache.size())} of {size(cap)} in use")
        self.cap.show_values(_CacheOptions(min(cap / _GB, 10_000)))


def _switch(text: str, settings: Settings, key: str) -> QCheckBox:
    """Return a checkbox for a setting that is on at first."""
    box = QCheckBox(text)
    box.setChecked(settings.get(key, True))
    box.toggled.connect(lambda is_on: settings.set(key, is_on))
    return box
