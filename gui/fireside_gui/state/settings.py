"""What the window remembers between runs."""

from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.values.errors import StorageError
from fireside.values.options import Options, declared
from fireside_gui.state.alerts import Alert, Alerts

_FORMAT_VERSION = 1
_SAVE_DELAY_MS = 300
T = TypeVar("T")


class Settings(QObject):
    """The values in `settings.json`, saved shortly after each change.

    A value of the wrong type, as after an edit by hand, reads as its default.
    """

    changed = Signal(str)

    def __init__(self, parent: QObject, alerts: Alerts) -> None:
        super().__init__(parent)
        self._alerts = alerts
        self._record = Record(data_folder() / "settings.json", _FORMAT_VERSION)
        self._values: Json = {}
        self._unsaved: Json = {}
        self._timer = QTimer(self, singleShot=True, interval=_SAVE_DELAY_MS)
        self._timer.timeout.connect(self.save)
        try:
            self._values = self._record.read()
        except StorageError as error:
            alerts.show(Alert(str(error)))

    def get(self, key: str, default: T) -> T:
        return _like(self._values.get(key), default)

    def strings(self, key: str) -> list[str]:
        return [each for each in self.get(key, list[object]()) if isinstance(each, str)]

    def set(self, key: str, value: object) -> None:
        if self._values.get(key) != value:
            self._values[key] = self._unsaved[key] = value
            self._timer.start()
            self.changed.emit(key)

    def of_model(self, model: Path, key: str, default: T) -> T:
        return _like(self._model_entry(model).get(key), default)

    def set_for_model(self, model: Path, key: str, value: object) -> None:
        entry = self._model_entry(model) | {key: value}
        self.set("models", self.get("models", Json()) | {str(model): entry})

    def save(self) -> None:
        self._timer.stop()
        if not self._unsaved:
            return
        try:
            self._record.update(lambda data: data.update(self._unsaved))
            self._unsaved.clear()
        except StorageError as error:
            self._alerts.show(Alert(f"Your settings were not saved. {error}"))

    def _model_entry(self, model: Path) -> Json:
        return _like(self.get("models", Json()).get(str(model)), Json())


def _like(value: object, default: T) -> T:
    return value if isinstance(value, type(default)) else default


def with_option(stored: Json, group: type[Options], name: str, value: object) -> Json:
    """Return stored options with one changed. `None` returns it to its default."""
    others = {key: each for key, each in stored.items() if key != name}
    return others if value is None else others | {name: declared(group)[name].storable(value)}
