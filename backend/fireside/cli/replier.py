"""The model of a `fireside run`, and its replies on their way into a conversation."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from fireside.chats.chat_setup import ChatSetup, ModelRef
from fireside.chats.pieces import PieceRecorder
from fireside.chats.records import Node
from fireside.chats.reply_setup import local_reply_setup
from fireside.cli.console import Console, printable
from fireside.cli.conversation import Conversation
from fireside.cli.session import Session
from fireside.cli.terminal_tools import TerminalTools
from fireside.documents.replying_model import EngineModel
from fireside.files.record import Json
from fireside.values.errors import TooLongError
from fireside.values.events import CallPiece, Piece, Reply
from fireside.values.messages import Message, amended
from fireside.values.request import TurnRequest
from fireside.values.tools import CutCall, ToolCall
from fireside.values.work import Answer, Load, ShowPrompt


class Replier:
    """Loads a model, and has it reply to conversations. `for_this_run` amends their set-ups."""

    def __init__(
        self,
        session: Session,
        load: Load,
        tools: TerminalTools,
        console: Console,
        *,
        parses_special: bool,
        for_this_run: Callable[[ChatSetup], ChatSetup],
        logprobs: int | None,
    ) -> None:
        self.session, self.tools = session, tools
        self.info = session.load(load, console)
        self._parses_special, self._for_this_run = parses_special, for_this_run
        self._load = self._first_load = load
        self._logprobs = logprobs

    def switch_to(self, path: Path, console: Console) -> None:
        """Load another model. The adapters, draft model and projector were for the first one."""
        load = self._first_load
        if path != load.path:
            engine = dataclasses.replace(load.engine, lora=(), draft_model=None, mmproj=None)
            load = Load(path, engine)
        self.info, self._load = self.session.load(load, console), load

    def model_for(self, conversation: Conversation, console: Console) -> EngineModel:
        """Return the model with a conversation's set-up, for work on its documents."""
        self._reload_if_lost(console)
        setup = self._for_this_run(conversation.setup)
        worker, tools = self.session.worker, self.tools.definitions
        return EngineModel(worker, self.info, setup, conversation.cache_name, tools)

    def adopt(self, conversation: Conversation, console: Console) -> None:
        """Make the loaded model the conversation's own."""
        setup = conversation.setup.with_model(ModelRef.of(self.info))
        warn_of_lost_template(conversation.setup, setup, console)
        conversation.set_up(setup)

    def request(self, conversation: Conversation) -> TurnRequest:
        messages = conversation.messages()
        if self._parses_special:
            generated = {id(node.message) for node in conversation.nodes if node.setup}
            messages = [  # What a search or a tool has found is not the user's own text either.
                amended(it, parse_special=not (id(it) in generated or it.sources or it.result))
                for it in messages
            ]
        setup = self._for_this_run(conversation.setup)
        request = setup.request(
            messages, self.info.sampling, conversation.cache_name, self.tools.definitions
        )
        return dataclasses.replace(request, tool_choice=self.tools.choice(conversation.nodes))

    def refuses_last_message(self, conversation: Conversation, console: Console) -> bool:
        """Return whether the conversation ends in a message that is too long to be answered."""
        if not conversation.is_unanswered:
            return False
        try:
            self.session.ask(ShowPrompt(self.request(conversation)), console, id)
        except TooLongError:
            return True
        return False

    def reply(
        self, conversation: Conversation, console: Console, show: Callable[[Answer], object]
    ) -> None:
        """Add a reply, or continue the last one. Each answer is saved before `show` gets it."""

        def take(answer: Answer) -> None:
            if isinstance(answer, Piece):
                recorder.take(answer)
            elif isinstance(answer, CallPiece):
                console.status(printable(f"Writing a call of {answer.name}…"))
            elif isinstance(answer, Reply):
                labelled = self.tools.toolbox.labelled(answer.tool_calls)
                answer = dataclasses.replace(answer, tool_calls=labelled)
                recorder.end(answer)
            show(answer)

        self._reload_if_lost(console)
        request = dataclasses.replace(self.request(conversation), logprobs=self._logprobs)
        named = self._for_this_run(conversation.setup).format
        made_with = local_reply_setup(request, named, self.info, self._load.engine)
        recorder = _Recorder(conversation, made_with)
        try:
            self.session.ask(request, console, take)
        finally:
            recorder.end(None)

    def _reload_if_lost(self, console: Console) -> None:
        """A switch that has failed, or was stopped, may have left no model loaded."""
        loaded = self.session.worker.info
        if not loaded or loaded.path != self.info.path:
            self.info = self.session.load(self._load, console)


def warn_of_lost_template(before: ChatSetup, after: ChatSetup, console: Console) -> None:
    """Say so if a change of model has dropped the template that was chosen."""
    if before.model and before.template and not after.template:
        names = f"{before.template.name} was chosen for {before.model.name}"
        console.say(printable(f"fireside: The template {names}, so this model uses its own."))


class _Recorder:
    """Puts one reply into a conversation. A turn that comes to nothing leaves no message."""

    def __init__(self, conversation: Conversation, made_with: Json) -> None:
        self._conversation, self._made_with = conversation, made_with
        self._node: Node | None = None
        self._pieces = PieceRecorder(conversation.grow)

    def take(self, piece: Piece) -> None:
        self._pieces.take(self._begun(), piece)

    def end(self, reply: Reply | None) -> None:
        """Without a `reply`, it was interrupted. Only the first call counts."""
        calls: list[ToolCall | CutCall] = [*reply.tool_calls, *reply.cut_calls] if reply else []
        if calls or (reply and reply.finish not in ("cancelled", "error")):
            self._begun()
        node, self._node = self._node, None
        if node:
            node.setup, node.outcome = self._made_with, None
            if reply:
                node.set_calls(calls)
                node.end(reply)
            self._conversation.update(node)

    def _begun(self) -> Node:
        if self._node is None:
            last = self._conversation.last
            if not last or not last.message.can_be_continued:
                last = Node(Message("assistant", ""), setup=self._made_with)
                self._conversation.add(last)
            self._node = last
        return self._node
