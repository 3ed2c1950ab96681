"""How many tokens the tools' definitions take."""

import json
from contextlib import suppress
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from fireside.documents.replying_model import estimated_tokens
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import FiresideError
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.tools import Tool
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Listener
from fireside_gui.state.chats import Chats
from fireside_gui.state.services import Services


class ToolCosts(QObject):
    """Counts while the user is looking. Without a loaded model's tokenizer, it estimates."""

    changed = Signal()

    def __init__(self, parent: QObject, services: Services, chats: Chats) -> None:
        super().__init__(parent)
        self._services, self._chats = services, chats
        self._backend, self._models = services.backend, services.models
        self._counted: dict[Tool, int] = {}
        self._in_prompt: int | None = None
        self._ticket: Ticket | None = None
        self._is_watched = False
        services.tools.changed.connect(self._measure)
        services.models.changed.connect(self._start_over)

    def of(self, tool: Tool) -> int:
        return self._counted.get(tool) or estimated_tokens(_definition(tool))

    def is_estimate(self, tool: Tool) -> bool:
        return tool not in self._counted

    @property
    def total(self) -> int:
        """What the open chat's tools add to its prompt, with the instructions for calling them."""
        if self._in_prompt is not None:
            return self._in_prompt
        tools = self._services.tools
        return sum(map(self.of, tools.toolbox_for(tools.chosen).definitions))

    @property
    def is_total_an_estimate(self) -> bool:
        return self._in_prompt is None

    @property
    def context(self) -> int:
        """The size of the model's context, or 0 with no model."""
        model = self._models.remote or self._models.live_info
        return model.context if model else 0

    def set_watched(self, is_watched: bool) -> None:
        self._is_watched, self._in_prompt = is_watched, None
        self._measure()

    def _start_over(self) -> None:
        self._counted, self._in_prompt = {}, None
        self._measure()
        self.changed.emit()

    def _measure(self) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            send({each: self._count(each, cancel) for each in uncounted})
            send(self._length(probe, cancel) - self._length(replace(probe, tools=()), cancel))

        self._backend.abandon(self._ticket)
        if not (self._is_watched and self._models.is_ready) or self._models.remote:
            return
        uncounted = {it.tool for it in self._services.tools.offered.values()} - self._counted.keys()
        self._in_prompt, known = None, self._in_prompt
        with suppress(FiresideError):  # The composer shows what is wrong with the chat's request.
            probe = self._services.request(self._chats.current.record, [Message("user", "?")], None)
            self._in_prompt = known  # It stands for a moment, so that the figure does not flicker.
            self._ticket = self._backend.spawn(job, self._on_answer)

    def _count(self, tool: Tool, cancel: Cancel) -> int:
        """One at a time, so that a reply's prompt never waits for them all."""
        raise_if_set(cancel)
        return self._backend.worker.measure(lambda model: model.count(_definition(tool), cancel))

    def _length(self, request: TurnRequest, cancel: Cancel) -> int:
        return len(self._backend.worker.measure(lambda model: model.view(request, cancel)).tokens)

    def _on_answer(self, answer: dict[Tool, int] | int | Done) -> None:
        if isinstance(answer, dict):
            self._counted |= answer
        elif isinstance(answer, int):
            self._in_prompt = answer
        elif answer.error:  # As when the tools alone are more than the context holds.
            self._in_prompt = None
        self.changed.emit()


def _definition(tool: Tool) -> str:
    return json.dumps(tool.as_json(), ensure_ascii=False)
