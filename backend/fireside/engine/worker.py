"""The one thread that owns the model. Requests go in; events come out, each with its ticket."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fireside.engine.agenda import Agenda
from fireside.files import journal
from fireside.files.cache_folder import CacheFolder
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError, UnavailableError
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.work import (
    Answer,
    Count,
    DeleteCache,
    Guest,
    Load,
    ReadAhead,
    Request,
    SaveCache,
    ShowPrompt,
    Ticket,
    Unload,
    Unloaded,
    finishing,
)

if TYPE_CHECKING:
    from fireside.engine.loaded_model import LoadedModel

_DOING = {Load: "load", TurnRequest: "reply", Unload: "save", SaveCache: "save"}


@dataclass(eq=False)
class _Ahead:
    wish: ReadAhead
    cancel: Cancel
    batches: Iterator[object] | None = None


class Worker:
    def __init__(self, deliver: Callable[[Ticket, Answer], object]) -> None:
        """`deliver` is called on the worker's thread."""
        self._deliver = deliver
        self._agenda = Agenda()
        self._is_closed = self._has_guest = False
        self._ahead: _Ahead | None = None
        self._unfinished: set[Ticket] = set()
        self._model: LoadedModel | None = None
        self._thread = threading.Thread(target=self._serve, name="fireside-worker", daemon=True)
        self._thread.start()

    @property
    def info(self) -> ModelInfo | None:
        """Any thread may ask."""
        return model.info if (model := self._model) else None

    def submit(self, request: Request) -> Ticket:
        ticket, ahead = Ticket(), self._ahead
        if ahead and isinstance(request, TurnRequest) and ahead.wish.leads_to(request):
            # The batch under way is this turn's now: it is finished, unless the turn is stopped.
            ticket, self._ahead = Ticket(ahead.cancel), None
        elif not isinstance(request, ShowPrompt | Count):  # These two fit between its batches.
            self._end_ahead()
        self._unfinished.add(ticket)
        frees_model = isinstance(request, Load | Unload)
        self._agenda.add(lambda: self._serve_one(ticket, request), ousts_guest=frees_model)
        return ticket

    def admit(self, guest: Guest) -> Callable[[], None] | None:
        """Return what withdraws or cancels the guest's turn; nothing if too many are waiting."""

        def visit() -> None:
            self._has_guest = True
            done = finishing(lambda: self._host(guest, cancel))
            self._has_guest = False
            journal.note(doing="")
            guest.send(done)

        def withdraw() -> None:
            cancel.set()
            self._agenda.withdraw_guest(visit)

        cancel = Cancel()
        return withdraw if self._agenda.add_guest(visit) else None

    def read_ahead(self, wish: ReadAhead | None) -> None:
        """Replace what is done while no request waits. Call it on the thread that submits."""
        # Typing must not abort each batch, or a long history would never be read.
        same_chat = self._ahead and wish and self._ahead.wish.turn.chat == wish.turn.chat
        if self._ahead and not same_chat:
            self._end_ahead()
        if wish:
            ahead = _Ahead(wish, self._ahead.cancel if self._ahead else Cancel())
            self._ahead = ahead
            self._agenda.add(lambda: self._read_a_batch(ahead))

    def close(self) -> None:
        """Cancel all work, free the model, and wait for the thread to end."""
        self._end_ahead()
        for ticket in self._unfinished.copy():
            ticket.cancel.set()
        self._agenda.add(self._leave, ousts_guest=True)
        self._thread.join()

    def _serve(self) -> None:
        while not self._is_closed:
            self._agenda.next()()

    def _leave(self) -> None:
        self._is_closed = True
        self._unload()

    def _host(self, guest: Guest, cancel: Cancel) -> None:
        raise_if_set(cancel)
        if not (self._model and self._model.info.path == guest.model):
            if guest.engine is None:
                raise UnavailableError("That model is no longer loaded in Fireside's window.")
            self._load(Load(guest.model, guest.engine), cancel, guest.send)
        journal.note(doing="reply")
        model = self._loaded()
        for event in model.run(guest.turn(model.info), cancel, self._agenda):
            guest.send(event)

    def _end_ahead(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead:
            ahead.cancel.set()

    def _read_a_batch(self, ahead: _Ahead) -> None:
        """Each batch queues the next, behind any request that has come meanwhile."""

        def step() -> None:
            turn, is_whole = ahead.wish.turn, ahead.wish.is_whole
            ahead.batches = ahead.batches or self._loaded().read_ahead(turn, is_whole, ahead.cancel)
            if next(ahead.batches, None):
                self._agenda.add(lambda: self._read_a_batch(ahead))

        if ahead is self._ahead and not self._has_guest:  # Else each would undo the other.
            journal.note(doing="read")
            finishing(step)  # A failure will come again, and be shown, if the turn is asked for.
            journal.note(doing="")

    def _serve_one(self, ticket: Ticket, request: Request) -> None:
        def send(answer: Answer) -> None:
            self._deliver(ticket, answer)

        journal.note(doing=_DOING.get(type(request), "read"))
        done = finishing(lambda: self._handle(request, ticket.cancel, send))
        journal.note(doing="reply" if self._has_guest else "")
        self._unfinished.discard(ticket)
        send(done)

    def _handle(self, request: Request, cancel: Cancel, send: Callable[[Answer], None]) -> None:
        match request:
            case Load():
                self._load(request, cancel, send)
            case Unload():
                self._unload()
                journal.note(model="")
                send(Unloaded())
            case ShowPrompt(turn):
                raise_if_set(cancel)
                send(self._loaded().view(turn, cancel))
            case Count(text):
                send(self._loaded().count(text, cancel))
            case SaveCache() if self._model:
                self._model.context.save()
            case DeleteCache(chat):
                if self._model:
                    self._model.forget(chat)
                CacheFolder().forget_chat(chat)
            case TurnRequest():
                for event in self._loaded().run(request, cancel):
                    send(event)

    def _load(self, request: Load, cancel: Cancel, send: Callable[[Answer], object]) -> None:
        raise_if_set(cancel)
        journal.note(model=str(request.path), state="")
        try:
            # Imported here, so that the engine starts on this thread and after the window.
            from fireside.engine.loaded_model import LoadedModel
            from fireside.models.inspect import inspect_model

            file = inspect_model(request.path)  # Most bad files thus leave the model in use.
            self._unload()
            send(Unloaded())
            self._model = LoadedModel(file, request.engine, cancel, send, tunes=request.tunes)
            send(self._model.info)
        finally:
            journal.note(model=str(self._model.info.path) if self._model else "")

    def _loaded(self) -> "LoadedModel":
        if self._model is None:
            raise ModelError("No model is loaded.")
        return self._model

    def _unload(self) -> None:
        model, self._model = self._model, None
        if model:
            model.close()
