"""Loading other local models for a comparison, one at a time, on a second worker."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject

from fireside.files import journal
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import FiresideError, ModelError
from fireside.values.events import Progress
from fireside.values.info import ModelInfo
from fireside.values.work import Answer, Done, Load, Ticket, Unload
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.models import Models


@dataclass(eq=False)
class ModelUse:
    """A request for a model. It keeps the model loaded until it is released."""

    path: Path
    tokens: int
    """How long a chat the model should have room for."""
    progressed: Callable[[Progress], object]
    loaded: Callable[[ModelInfo, Engine], object]
    failed: Callable[[FiresideError], object]
    replaces: Callable[[str], object]
    """Gets the name of the window's model, if that must be unloaded to make room."""
    has_asked_for_room: bool = False


class SecondModel(QObject):
    """Serves the requests of all chats in order.

    A model that does not fit beside the window's has that one reloaded. While any request is left,
    the window's worker waits between unloading and loading, so the two never compete for memory,
    and messages and changes of model wait as they do for any load.
    """

    def __init__(self, parent: QObject, backend: Backend, models: Models) -> None:
        super().__init__(parent)
        self._backend, self._models = backend, models
        self._waiting: list[ModelUse] = []
        self._current: ModelUse | None = None
        self._ticket: Ticket | None = None
        """That of the current request's plan or load."""
        self._is_unloading = False
        models.changed.connect(self._serve_next)

    def request(self, *uses: ModelUse) -> None:
        self._waiting += uses
        self._serve_next()

    def release(self, use: ModelUse) -> None:
        """Withdraw a request, or unload its model once the replies on it have ended."""
        if use is self._current:
            self._backend.abandon(self._ticket)
            self._current, self._is_unloading = None, True
            self._backend.submit_to_second(Unload(), self._on_unload)
        elif use in self._waiting:
            self._waiting.remove(use)
            self._serve_next()

    def _serve_next(self) -> None:
        backend, models = self._backend, self._models
        if self._current or self._is_unloading:
            return
        if not self._waiting:
            backend.hold_loads(False)
        elif not models.loading or (backend.holds_loads and not models.info):
            backend.hold_loads(True)
            use = self._current = self._waiting.pop(0)
            self._plan(use, models.live_info) if models.live_info else self._load(use)

    def _plan(self, use: ModelUse, loaded: ModelInfo) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.engine.beside import fits_beside

            send(fits_beside(loaded, use.path, engine, use.tokens, cancel))

        def listen(answer: bool | Done) -> None:
            if answer is True:
                self._load(use)
            elif answer is False:
                self._make_room(use, loaded.name)
            elif answer.error:
                self._fail(use, answer.error)

        engine = self._models.engine_of(use.path)
        self._ticket = self._backend.spawn(job, listen)

    def _make_room(self, use: ModelUse, name: str) -> None:
        models = self._models
        if use.has_asked_for_room:  # The reload has failed, or the user has cancelled it.
            self._fail(use, ModelError(f"It does not fit in memory beside {name}."))
            return
        use.has_asked_for_room = True
        if models.info and not models.loading:
            use.replaces(name)
            models.open(models.info.path, name=name)
        self._current = None
        self._waiting.insert(0, use)
        self._serve_next()

    def _load(self, use: ModelUse) -> None:
        self._backend.stop_reading_ahead()  # It would lower the speed that is being compared.
        load = Load(use.path, self._models.engine_of(use.path))
        listen = functools.partial(self._on_load, use, load.engine)
        self._ticket = self._backend.submit_to_second(load, listen)

    def _on_load(self, use: ModelUse, engine: Engine, answer: Answer) -> None:
        match answer:
            case Progress():
                use.progressed(answer)
            case ModelInfo():
                use.loaded(answer, engine)
            case Done(error) if error:
                self._fail(use, error)

    def _fail(self, use: ModelUse, error: FiresideError) -> None:
        self.release(use)
        use.failed(error)

    def _on_unload(self, answer: Answer) -> None:
        if isinstance(answer, Done):
            # The two workers share one crash journal.
            journal.note(model=str(self._models.loading or self._models.path or ""))
            self._is_unloading = False
            self._serve_next()
