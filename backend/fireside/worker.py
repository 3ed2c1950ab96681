"""The one thread that owns the model. Requests go in; events come out, each with its ticket."""

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fireside.files import journal
from fireside.files.cache_folder import CacheFolder
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.engine import Engine
from fireside.values.errors import FiresideError, ModelError, for_user
from fireside.values.events import Event, PromptView
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest

if TYPE_CHECKING:
    from fireside.loaded import LoadedModel


@dataclass(frozen=True)
class Load:
    """Answered with `Progress` events and a `ModelInfo`."""

    path: Path
    engine: Engine = field(default_factory=Engine)
    tunes: bool = False


@dataclass(frozen=True)
class Unload:
    """Answered with `Unloaded`."""


@dataclass(frozen=True)
class Unloaded:
    """No model is loaded now. A `Load` says so too, once its file has passed the first checks."""


@dataclass(frozen=True)
class ShowPrompt:
    """Answered with a `PromptView`."""

    turn: TurnRequest


@dataclass(frozen=True)
class Count:
    """Answered with the number of tokens in the text."""

    text: str


@dataclass(frozen=True)
class Leave:
    """The chat has been left: save its state now, before anyone waits for that."""


@dataclass(frozen=True)
class Forget:
    """Delete all that the engine and the cache hold of a chat."""

    chat: str


@dataclass(frozen=True)
class ReadAhead:
    """A turn that may come. It is no request: nobody waits for it, and it is never answered."""

    turn: TurnRequest
    is_whole: bool
    """Whether its last message is taken as finished."""

    def leads_to(self, later: TurnRequest) -> bool:
        """Whether `later` will use most of what is being read for this."""
        *earlier, last = self.turn.messages
        before = replace(self.turn, messages=tuple(earlier))
        same_history = replace(later, messages=later.messages[:-1]) == before
        typed = last.content if self.is_whole else last.content.rstrip()
        return same_history and later.messages[-1].content.startswith(typed)


@dataclass(frozen=True)
class Done:
    """The last answer to every request."""

    error: FiresideError | None = None


Request = Load | Unload | ShowPrompt | Count | Leave | Forget | TurnRequest
Answer = Event | ModelInfo | PromptView | Unloaded | int | Done
_DOING = {Load: "load", TurnRequest: "reply", Unload: "save", Leave: "save"}


@dataclass(frozen=True, eq=False)
class Ticket:
    """A request's identity. Its `cancel` is set directly: a message would wait in the queue."""

    cancel: Cancel = field(default_factory=Cancel)


def finishing(work: Callable[[], object]) -> Done:
    """Run `work` on a background thread, where no exception may get lost."""
    try:
        work()
    except Exception as error:
        return Done(for_user(error))
    return Done()


@dataclass(eq=False)
class _Ahead:
    wish: ReadAhead
    cancel: Cancel
    batches: Iterator[object] | None = None


class Worker:
    def __init__(self, deliver: Callable[[Ticket, Answer], object]) -> None:
        """`deliver` is called on the worker's thread."""
        self._deliver = deliver
        self._requests: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._ahead: _Ahead | None = None
        self._unfinished: set[Ticket] = set()
        self._model: LoadedModel | None = None
        self._thread = threading.Thread(target=self._serve, name="fireside-worker", daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> Ticket:
        ticket, ahead = Ticket(), self._ahead
        if ahead and isinstance(request, TurnRequest) and ahead.wish.leads_to(request):
            # The batch under way is this turn's now: it is finished, unless the turn is stopped.
            ticket, self._ahead = Ticket(ahead.cancel), None
        elif not isinstance(request, ShowPrompt | Count):  # These two fit between its batches.
            self._end_ahead()
        self._unfinished.add(ticket)
        self._requests.put(lambda: self._serve_one(ticket, request))
        return ticket

    def read_ahead(self, wish: ReadAhead | None) -> None:
        """Replace what is done while no request waits. Call it on the thread that submits."""
        # Typing must not abort each batch, or a long history would never be read.
        same_chat = self._ahead and wish and self._ahead.wish.turn.chat == wish.turn.chat
        if self._ahead and not same_chat:
            self._end_ahead()
        if wish:
            ahead = _Ahead(wish, self._ahead.cancel if self._ahead else Cancel())
            self._ahead = ahead
            self._requests.put(lambda: self._read_a_batch(ahead))

    def close(self) -> None:
        """Cancel all work, free the model, and wait for the thread to end."""
        self._end_ahead()
        for ticket in self._unfinished.copy():
            ticket.cancel.set()
        self._requests.put(None)
        self._thread.join()

    def _serve(self) -> None:
        for work in iter(self._requests.get, None):
            work()
        self._unload()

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
                self._requests.put(lambda: self._read_a_batch(ahead))

        if ahead is self._ahead:
            journal.note(doing="read")
            finishing(step)  # A failure will come again, and be shown, if the turn is asked for.
            journal.note(doing="")

    def _serve_one(self, ticket: Ticket, request: Request) -> None:
        def send(answer: Answer) -> None:
            self._deliver(ticket, answer)

        journal.note(doing=_DOING.get(type(request), "read"))
        done = finishing(lambda: self._handle(request, ticket.cancel, send))
        journal.note(doing="")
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
            case Leave() if self._model:
                self._model.context.save()
            case Forget(chat):
                if self._model:
                    self._model.forget(chat)
                CacheFolder().forget_chat(chat)
            case TurnRequest():
                for event in self._loaded().run(request, cancel):
                    send(event)

    def _load(self, request: Load, cancel: Cancel, send: Callable[[Answer], None]) -> None:
        raise_if_set(cancel)
        journal.note(model=str(request.path), state="")
        try:
            # Imported here, so that the engine starts on this thread and after the window.
            from fireside.library.inspect import inspect_model
            from fireside.loaded import LoadedModel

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
