"""The shared services that a `Chat` uses, and the signals by which it updates the views."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Signal

from fireside.chats.records import ChatRecord
from fireside.files.cache_folder import CacheFolder
from fireside.formats.saved import NamedFormat
from fireside.values.cancel import Cancel
from fireside.values.messages import Message, amended, check_size
from fireside.values.options import Options, declared
from fireside.values.parts import Text
from fireside.values.reasoning import BUDGET, EFFORT, ReasoningChoice
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.template import reverse_prompts
from fireside.values.work import DeleteCache, Ticket
from fireside_gui.state.alerts import Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.formats import Formats
from fireside_gui.state.models import Models
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.templates import Templates


class ChatSignals(QObject):
    """A chat's signals. Views connect to one instance; background chats get an unconnected one."""

    opened = Signal()
    changed = Signal()
    status_changed = Signal()
    draft_changed = Signal()
    use_changed = Signal(int, int)
    replied = Signal(str)


@dataclass(frozen=True)
class Services:
    """The application-wide state that every chat uses, and the requests built from it."""

    backend: Backend
    alerts: Alerts
    repository: ChatRepository
    models: Models
    templates: Templates
    options: ReplyOptions
    formats: Formats

    def new_chat(self) -> ChatRecord:
        """Return the record of a blank chat, with the set-up that new chats get."""
        return ChatRecord(system=self.options.default_system)

    def open_chat(self, chat: ChatRecord) -> None:
        """Have the alerts and the settings show this chat's own."""
        self.alerts.open_chat(chat.id)
        self.options.open(chat, self.repository)

    def format_for(self, _chat: ChatRecord) -> NamedFormat | None:
        """Return the format of a chat's next reply."""
        return self.formats.chosen

    def request(
        self, chat: ChatRecord, messages: list[Message], named: NamedFormat | None
    ) -> TurnRequest:
        """Return the request for a reply, with the present settings and the format `named`."""
        if named and named.tells:
            messages = _with_instruction(messages, named.format.instruction)
        if messages:
            check_size(messages[-1])
        reasoning = self._applied(self.options.reasoning)
        return TurnRequest(
            messages=tuple(messages),
            template=self.templates.current,
            system=chat.system,
            stop=tuple(self.options.stop),
            sampling=self.options.sampling,
            overflow=self.options.overflow,
            reasoning=reasoning.is_on,
            reasoning_effort=reasoning.effort,
            reasoning_budget=reasoning.budget,
            constraint=named.format if named else None,
            triggers=reverse_prompts(named.triggers) if named else (),
            chat=chat.id,
        )

    def ask(self, request: TurnRequest, listener: Listener) -> Ticket:
        """Send a request to the remote model if one is in use, or else to the engine."""

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.remote.client import RemoteTurn

            assert remote
            RemoteTurn(remote, request, cancel, send).run()

        if remote := self.models.remote:
            return self.backend.spawn(job, listener)
        return self.backend.submit(request, listener)

    def forget_state(self, chat: str) -> None:
        """Delete what the KV cache and the prompt cache hold of a chat."""
        CacheFolder().forget_chat(chat)  # At once: the worker may be busy until the app has closed.
        self.backend.submit(DeleteCache(chat), id)

    def setup(self, request: TurnRequest, named: NamedFormat | None) -> dict[str, Any]:
        """Return all that a reply was made with, for keeping beside it."""
        info, remote = self.models.info, self.models.remote
        sampling = _stored(request.sampling or Sampling())
        limits = {EFFORT.name: request.reasoning_effort, BUDGET.name: request.reasoning_budget}
        setup: dict[str, Any] = {
            "model": self.models.name,
            "system": request.system,
            "stop": list(request.stop),
            "reasoning": request.reasoning,
            **{name: value for name, value in limits.items() if value is not None},
            **({"format": named.as_json()} if named else {}),
        }
        if remote:
            sent = {name: sampling[name] for name in remote.service.dialect.options}
            return setup | {"remote": remote.service.address, "sampling": sent}
        assert info
        template = request.template or info.template
        return setup | {
            "model_path": str(info.path),
            "template": dataclasses.asdict(template) | {"stop": list(template.stop)},
            "sampling": sampling,
            "overflow": _stored(request.overflow),
            "engine": _stored(self.models.engine_in_use),
        }

    def _applied(self, choice: ReasoningChoice) -> ReasoningChoice:
        """Until the template has been tried, it gets the whole choice and takes what it can."""
        support = self.templates.reasoning
        return support.applied(choice) if support else choice


def _with_instruction(messages: list[Message], instruction: str) -> list[Message]:
    """Add a format's instruction to the user's last message.

    It goes after the documents, so that they stay in the KV cache when the next turn omits it.
    """
    for at in reversed(range(len(messages))):
        if (last := messages[at]).role == "user":
            told = amended(last, parts=(*last.parts, Text(instruction)))
            return [*messages[:at], told, *messages[at + 1 :]]
    return messages


def _stored(options: Options) -> dict[str, Any]:
    return {
        name: each.storable(getattr(options, name))
        for name, each in declared(type(options)).items()
    }
