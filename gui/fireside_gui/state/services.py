"""The shared services that a `Chat` uses, and the signals by which it updates the views."""

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.records import ChatRecord
from fireside.chats.reply_setup import local_reply_setup, remote_reply_setup
from fireside.documents.replying_model import EngineModel, ReplyingModel, ServerModel
from fireside.files.cache_folder import CacheFolder
from fireside.formats.saved import NamedFormat
from fireside.remote.service import RemoteModel
from fireside.tools.toolbox import Toolbox
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError
from fireside.values.messages import Message, check_size
from fireside.values.parts import Image
from fireside.values.request import TurnRequest
from fireside.values.work import DeleteCache, DeleteTiles, Ticket
from fireside_gui.state.alerts import Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.collections import CollectionsState
from fireside_gui.state.formats import Formats
from fireside_gui.state.models import Models
from fireside_gui.state.presets import Presets
from fireside_gui.state.reply_options import ReplyOptions, reasoning_of
from fireside_gui.state.second_model import SecondModel
from fireside_gui.state.setups import Setups
from fireside_gui.state.templates import Templates
from fireside_gui.state.tools import Tools

if TYPE_CHECKING:
    from fireside.documents.retrieval import Retriever


class ChatSignals(QObject):
    """A chat's signals. Views connect to one instance; background chats get an unconnected one."""

    opened = Signal()
    changed = Signal()
    status_changed = Signal()
    draft_changed = Signal()
    use_changed = Signal(int, int)
    replied = Signal(str)
    versions_changed = Signal()
    """Something has changed within the comparison."""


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
    setups: Setups
    presets: Presets
    collections: CollectionsState
    tools: Tools
    second_model: SecondModel

    def new_chat(self) -> ChatRecord:
        """Return the record of a blank chat, with the set-up that new chats get."""
        return self.setups.new_chat(self.presets.stored.for_new_chat())

    def open_chat(self, chat: ChatRecord) -> None:
        """Have the alerts and the settings show this chat's own."""
        self.alerts.open_chat(chat.id)
        self.setups.open(chat)

    def format_for(self, chat: ChatRecord) -> NamedFormat | None:
        """Return the format of a chat's next reply."""
        return self.setups.of(chat).format

    def toolbox(self, chat: ChatRecord) -> Toolbox:
        """Return the tools that a chat offers its model now."""
        setup = self.setups.of(chat)
        return self.tools.toolbox_for(setup.tools, setup.collections)

    def begin_reply(self, chat: ChatRecord) -> None:
        """Make the model in use the chat's own, or raise if the chat waited for another."""
        self.setups.begin_reply(chat, self.templates.for_model_in_use(self.setups.of(chat)))
        self.tools.prepare(self.setups.of(chat).tools)

    def request(
        self, chat: ChatRecord, messages: list[Message], named: NamedFormat | None
    ) -> TurnRequest:
        """Return the request for a reply, with the chat's set-up and the format `named`."""
        setup = self._setup_in_use(chat, named)
        tools = self.toolbox(chat).definitions
        request = setup.request(messages, self.models.recommended_sampling, chat.id, tools)
        if messages:
            check_size(request.messages[-1])
        return request

    def replying_model(self, chat: ChatRecord) -> ReplyingModel:
        """Return the model in use, with a chat's set-up, for a job on that chat's documents."""
        setup = self._setup_in_use(chat, self.format_for(chat))
        setup = replace(setup, collections=self.collections.existing(setup.collections))
        if remote := self.models.remote:
            return ServerModel(remote, setup)
        if not (info := self.models.info):
            raise ModelError("No model is loaded.")
        return EngineModel(
            self.backend.worker, info, setup, chat.id, self.toolbox(chat).definitions
        )

    @functools.cached_property
    def retriever(self) -> "Retriever":
        """Use it in a job, since the first use takes a moment."""
        from fireside.documents.retrieval import Retriever

        return Retriever(self.collections.search)

    def ask(self, request: TurnRequest, listener: Listener) -> Ticket:
        """Send a request to the remote model if one is in use, or else to the engine."""
        if remote := self.models.remote:
            return self.ask_remote(remote, request, listener)
        return self.backend.submit(request, listener)

    def ask_remote(self, remote: RemoteModel, request: TurnRequest, listener: Listener) -> Ticket:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.remote.client import RemoteTurn

            RemoteTurn(remote, request, cancel, send).run()

        return self.backend.spawn(job, listener)

    def forget_state(self, chat: str) -> None:
        """Delete what the KV cache and the prompt cache hold of a chat."""
        CacheFolder().forget_chat(chat)  # At once: the worker may be busy until the app has closed.
        self.backend.submit(DeleteCache(chat), id)
        if self.backend.second_worker:
            self.backend.submit_to_second(DeleteCache(chat), id)

    def forget_picture(self, chat: str, image: Image) -> None:
        """Delete what the prompt cache holds of a picture that was never sent."""
        self.backend.submit(DeleteTiles(chat, image.digest), id)

    def setup(self, request: TurnRequest, named: NamedFormat | None) -> dict[str, Any]:
        """Return all that a reply was made with, for keeping beside it."""
        if remote := self.models.remote:
            address, sent = remote.service.address, remote.service.dialect.options
            return remote_reply_setup(request, named, remote.title, address, sent)
        assert self.models.info
        return local_reply_setup(request, named, self.models.info, self.models.engine_in_use)

    def _setup_in_use(self, chat: ChatRecord, named: NamedFormat | None) -> ChatSetup:
        setup, info = self.templates.for_model_in_use(self.setups.of(chat)), self.models.info
        template, reasoning = (
            setup.template or (info.template if info else None),
            reasoning_of(setup),
        )
        # A template that has not been tried gets the whole choice, and takes what it can.
        if support := self.templates.reasoning_of(template):
            reasoning = support.applied(reasoning)
        return replace(setup, template=template, reasoning=reasoning, format=named)
