"""The user's choices for the next reply."""

from fireside.files.record import Json
from fireside.values.sampling import Sampling
from fireside_gui.state.settings import Settings, valid_options


class ReplyOptions:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @property
    def system(self) -> str:
        return self._settings.get("system", "")

    def set_system(self, text: str) -> None:
        self._settings.set("system", text)

    @property
    def stop(self) -> list[str]:
        return self._settings.strings("stop")

    def set_stop(self, texts: list[str]) -> None:
        self._settings.set("stop", texts)

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self._overrides())

    def set_sampling(self, name: str, value: object) -> None:
        self._settings.set("sampling", self._overrides() | {name: value})

    def _overrides(self) -> Json:
        return valid_options(Sampling, self._settings.get("sampling", Json()))
