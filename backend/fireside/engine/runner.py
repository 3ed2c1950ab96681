"""Runs a loaded model's work for the worker: prepares it on other threads, then schedules it."""

import functools
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fireside.engine.job import Ended, Job, Priority, Step
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.read_ahead import ReadAheadTurn
from fireside.engine.turn import NEARLY_FULL, Turn
from fireside.native import cpu
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelChangedError, ModelError, for_user
from fireside.values.events import ContextUse, PromptView, Reply
from fireside.values.request import TurnRequest
from fireside.values.work import Count, Done, ReadAhead, Send, ShowPrompt, finishing

COMPACT_AFTER_SECONDS = 2.0
"""How long the engine must be idle before the slots of ended turns are given up."""
_SERVER_COMPACT_AFTER_SECONDS = 60.0
"""A server's clients come back, and with flash attention their idle slots slow no other reply."""
_HOLD_SECONDS = 0.2
"""The longest that clients pause while a turn of the window's is prepared."""
_Result = TypeVar("_Result")


@dataclass
class _ReplyUnderWay:
    turn: Turn | None
    """There is none for a reply that is scored."""
    chat: str
    send: Send
    thread: ThreadPoolExecutor
    asked_at: float = field(default_factory=time.monotonic)
    is_nearly_full: bool = False
    unchecked: Reply | None = None


class ModelRunner:
    """Tracks the replies, previews and reading ahead that are under way on one model.

    Use it on the engine's thread only.

    Rendering, tokenizing and validating have two threads of their own, one for the window and one
    for the server's clients, so that they do not hold up the replies that are being written.
    """

    def __init__(
        self, model: LoadedModel, call_soon: Callable[[Callable[[], object]], None]
    ) -> None:
        """`call_soon` has the engine's thread call a function. Any thread may use it."""
        self.model, self._scheduler, self._call_soon = model, model.scheduler, call_soon
        self._window_thread = ThreadPoolExecutor(1, "fireside-prompts")
        self._client_thread = ThreadPoolExecutor(1, "fireside-client-prompts")
        self._preparing = 0
        self.has_changed_file = False
        """Whether a reply has ended because the model's file was changed."""
        self._replies: dict[Job, _ReplyUnderWay] = {}
        """Those that are being prepared too."""
        self._reading_ahead: Job | Future[ReadAheadTurn] | None = None

    @property
    def activity(self) -> str:
        """For the crash journal."""
        return "reply" if self._replies else "" if self.is_idle() else "read"

    @property
    def seconds_to_wait(self) -> float | None:
        """With no step possible, how long to wait for a call before looking again."""
        if self._scheduler.jobs:
            return _HOLD_SECONDS
        if not (self.is_idle() and self.model.slots.needs_compacting):
            return None
        return _SERVER_COMPACT_AFTER_SECONDS if self.model.is_for_server else COMPACT_AFTER_SECONDS

    def compact_if_idle(self) -> None:
        if self.is_idle():
            self.model.slots.compact()

    def is_idle(self) -> bool:
        return not (self._preparing or self._scheduler.jobs)

    def is_replying_in(self, chat: str) -> bool:
        return any(each.chat == chat for each in self._replies.values())

    def has_room_for_client(self) -> bool:
        clients = sum(job.priority == Priority.CLIENT for job in self._replies)
        return clients < self._scheduler.parallel

    def is_replying_to_window(self) -> bool:
        return any(job.priority < Priority.CLIENT for job in self._replies)

    def can_step(self) -> bool:
        """While a turn of the window's is prepared, lesser work briefly leaves it the processor."""
        jobs = self._scheduler.jobs
        if not jobs or jobs[0].priority == Priority.WINDOW:
            return bool(jobs)
        since = time.monotonic() - _HOLD_SECONDS
        return not any(
            job.priority == Priority.WINDOW and reply.asked_at > since
            for job, reply in self._replies.items()
        )

    def step(self, interrupt: Cancel) -> None:
        for job, output in self._scheduler.step(interrupt):
            if not (reply := self._replies.get(job)):
                continue  # Nobody waits for reading ahead.
            if isinstance(output, Ended):
                self._end(self._replies.pop(job), output.error)
            elif isinstance(output, Reply) and reply.turn and reply.turn.needs_check:
                reply.unchecked = output
            else:
                reply.send(output)
                if isinstance(output, ContextUse):
                    self._prepare_if_nearly_full(reply, output)

    def reply(
        self, request: TurnRequest, cancel: Cancel, send: Send, *, is_client: bool = False
    ) -> None:
        turn = self.model.turn(request, cancel, is_client=is_client)
        job = Job(turn.run(), Priority.CLIENT if is_client else Priority.WINDOW, cancel)
        thread = self._client_thread if is_client else self._window_thread
        self._prepare(thread, turn.prepare, lambda _: self._scheduler.add(job))
        self._replies[job] = _ReplyUnderWay(turn, request.chat, send, thread)

    def score(self, request: TurnRequest, cancel: Cancel, send: Send) -> None:
        def steps() -> Generator[Step, None, None]:
            yield from prepared.result().run()

        job, thread = Job(steps(), Priority.SCORING, cancel), self._window_thread
        prepare = functools.partial(self.model.scoring, request, cancel)
        prepared = self._prepare(thread, prepare, lambda _: self._scheduler.add(job))
        self._replies[job] = _ReplyUnderWay(None, request.chat, send, thread)

    def preview(self, request: ShowPrompt | Count, cancel: Cancel, send: Send) -> None:
        def measure() -> PromptView | int:
            if isinstance(request, Count):
                return self.model.count(request.subject, cancel)
            return self.model.view(request.turn, cancel)

        self._prepare(self._window_thread, measure, functools.partial(_send_result, send))

    def measure(self, work: Callable[[LoadedModel], _Result]) -> _Result:
        """Wait for work that renders or tokenizes. This method is for any other thread."""
        try:
            future = self._window_thread.submit(work, self.model)
        except RuntimeError as error:  # The runner has been closed.
            raise ModelError("No model is loaded.") from error
        return future.result()

    def read_ahead(self, ahead: ReadAhead, cancel: Cancel) -> None:
        def schedule(future: Future[ReadAheadTurn]) -> None:
            # A failure will come again, and be shown, if the turn is asked for.
            if future is self._reading_ahead and not future.exception():
                self._reading_ahead = Job(future.result().run(), Priority.READ_AHEAD, cancel)
                self._scheduler.add(self._reading_ahead)

        self.stop_reading_ahead()
        if not cpu.is_on_battery():
            prepare = functools.partial(self.model.read_ahead, ahead, cancel)
            self._reading_ahead = self._prepare(self._window_thread, prepare, schedule)

    def stop_reading_ahead(self) -> None:
        work, self._reading_ahead = self._reading_ahead, None
        if isinstance(work, Job):
            self._scheduler.remove(work)
        elif work:
            work.cancel()

    def cancel_background_work(self) -> None:
        """End all that the window has not asked for."""
        self.stop_reading_ahead()
        for job in self._replies:
            if job.priority == Priority.CLIENT:
                job.cancel.set()

    def forget(self, chat: str) -> None:
        """Drop the tokens and the text that are held of a chat."""
        self.model.forget_tokens(chat)
        self._prepare(self._window_thread, self.model.forget_text, lambda _: None)

    def close(self) -> None:
        """It must be idle."""
        self._window_thread.shutdown()
        self._client_thread.shutdown()
        self.model.close()

    def _prepare(
        self,
        thread: ThreadPoolExecutor,
        work: Callable[[], _Result],
        then: Callable[[Future[_Result]], object],
    ) -> Future[_Result]:
        """Do `work` on another thread, and `then` on this one."""

        def finish() -> None:
            self._preparing -= 1
            then(future)

        future = thread.submit(work)
        self._preparing += 1
        future.add_done_callback(lambda _: self._call_soon(finish))
        return future

    def _prepare_if_nearly_full(self, reply: _ReplyUnderWay, use: ContextUse) -> None:
        if reply.turn and use.used > use.size - NEARLY_FULL and not reply.is_nearly_full:
            reply.is_nearly_full = True
            self._prepare(reply.thread, reply.turn.prepare_for_overflow, lambda _: None)

    def _end(self, reply: _ReplyUnderWay, error: Exception | None) -> None:
        self.has_changed_file |= isinstance(error, ModelChangedError)
        if reply.turn and reply.unchecked:
            check = functools.partial(reply.turn.checked, reply.unchecked)
            self._prepare(reply.thread, check, functools.partial(_send_result, reply.send))
        else:
            reply.send(Done(for_user(error) if error else None))


def _send_result(send: Send, future: Future[Any]) -> None:
    send(finishing(lambda: send(future.result())))
