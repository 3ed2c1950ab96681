"""A chat's model, local or remote, as the work on documents needs it: by calls that block."""

import queue
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from fireside.chats.chat_setup import ChatSetup
from fireside.engine.worker import Worker
from fireside.remote.service import RemoteModel
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import CancelledError, ModelError
from fireside.values.events import Reply, Room
from fireside.values.info import ModelInfo
from fireside.values.messages import Message
from fireside.values.parts import Image
from fireside.values.reasoning import ReasoningChoice
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.tools import Tool
from fireside.values.work import Answer, ClientTurn, Done

_POLL_SECONDS = 0.05
_BYTES_PER_TOKEN = 3.5
"""For a remote model, whose tokenizer is unknown. English prose has 4 to 5, and Chinese 3 to 4."""
_PIXELS_PER_TOKEN, _IMAGE_TOKENS = 750, range(256, 2048)
"""Most models take a token for each square of 28 pixels or so, and scale a picture into a range."""
_WITHOUT_REASONING = ReasoningChoice(False, "low", 0)


class ReplyingModel(Protocol):
    """Any thread may use one."""

    @property
    def setup(self) -> ChatSetup: ...

    def room(self, messages: Sequence[Message], cancel: Cancel) -> Room:
        """Measure the prompt that the chat's set-up makes of these messages."""

    def count(self, text: str, cancel: Cancel) -> int: ...

    def request_for_notes(self, instruction: str, most_tokens: int) -> TurnRequest:
        """Return a request that is apart from the chat: no system prompt, format or reasoning."""

    def reply(self, request: TurnRequest, cancel: Cancel) -> str: ...


@dataclass(frozen=True)
class EngineModel:
    """The model that is loaded in our own engine."""

    worker: Worker
    info: ModelInfo
    setup: ChatSetup
    chat: str
    tools: tuple[Tool, ...] = ()

    def room(self, messages: Sequence[Message], cancel: Cancel) -> Room:
        request = self.setup.request(messages, self.info.sampling, self.chat, self.tools)
        return self.worker.measure(lambda model: model.room(request, cancel))

    def count(self, text: str, cancel: Cancel) -> int:
        return self.worker.measure(lambda model: model.count(text, cancel))

    def request_for_notes(self, instruction: str, most_tokens: int) -> TurnRequest:
        sampling = {"temperature": 0.2, "seed": 0, "max_tokens": most_tokens}
        setup = ChatSetup(
            template=self.setup.template, sampling=sampling, reasoning=_WITHOUT_REASONING
        )
        return setup.request([Message("user", instruction)], self.info.sampling, self.chat)

    def reply(self, request: TurnRequest, cancel: Cancel) -> str:
        """It runs as a server's client does, so replies in other chats go before it."""
        answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        client = ClientTurn(self.info.path, None, lambda _: request, answers.put)
        if not self.worker.admit(client):
            raise ModelError("The model is busy with the server's clients.")
        replies: list[Reply] = []
        try:
            while not isinstance(answer := _next(answers, cancel), Done):
                replies += [answer] if isinstance(answer, Reply) else []
        finally:
            self.worker.withdraw(client)
        if answer.error:
            raise answer.error
        return _text_of(replies[-1])


@dataclass(frozen=True)
class ServerModel:
    """A model on a remote server, whose tokens can only be estimated."""

    remote: RemoteModel
    setup: ChatSetup

    def room(self, messages: Sequence[Message], cancel: Cancel) -> Room:
        """Every message is sent, so none is dropped, and a new one gets what the others leave."""
        texts = (self.setup.system, *(each.full_text for each in messages))
        context, used = self.remote.context, sum(self.count(each, cancel) for each in texts)
        if self.remote.can_see is not False:
            used += sum(estimated_image_tokens(it) for each in messages for it in each.shown_images)
        # A chat that seems to fill the context goes on, since the server may drop its start.
        return Room(context, max(context - used, context // 4), ())

    def count(self, text: str, cancel: Cancel) -> int:
        return estimated_tokens(text)

    def request_for_notes(self, instruction: str, most_tokens: int) -> TurnRequest:
        """It has no limit of tokens, which a server that reasons anyway would spend on that."""
        setup = ChatSetup(reasoning=_WITHOUT_REASONING)
        return setup.request([Message("user", instruction)], Sampling())

    def reply(self, request: TurnRequest, cancel: Cancel) -> str:
        from fireside.remote.client import RemoteTurn

        answers: list[Answer] = []
        RemoteTurn(self.remote, request, cancel, answers.append).run()
        assert isinstance(answers[-1], Reply)
        return _text_of(answers[-1])


def estimated_tokens(text: str) -> int:
    return round(len(text.encode()) / _BYTES_PER_TOKEN)


def estimated_image_tokens(image: Image) -> int:
    tokens = image.width * image.height // _PIXELS_PER_TOKEN
    return min(max(tokens, _IMAGE_TOKENS.start), _IMAGE_TOKENS.stop)


def _next(answers: queue.SimpleQueue[Answer], cancel: Cancel) -> Answer:
    while True:
        raise_if_set(cancel)
        with suppress(queue.Empty):
            return answers.get(timeout=_POLL_SECONDS)


def _text_of(reply: Reply) -> str:
    if reply.finish == "cancelled":
        raise CancelledError
    return reply.text.strip()


def fitting_length(text: str, tokens: int, model: ReplyingModel, cancel: Cancel) -> int:
    """Return how much of a text fits in so many tokens, up to a paragraph's or a word's end."""
    length = len(text)
    while length > 1 and (counted := model.count(text[:length], cancel)) > tokens:
        length = max(1, length * tokens * 95 // (counted * 100))
    if length == len(text):
        return length
    ends = (text.rfind(gap, length * 3 // 4, length) for gap in ("\n\n", "\n", "。", " "))
    return next((end + 1 for end in ends if end > 0), length)
