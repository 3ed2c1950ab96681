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
from fireside.values.template import Template
from fireside.values.tools import Tool
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Listener
from fireside_gui.state.chats import Chats
from fireside_gui.state.services import Services

_OTHER = Tool("another.tool")  # No offered name has a dot.
_SHOWN_AT_ONCE = 25


class ToolCosts(QObject):
    """Counts while the user is looking. Without a loaded model's tokenizer, it estimates."""

    changed = Signal()

    def __init__(self, parent: QObject, services: Services, chats: Chats) -> None:
        super().__init__(parent)
        self._services, self._chats = services, chats
        self._backend, self._models = services.backend, services.models
        self._counted: dict[Tool, int] = {}
        self._template: Template | None = None
        self._in_prompt: int | None = None
        self._ticket: Ticket | None = None
        self._is_watched = False
        services.tools.changed.connect(self._measure)
        services.models.changed.connect(self._start_over)

    def of(self, tool: Tool) -> int:
        return self._counted.get(tool) or estimated_tokens(
            json.dumps(tool.as_json(), ensure_ascii=False)
        )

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
            try:
                send(self._length(probe, probe.tools, cancel) - self._length(probe, (), cancel))
            except FiresideError:  # As when the tools alone are more than the context holds.
                send(None)
            bare = replace(probe, system="")
            before = self._length(bare, (_OTHER,), cancel)
            for at in range(0, len(uncounted), _SHOWN_AT_ONCE):
                send(self._count(bare, uncounted[at : at + _SHOWN_AT_ONCE], before, cancel))

        self._backend.abandon(self._ticket)
        if not (self._is_watched and self._models.is_ready) or self._models.remote:
            return
        try:
            probe = self._services.request(self._chats.current.record, [Message("user", "?")], None)
        except FiresideError:  # The composer shows what is wrong with the chat's request.
            self._on_answer(None)
            return
        if probe.template != self._template:
            self._counted, self._template = {}, probe.template
        offered = self._services.tools.offered.values()
        uncounted = [each.tool for each in offered if each.tool not in self._counted]
        self._ticket = self._backend.spawn(job, self._on_answer)

    def _count(
        self, probe: TurnRequest, tools: list[Tool], before: int, cancel: Cancel
    ) -> dict[Tool, int]:
        """Measure each beside another, so that the instructions for calling are not counted."""
        counted = {}
        for each in tools:
            with suppress(FiresideError):  # One that does not fit keeps its estimate.
                counted[each] = self._length(probe, (_OTHER, each), cancel) - before
            raise_if_set(cancel)
        return counted

    def _length(self, probe: TurnRequest, tools: tuple[Tool, ...], cancel: Cancel) -> int:
        request = replace(probe, tools=tools)
        return len(self._backend.worker.measure(lambda model: model.view(request, cancel)).tokens)

    def _on_answer(self, answer: dict[Tool, int] | int | Done | None) -> None:
        if isinstance(answer, dict):
            self._counted |= answer
        elif not isinstance(answer, Done):
            self._in_prompt = answer
        self.changed.emit()
