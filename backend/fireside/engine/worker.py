"""The engine's thread. Requests go in; answers come out, each with its ticket."""

import functools
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from fireside.engine.client_queue import ClientQueue
from fireside.engine.model_host import ModelHost
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError, UnavailableError
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.work import (
    Answer,
    ClientTurn,
    Count,
    Done,
    ReadAhead,
    Request,
    ShowPrompt,
    Ticket,
    Unload,
    finishing,
)

if TYPE_CHECKING:
    from fireside.engine.loaded_model import LoadedModel
    from fireside.engine.runner import ModelRunner

_Result = TypeVar("_Result")


class Worker:
    """Starts requests in the order they came, and steps the scheduler in between."""

    def __init__(self, deliver: Callable[[Ticket, Answer], object]) -> None:
        """`deliver` is called on the engine's thread."""
        self._deliver = deliver
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._interrupt = Cancel()
        self._requests: deque[tuple[Ticket, Request]] = deque()
        self._unfinished: set[Ticket] = set()
        self._clients = ClientQueue()
        self._ahead: tuple[ReadAhead, Cancel] | None = None
        """What the submitting thread last asked to have read ahead."""
        self._started_ahead: tuple[ReadAhead, Cancel] | None = None
        """What the engine's thread last started. It starts anew whenever the two differ."""
        self._idle_turns: deque[tuple[Ticket, TurnRequest]] = deque()
        self._idle_cancel = Cancel()
        """That of the last idle turn. The earlier ones are cancelled already."""
        self._host = ModelHost(self._calls.put)
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, name="fireside-worker", daemon=True)
        self._thread.start()

    @property
    def info(self) -> ModelInfo | None:
        """The loaded model. Any thread may ask."""
        return runner.model.info if (runner := self._runner) else None

    @property
    def activity(self) -> str:
        """What the engine is doing: load, save, reply, read, or nothing."""
        return self._host.activity

    def submit(self, request: Request) -> Ticket:
        """Queue a request of the window's or the terminal's. All come from one thread."""
        ticket, is_preview = Ticket(), isinstance(request, ShowPrompt | Count)
        if self._ahead and isinstance(request, TurnRequest) and self._ahead[0].leads_to(request):
            # The batch being read ahead is this turn's now: it is finished unless the turn stops.
            ticket, self._ahead = Ticket(self._ahead[1]), None
        elif not is_preview:
            self.read_ahead(None)
        self._unfinished.add(ticket)
        self._requests.append((ticket, request))
        self._idle_cancel.set()
        self._wake()
        if not is_preview:
            self._interrupt.set()
        return ticket

    def submit_when_idle(self, request: TurnRequest) -> Ticket:
        """Queue a short turn that costs no chat its KV cache, and is answered with a `Reply` only.

        It waits until there is no other work, and is cancelled by any that comes after it.
        """
        self._idle_cancel.set()
        ticket = Ticket()
        self._idle_cancel = ticket.cancel
        self._idle_turns.append((ticket, request))
        self._wake()
        return ticket

    def measure(self, work: "Callable[[LoadedModel], _Result]") -> _Result:
        """Wait for work that needs no KV cache, and so no turn of the engine's. Any thread may."""
        if (runner := self._runner) is None:
            raise ModelError("No model is loaded.")
        return runner.measure(work)

    def admit(self, client: ClientTurn) -> bool:
        """Queue a server client's turn, from any thread. Return false if too many are waiting."""
        is_admitted = self._clients.add(client)
        self._idle_cancel.set()
        self._wake()
        return is_admitted

    def withdraw(self, client: ClientTurn) -> None:
        """End a client's turn, whether it has started or not."""
        client.cancel.set()
        self._clients.withdraw(client)

    def read_ahead(self, ahead: ReadAhead | None) -> None:
        """Replace what is being read ahead. Call it on the thread that submits."""
        cancel = Cancel()
        if self._ahead and ahead and self._ahead[0].turn.chat == ahead.turn.chat:
            # Typing must not abort each batch, or a long history would never be read.
            cancel = self._ahead[1]
        elif self._ahead:
            self._ahead[1].set()
        self._ahead = (ahead, cancel) if ahead else None
        if ahead:
            self._idle_cancel.set()
        self._wake()

    def expect_picture(self) -> None:
        """Have a model that can see load its projector, while the picture is still being read."""

        def load() -> None:
            if self._runner and self._runner.model.encoder:
                self._runner.model.encoder.tokenizer.load_soon()

        self._calls.put(load)

    def close(self) -> None:
        """Cancel all work, free the model, and wait for the thread to end."""
        for ticket in self._unfinished.copy():
            ticket.cancel.set()
        self.submit(_Close())
        self._thread.join()

    @property
    def _runner(self) -> "ModelRunner | None":
        return self._host.runner

    def _wake(self) -> None:
        self._calls.put(lambda: None)

    def _serve(self) -> None:
        while not self._is_closing:
            # Made before the queues are read, so that no request can come unnoticed by both.
            self._interrupt = Cancel()
            while not self._calls.empty():
                self._calls.get()()
            self._start_what_is_due()
            self._host.note()
            if (runner := self._runner) and runner.can_step():
                runner.step(self._interrupt)
            elif self._idle_turns and self._is_idle():
                self._run_idle_turn(*self._idle_turns.popleft())
            elif not self._is_closing:
                self._wait()
        while client := self._clients.take_first_if(lambda _: True):
            client.send(Done(UnavailableError("Fireside is closing.")))

    def _is_idle(self) -> bool:
        is_due = self._requests or self._clients or self._ahead is not self._started_ahead
        return not is_due and (self._runner is None or self._runner.is_idle())

    def _run_idle_turn(self, ticket: Ticket, request: TurnRequest) -> None:
        self._host.run_idle(request, ticket.cancel, functools.partial(self._deliver, ticket))

    def _wait(self) -> None:
        runner = self._runner
        try:
            call = self._calls.get(timeout=runner.seconds_to_wait if runner else None)
        except queue.Empty:
            assert runner
            finishing(runner.compact_if_idle)
        else:
            call()

    def _start_what_is_due(self) -> None:
        if self._runner and self._started_ahead is not self._ahead:
            self._runner.stop_reading_ahead()
        while self._requests and self._host.may_start(*self._requests[0]):
            self._start(*self._requests.popleft())
        if self._requests or self._is_closing:
            return
        while self._clients and (
            client := self._clients.take_first_if(self._host.may_start_client)
        ):
            self._host.start_client(client)
        if (ahead := self._ahead) is not self._started_ahead:
            self._started_ahead = ahead
            if ahead and self._runner:
                finishing(functools.partial(self._runner.read_ahead, *ahead))

    def _start(self, ticket: Ticket, request: Request) -> None:
        def send(answer: Answer) -> None:
            if isinstance(answer, Done):
                self._unfinished.discard(ticket)
            self._deliver(ticket, answer)

        self._is_closing = isinstance(request, _Close)
        self._host.start(request, ticket.cancel, send)


class _Close(Unload):
    """Ends the engine's thread, once the model is freed."""
