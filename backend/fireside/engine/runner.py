"""Runs a loaded model's work for the worker: prepares it on other threads, then schedules it."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from fireside.engine.job import Ended, Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.read_ahead import ReadAheadTurn
from fireside.native import cpu
from fireside.values.cancel import Cancel
from fireside.values.errors import for_user
from fireside.values.events import PromptView
from fireside.values.request import TurnRequest
from fireside.values.work import Count, Done, ReadAhead, Send, ShowPrompt, finishing

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Receiver:
    chat: str
    send: Send


class ModelRunner:
    """Tracks the replies, previews and reading ahead that are under way on one model.

    Use it on the engine's thread only.

    Rendering and tokenizing have two threads of their own: one for the window and one for the
    server's clients, so that neither waits for the other's, and no reply waits for either.
    """

    def __init__(
        self, model: LoadedModel, call_soon: Callable[[Callable[[], object]], None]
    ) -> None:
        """`call_soon` has the engine's thread call a function. Any thread may use it."""
        self.model, self._scheduler, self._call_soon = model, model.scheduler, call_soon
        self._window_thread = ThreadPoolExecutor(1, "fireside-prompts")
        self._client_thread = ThreadPoolExecutor(1, "fireside-client-prompts")
        self._preparing = 0
        self._replies: dict[Job, _Receiver] = {}
        """Those that are being prepared too."""
        self._reading_ahead: Job | Future[ReadAheadTurn] | None = None

    @property
    def activity(self) -> str:
        """For the crash journal."""
        return "reply" if self._replies else "" if self.is_idle() else "read"

    def is_idle(self) -> bool:
        return not (self._preparing or self._scheduler.jobs)

    def is_replying_in(self, chat: str) -> bool:
        return any(each.chat == chat for each in self._replies.values())

    def has_room_for_client(self) -> bool:
        clients = sum(job.priority == Priority.CLIENT for job in self._replies)
        return clients < self._scheduler.parallel

    def can_step(self) -> bool:
        """While a turn of the window's is being prepared, lesser work leaves it the processor."""
        jobs = self._scheduler.jobs
        if not jobs or jobs[0].priority == Priority.WINDOW:
            return bool(jobs)
        return not any(job.priority == Priority.WINDOW for job in self._replies)

    def step(self, interrupt: Cancel) -> None:
        for job, output in self._scheduler.step(interrupt):
            if isinstance(output, Ended):
                self._end(job, output.error)
            elif receiver := self._replies.get(job):
                receiver.send(output)

    def reply(
        self, request: TurnRequest, cancel: Cancel, send: Send, *, is_client: bool = False
    ) -> None:
        turn = self.model.turn(request, cancel, is_client=is_client)
        job = Job(turn.run(), Priority.CLIENT if is_client else Priority.WINDOW, cancel)
        self._replies[job] = _Receiver(request.chat, send)
        thread = self._client_thread if is_client else self._window_thread
        self._prepare(thread, turn.prepare, lambda _: self._scheduler.add(job))

    def preview(self, request: ShowPrompt | Count, cancel: Cancel, send: Send) -> None:
        def measure() -> PromptView | int:
            if isinstance(request, Count):
                return self.model.count(request.text, cancel)
            return self.model.view(request.turn, cancel)

        def answer(future: Future[PromptView | int]) -> None:
            send(finishing(lambda: send(future.result())))

        self._prepare(self._window_thread, measure, answer)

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

        self._preparing += 1
        future = thread.submit(work)
        future.add_done_callback(lambda _: self._call_soon(finish))
        return future

    def _end(self, job: Job, error: Exception | None) -> None:
        if receiver := self._replies.pop(job, None):
            receiver.send(Done(for_user(error) if error else None))
