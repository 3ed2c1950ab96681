"""The one thread that owns the model. Requests go in; events come out, each with its ticket."""

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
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


class Worker:
    def __init__(self, deliver: Callable[[Ticket, Answer], object]) -> None:
        """`deliver` is called on the worker's thread."""
        self._deliver = deliver
        self._requests: queue.SimpleQueue[tuple[Ticket, Request] | None] = queue.SimpleQueue()
        self._unfinished: set[Ticket] = set()
        self._model: LoadedModel | None = None
        self._thread = threading.Thread(target=self._serve, name="fireside-worker", daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> Ticket:
        ticket = Ticket()
        self._unfinished.add(ticket)
        self._requests.put((ticket, request))
        return ticket

    def close(self) -> None:
        """Cancel all work, free the model, and wait for the thread to end."""
        for ticket in self._unfinished.copy():
            ticket.cancel.set()
        self._requests.put(None)
        self._thread.join()

    def _serve(self) -> None:
        for ticket, request in iter(self._requests.get, None):
            self._serve_one(ticket, request)
        self._unload()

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
            case Load(path, engine):
                self._load(path, engine, cancel, send)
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
                    self._model.context.discard(chat)
                CacheFolder().forget_chat(chat)
            case TurnRequest():
                for event in self._loaded().run(request, cancel):
                    send(event)

    def _load(
        self, path: Path, engine: Engine, cancel: Cancel, send: Callable[[Answer], None]
    ) -> None:
        raise_if_set(cancel)
        journal.note(model=str(path), state="")
        try:
            # Imported here, so that the engine starts on this thread and after the window.
            from fireside.library.inspect import inspect_model
            from fireside.loaded import LoadedModel

            file = inspect_model(path)  # Most bad files thus leave the model in use.
            self._unload()
            send(Unloaded())
            self._model = LoadedModel(file, engine, cancel, send)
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
