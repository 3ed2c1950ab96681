"""The engine's thread. Requests go in; answers come out, each with its ticket."""

import functools
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from fireside.engine.client_queue import ClientQueue
from fireside.files import journal
from fireside.files.cache_folder import CacheFolder
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError, UnavailableError
from fireside.values.events import Notice
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.work import (
    Answer,
    ClientTurn,
    Count,
    DeleteCache,
    DeleteTiles,
    Done,
    Load,
    ReadAhead,
    Request,
    SaveCache,
    Score,
    Send,
    ShowPrompt,
    Ticket,
    Unload,
    Unloaded,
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
        self._runner: ModelRunner | None = None
        self._is_closing = False
        self.activity = ""
        """What the engine is doing: load, save, reply, read, or nothing."""
        self._thread = threading.Thread(target=self._serve, name="fireside-worker", daemon=True)
        self._thread.start()

    @property
    def info(self) -> ModelInfo | None:
        """The loaded model. Any thread may ask."""
        return runner.model.info if (runner := self._runner) else None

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

    def _wake(self) -> None:
        self._calls.put(lambda: None)

    def _serve(self) -> None:
        while not self._is_closing:
            # Made before the queues are read, so that no request can come unnoticed by both.
            self._interrupt = Cancel()
            while not self._calls.empty():
                self._calls.get()()
            self._start_what_is_due()
            self._note()
            if self._runner and self._runner.can_step():
                self._runner.step(self._interrupt)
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
        def run() -> None:
            raise_if_set(ticket.cancel)
            if self._runner is None:
                raise ModelError("No model is loaded.")
            self._note("reply")
            self._deliver(ticket, self._runner.model.run_idle(request, ticket.cancel))

        self._deliver(ticket, finishing(run))

    def _note(self, activity: str = "") -> None:
        """Tell the crash journal what the engine is doing, if that has changed."""
        activity = activity or (self._runner.activity if self._runner else "")
        if activity != self.activity:
            self.activity = activity
            journal.note(doing=activity)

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
        while self._requests and self._may_start(*self._requests[0]):
            self._start(*self._requests.popleft())
        if self._requests or self._is_closing:
            return
        while self._clients and (client := self._clients.take_first_if(self._may_start_client)):
            self._start_client(client)
        if (ahead := self._ahead) is not self._started_ahead:
            self._started_ahead = ahead
            if ahead and self._runner:
                finishing(functools.partial(self._runner.read_ahead, *ahead))

    def _may_start(self, ticket: Ticket, request: Request) -> bool:
        """A request that frees the model waits for the window's turns, and ends the clients'."""
        is_void = isinstance(request, Load) and ticket.cancel.is_set()
        if self._runner and isinstance(request, Load | Unload) and not is_void:
            if not self._runner.is_replying_to_window():
                self._runner.cancel_background_work()
            return self._runner.is_idle()
        if self._runner and isinstance(request, DeleteCache):
            return not self._runner.is_replying_in(request.chat)
        return True

    def _may_start_client(self, client: ClientTurn) -> bool:
        if self._runner and self._can_serve(client):
            return self._runner.has_room_for_client()
        return not (self._runner and client.engine) or self._runner.is_idle()

    def _can_serve(self, client: ClientTurn) -> bool:
        runner = self._runner
        return bool(
            runner and runner.model.info.path == client.model and not runner.has_changed_file
        )

    def _start(self, ticket: Ticket, request: Request) -> None:
        def send(answer: Answer) -> None:
            if isinstance(answer, Done):
                self._unfinished.discard(ticket)
            self._deliver(ticket, answer)

        if not isinstance(request, TurnRequest | Score | ShowPrompt | Count):
            self._note("load" if isinstance(request, Load) else "save")
            done = finishing(lambda: self._handle(request, ticket.cancel, send))
            self._note()
            send(done)
        elif (done := finishing(lambda: self._hand_over(request, ticket.cancel, send))).error:
            send(done)

    def _hand_over(
        self, request: TurnRequest | Score | ShowPrompt | Count, cancel: Cancel, send: Send
    ) -> None:
        """Start a request that the runner will answer, `Done` included."""
        if self._runner is None:
            raise ModelError("No model is loaded.")
        if isinstance(request, TurnRequest):
            self._runner.reply(request, cancel, send)
        elif isinstance(request, Score):
            self._runner.score(request.turn, cancel, send)
        else:
            self._runner.preview(request, cancel, send)

    def _handle(self, request: Request, cancel: Cancel, send: Send) -> None:
        if self._runner:  # Its slot must be idle, to be saved or cleared.
            self._runner.stop_reading_ahead()
        match request:
            case Load():
                self._load(request, cancel, send)
            case Unload():
                self._is_closing = isinstance(request, _Close)
                self._unload()
                journal.note(model="")
                send(Unloaded())
            case SaveCache() if self._runner:
                self._runner.model.slots.save(clients=False)
            case DeleteCache(chat):
                if self._runner:
                    self._runner.forget(chat)
                CacheFolder().forget_chat(chat)
            case DeleteTiles(chat, digest):
                if self._runner and self._runner.model.encoder:
                    self._runner.model.encoder.stop(digest)
                CacheFolder().forget_picture(chat, digest)

    def _start_client(self, client: ClientTurn) -> None:
        def start() -> None:
            raise_if_set(client.cancel)
            if not self._can_serve(client):
                if client.engine is None:
                    raise UnavailableError("That model is no longer loaded in Fireside's window.")
                self._note("load")
                load = Load(client.model, client.engine, is_for_server=True)
                self._load(load, client.cancel, client.send)
            assert self._runner
            request = client.request(self._runner.model.info)
            self._runner.reply(request, client.cancel, client.send, is_client=True)

        if (done := finishing(start)).error:
            client.send(done)

    def _load(self, request: Load, cancel: Cancel, send: Send) -> None:
        raise_if_set(cancel)
        journal.note(model=str(request.path), state="")
        try:
            # Imported here, so that llama.cpp starts on this thread and after the window.
            from fireside.engine.loaded_model import LoadedModel
            from fireside.engine.runner import ModelRunner
            from fireside.models.inspect import inspect_model

            file = inspect_model(request.path)  # Most bad files thus leave the model in use.
            self._unload()
            send(Unloaded())
            model = LoadedModel(
                file,
                request.engine,
                cancel,
                send,
                tunes=request.tunes,
                is_for_server=request.is_for_server,
            )
            self._runner = ModelRunner(model, self._calls.put)
            send(model.info)
            while model.allocator.notices:
                send(Notice(model.allocator.notices.pop(0)))
        finally:
            journal.note(model=str(self.info.path) if self.info else "")

    def _unload(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            runner.close()


class _Close(Unload):
    """Ends the engine's thread, once the model is freed."""
