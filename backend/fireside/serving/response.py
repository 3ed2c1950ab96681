"""The HTTP response to one completion request, whole or streamed."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from typing import TypeVar

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from fireside.engine.inbox import Inbox
from fireside.models.listing import LocalModel
from fireside.serving.encoders import Encoder
from fireside.serving.errors import api_error_for, queue_full
from fireside.serving.request import CompletionRequest
from fireside.serving.served_models import ServedModels
from fireside.values.errors import FiresideError, UnavailableError
from fireside.values.events import CallPiece, ContextUse, Notice, Piece, Progress, Reply
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, ClientTurn, Done

T = TypeVar("T")
# Pieces are sent in groups, since waking this thread and the client takes a core from llama.cpp.
_GATHER_SECONDS = 0.05


class CompletionResponse(Response):
    """Runs the turn as it is sent, so that it can end the moment the client hangs up."""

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
        self._client = ClientTurn(model.path, engine, self._turn, self._post)
        self._loop, self._arrived = asyncio.get_running_loop(), asyncio.Event()
        self._inbox: Inbox[None, Answer] = Inbox()
        self._next_wake = 0.0
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._served.worker.admit(self._client):
            raise queue_full()
        try:
            await unless_hung_up(self._answer(scope, receive, send), receive)
        except FiresideError as error:
            refusal = api_error_for(error)
            refusal.param = refusal.param or self._completion.field_at_fault(error)
            raise refusal from None
        finally:
            self._served.worker.withdraw(self._client)

    def _turn(self, info: ModelInfo) -> TurnRequest:
        return self._served.turn(self._completion, info, lambda text: self._post(Notice(text)))

    def _post(self, answer: Answer) -> None:
        """Take an answer, on the engine's thread."""
        self._encoder.reasoning_pieces += isinstance(answer, Piece) and answer.is_reasoning
        if isinstance(answer, ContextUse) and not self._has_begun:
            self._has_begun = True
        elif isinstance(answer, Piece | CallPiece) and self._completion.streams:
            if (now := time.monotonic()) < self._next_wake:
                self._inbox.put(None, answer)
                return
            self._next_wake = now + _GATHER_SECONDS
        elif isinstance(answer, Progress) and answer.stage == "queue":
            pass  # The reply has been paused, so any pieces that were being gathered go out now.
        elif not isinstance(answer, Notice | Reply | Done):
            return
        self._inbox.put(None, answer)
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._arrived.set)

    async def _next(self) -> Piece | CallPiece | ContextUse | Reply:
        """A `Reply` is held back until it is known that no error follows it."""
        reply = None
        while True:
            while not self._inbox:
                await self._arrived.wait()
                self._arrived.clear()
            match answer := self._inbox.take()[1]:
                case Notice(text):
                    self._encoder.notices.append(text)
                case Reply():
                    reply = answer
                case Piece() | CallPiece() | ContextUse():
                    return answer
                case Done(error) if error or not reply or reply.finish == "cancelled":
                    raise error or UnavailableError(
                        "The model was unloaded before the reply ended."
                    )
                case Done() if reply:
                    return reply

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = await self._next()  # The prompt has passed its checks, so the status is known.
        if self._completion.streams:
            headers = {"Cache-Control": "no-cache"}
            stream = StreamingResponse(
                self._chunks(), headers=headers, media_type="text/event-stream"
            )
            await stream.stream_response(send)
            return
        while not isinstance(answer, Reply):
            answer = await self._next()
        body = json.dumps(self._encoder.whole(answer))  # In ASCII: it may repeat a bad surrogate.
        await Response(body, media_type="application/json")(scope, receive, send)

    async def _chunks(self) -> AsyncIterator[bytes]:
        yield self._encoder.opening()
        try:
            while not isinstance(answer := await self._next(), Reply):
                if isinstance(answer, Piece | CallPiece):
                    yield self._encoder.piece(answer)
        except FiresideError as error:
            yield self._encoder.failure(api_error_for(error))
        else:
            yield self._encoder.ending(answer)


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
