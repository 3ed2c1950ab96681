"""The user's choices for the next reply, and presets of them."""

import dataclasses
import functools
import tomllib

from PySide6.QtCore import QObject, Signal

from fireside.chats.records import ChatRecord
from fireside.files.bundled import read_bundled
from fireside.files.record import Json
from fireside.values.errors import InputError
from fireside.values.options import valid_among
from fireside.values.overflow import Overflow
from fireside.values.reasoning import BUDGET, EFFORT, EFFORTS, MAX_BUDGET, ReasoningChoice
from fireside.values.sampling import Sampling
from fireside_gui.state.alerts import Alerts
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.models import Models
from fireside_gui.state.settings import Settings, with_option

_IN_A_PRESET = ("sampling", "system", "stop")


class ReplyOptions(QObject):
    """The sampling and overflow options, system prompt and reverse prompts, and their presets."""

    changed = Signal()

    def __init__(self, parent: QObject, settings: Settings, alerts: Alerts, models: Models) -> None:
        super().__init__(parent)
        self._settings = settings
        self._alerts = alerts
        self._models = models
        self.system = self.default_system
        """The system prompt of the open chat."""
        settings.changed.connect(self._on_setting)
        models.loaded.connect(self.changed)

    @property
    def default_system(self) -> str:
        """The system prompt that was last written, which a new chat starts with."""
        return self._settings.get("system", "")

    def set_system(self, text: str) -> None:
        if text != self.system:
            self._settings.set("system", text)
            self.adopt_system(text)

    def open(self, chat: ChatRecord, repository: ChatRepository) -> None:
        self._open, self.system = (chat, repository), chat.system
        self.changed.emit()

    def adopt_system(self, text: str) -> None:
        chat, repository = self._open
        self.system = chat.system = text
        repository.save(lambda writer: writer.set_system(chat.id, text))
        self.changed.emit()

    @property
    def reasoning(self) -> ReasoningChoice:
        effort = self._settings.get(EFFORT.name, "")
        budget = self._settings.get(BUDGET.name, -1)
        return ReasoningChoice(
            self._settings.get("reasoning", True),
            effort if effort in EFFORTS else None,
            min(int(budget), MAX_BUDGET) if budget >= 0 else None,
        )

    def set_reasoning(self, choice: ReasoningChoice) -> None:
        self._settings.set("reasoning", choice.is_on)
        self._settings.set(EFFORT.name, choice.effort)
        self._settings.set(BUDGET.name, choice.budget)

    @property
    def stop(self) -> list[str]:
        return self._settings.strings("stop")

    def set_stop(self, texts: list[str]) -> None:
        self._settings.set("stop", texts)

    @property
    def sampling(self) -> Sampling:
        """What the model's file recommends, with the user's changes."""
        base = self._models.info.sampling if self._models.info else Sampling()
        return dataclasses.replace(base, **valid_among(Sampling, self._stored("sampling")))

    def set_sampling(self, name: str, value: object) -> None:
        self._settings.set("sampling", with_option(self._stored("sampling"), Sampling, name, value))

    @property
    def overflow(self) -> Overflow:
        return Overflow(**valid_among(Overflow, self._stored("overflow")))

    def set_overflow(self, name: str, value: object) -> None:
        self._settings.set("overflow", with_option(self._stored("overflow"), Overflow, name, value))

    def presets(self) -> dict[str, Json]:
        limit = {name: n for name, n in self._stored("sampling").items() if name == "max_tokens"}
        built_in = {name: {"sampling": each | limit} for name, each in _built_in_presets().items()}
        return built_in | self.own_presets()

    def own_presets(self) -> dict[str, Json]:
        return {name: each for name, each in self._stored("presets").items() if type(each) is dict}

    def current_preset(self) -> str:
        """Return the name of the preset that the settings match, or nothing."""
        now = self._as_preset()
        matching = (name for name, each in reversed(self.presets().items()) if now | each == now)
        return next(matching, "")

    def use_preset(self, name: str) -> None:
        was_saved, before = self.current_preset() in self.own_presets(), self._as_preset()
        self._apply(self.presets()[name])
        loses_text = any(
            before[key] not in ("", [], self._as_preset()[key]) for key in ("system", "stop")
        )
        if loses_text and not was_saved:
            text = f"“{name}” replaced your system prompt and reverse prompts."
            self._alerts.offer_undo(text, lambda: self._apply(before))

    def save_preset(self, name: str) -> None:
        if not name or name in _built_in_presets():
            raise InputError("Give the preset a name of its own.")
        self._settings.set("presets", self.own_presets() | {name: self._as_preset()})

    def delete_preset(self, name: str) -> None:
        before = self.own_presets()
        self._settings.set("presets", {key: each for key, each in before.items() if key != name})
        self._alerts.offer_undo(
            f"Deleted the preset “{name}”.",
            lambda: self._settings.set("presets", before | self.own_presets()),
        )

    def _apply(self, preset: Json) -> None:
        for key in preset.keys() & _IN_A_PRESET:
            self._settings.set(key, preset[key])
        if "system" in preset:
            self.adopt_system(self.default_system)

    def _as_preset(self) -> Json:
        return {"sampling": self._stored("sampling"), "system": self.system, "stop": self.stop}

    def _stored(self, key: str) -> Json:
        return self._settings.get(key, Json())

    def _on_setting(self, key: str) -> None:
        if key in (
            "sampling",
            "stop",
            "overflow",
            "presets",
            "reasoning",
            EFFORT.name,
            BUDGET.name,
        ):
            self.changed.emit()


@functools.cache
def _built_in_presets() -> dict[str, Json]:
    data = read_bundled("presets.toml")
    return tomllib.loads(data)
