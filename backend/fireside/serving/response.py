"""The HTTP response to one completion request, whole or streamed."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from fireside.engine.inbox import Inbox
from fireside.models.listing import LocalModel
from fireside.serving.choice import Choice, Delta
from fireside.serving.encoders import Encoder
from fireside.serving.errors import api_error_for, queue_full
from fireside.serving.request import CompletionRequest
from fireside.serving.served_models import ServedModels
from fireside.values.errors import FiresideError, UnavailableError
from fireside.values.events import CallPiece, ContextUse, Notice, Piece, Progress, Reply
from fireside.values.info import ModelInfo
from fireside.values.logprobs import Logprob
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, ClientTurn, Done

T = TypeVar("T")
_Update = ContextUse | Delta | Choice
# Pieces are sent in groups, since waking this thread and the client takes a core from llama.cpp.
_GATHER_SECONDS = 0.05


class CompletionResponse(Response):
    """Runs a turn for each choice as it is sent, so they end the moment the client hangs up."""

    def __init__(
        self,
        served: ServedModels,
        model: LocalModel,
        completion: CompletionRequest,
        encoder: Encoder,
    ) -> None:
        super().__init__()
        self._served, self._completion, self._encoder = served, completion, encoder
        encoder.notices += completion.notices
        engine = served.engine_for(model.path)
        count = completion.best_of or completion.choices
        has_logprobs = completion.turn.logprobs is not None
        self._choices = [Choice(index, has_logprobs=has_logprobs) for index in range(count)]
        self._clients = [
            ClientTurn(model.path, engine, partial(self._turn, each), partial(self._post, each))
            for each in self._choices
        ]
        self._shared_turn: TurnRequest | None = None
        self._loop, self._arrived = asyncio.get_running_loop(), asyncio.Event()
        self._inbox: Inbox[Choice, Answer] = Inbox()
        self._next_wake = dict.fromkeys(self._choices, 0.0)
        self._unchecked: dict[Choice, Reply] = {}
        """A reply is held here until it is known that no error follows it."""
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # If the queue fills up, those that it took are far from its head, and leave unstarted.
            if not all(map(self._served.worker.admit, self._clients)):
                raise queue_full()
            await unless_hung_up(self._answer(scope, receive, send), receive)
        except FiresideError as error:
            refusal = api_error_for(error)
            refusal.param = refusal.param or self._completion.field_at_fault(error)
            raise refusal from None
        finally:
            for each in reversed(self._clients):  # Or one that waits would take a freed place.
                self._served.worker.withdraw(each)

    def _turn(self, choice: Choice, info: ModelInfo) -> TurnRequest:
        if not (turn := self._shared_turn):
            completion = self._completion
            turn = self._served.turn(completion, info, lambda it: self._post(choice, Notice(it)))
            if completion.best_of:
                turn = replace(turn, logprobs=turn.logprobs or 0)
            group = secrets.token_hex(8) if len(self._choices) > 1 else ""
            turn = self._shared_turn = replace(turn, group=group)
        return replace(turn, version=choice.index)

    def _post(self, choice: Choice, answer: Answer) -> None:
        """Take an answer, on the engine's thread."""
        self._encoder.reasoning_pieces += isinstance(answer, Piece) and answer.is_reasoning
        streams, wakes = self._completion.streams, True
        match answer:
            case Logprob(section="answer"):
                choice.logprobs.append(answer)
                wakes = streams and self._is_due(choice)
            case Piece() | CallPiece() if streams:
                self._inbox.put(choice, answer)
                wakes = not choice.waits_for_tokens(answer) and self._is_due(choice)
            case ContextUse() if not self._has_begun:
                self._has_begun = True
                self._inbox.put(choice, answer)
            case Notice() | Reply() | Done():
                self._inbox.put(choice, answer)
            case _:  # When a reply is paused, any pieces that were being gathered go out.
                wakes = isinstance(answer, Progress) and answer.stage == "queue"
        if wakes:
            with suppress(RuntimeError):  # The server has stopped.
                self._loop.call_soon_threadsafe(self._arrived.set)

    def _is_due(self, choice: Choice) -> bool:
        if is_due := (now := time.monotonic()) >= self._next_wake[choice]:
            self._next_wake[choice] = now + _GATHER_SECONDS
        return is_due

    async def _updates(self) -> AsyncGenerator[_Update, None]:
        """Yield what there is to send, and each choice as it ends. Raise the first error of any."""
        running = len(self._choices)
        while running:
            await self._arrived.wait()
            self._arrived.clear()
            while self._inbox:
                for update in self._take(*self._inbox.take()):
                    running -= isinstance(update, Choice)
                    yield update
            for choice in self._choices:
                for delta in choice.release():
                    yield delta

    def _take(self, choice: Choice, answer: Answer) -> Iterator[_Update]:
        match answer:
            case Notice(text):
                self._encoder.notices.append(text)
            case ContextUse():
                yield answer
            case Piece() | CallPiece():
                yield from choice.add(answer)
            case Reply():
                self._unchecked[choice] = answer
                yield from choice.release_all()
            case Done(error):
                reply = self._unchecked.pop(choice, None)
                if error or not reply or reply.finish == "cancelled":
                    raise error or UnavailableError(
                        "The model was unloaded before the reply ended."
                    )
                choice.reply = reply
                yield choice

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._updates()) as updates:
            await anext(updates)  # The prompt has passed its checks, so the status is known.
            if self._completion.streams:
                headers = {"Cache-Control": "no-cache"}
                stream = StreamingResponse(
                    self._chunks(updates), headers=headers, media_type="text/event-stream"
                )
                await stream.stream_response(send)
                return
            async for _ in updates:
                pass
        # In ASCII: it may repeat a bad surrogate.
        body = json.dumps(self._encoder.whole(self._choices))
        await Response(body, media_type="application/json")(scope, receive, send)

    async def _chunks(self, updates: AsyncIterator[_Update]) -> AsyncIterator[bytes]:
        yield self._encoder.opening()
        try:
            async for update in updates:
                if isinstance(update, Delta):
                    yield self._encoder.delta(update)
                elif isinstance(update, Choice):
                    yield self._encoder.choice_ending(update)
        except FiresideError as error:
            yield self._encoder.failure(api_error_for(error))
        else:
            yield self._encoder.ending(self._choices)


async def unless_hung_up(work: Awaitable[T], receive: Receive) -> T | None:
    """Return the result of `work`, or cancel it if the client hangs up first."""
    working, leaving = asyncio.ensure_future(work), asyncio.create_task(_hang_up(receive))
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        leaving.cancel()


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
