"""The open chat's choices for its next reply, as the controls read and change them."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from fireside.chats.chat_setup import ChatSetup
from fireside.values.overflow import Overflow
from fireside.values.reasoning import ReasoningChoice
from fireside.values.sampling import Sampling
from fireside_gui.state.models import Models
from fireside_gui.state.settings import with_option
from fireside_gui.state.setups import Setups


class ReplyOptions(QObject):
    """The system prompt, reverse prompts, reasoning, and the sampling and overflow options."""

    changed = Signal()

    def __init__(self, parent: QObject, setups: Setups, models: Models) -> None:
        super().__init__(parent)
        self._setups, self._models = setups, models
        setups.changed.connect(self.changed)
        models.loaded.connect(self.changed)

    @property
    def system(self) -> str:
        return self._setups.current.system

    def set_system(self, text: str) -> None:
        self._setups.change(system=text)

    @property
    def reasoning(self) -> ReasoningChoice:
        return reasoning_of(self._setups.current)

    def set_reasoning(self, choice: ReasoningChoice) -> None:
        self._setups.change(reasoning=choice)

    @property
    def stop(self) -> list[str]:
        return list(self._setups.current.stop)

    def set_stop(self, texts: list[str]) -> None:
        self._setups.change(stop=tuple(texts))

    @property
    def sampling(self) -> Sampling:
        """What the model's file recommends, with the chat's changes."""
        return self._setups.current.sampling_over(self._models.recommended_sampling)

    def set_sampling(self, name: str, value: object) -> None:
        changed = with_option({**self._setups.current.sampling}, Sampling, name, value)
        self._setups.change(sampling=changed)

    @property
    def overflow(self) -> Overflow:
        return Overflow(**self._setups.current.overflow)

    def set_overflow(self, name: str, value: object) -> None:
        changed = with_option({**self._setups.current.overflow}, Overflow, name, value)
        self._setups.change(overflow=changed)


def reasoning_of(setup: ChatSetup) -> ReasoningChoice:
    """Return a set-up's reasoning. In the window it is on unless it has been turned off."""
    return replace(setup.reasoning, is_on=setup.reasoning.is_on is not False)
