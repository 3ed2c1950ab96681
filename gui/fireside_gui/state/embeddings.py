"""Computing the collections' embeddings in the background, when nothing else needs the machine."""

import functools
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.native import cpu
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError
from fireside.values.events import Progress
from fireside.values.wording import count
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.collection import Collection, Library, throttled
from fireside_gui.state.embedding_model import EmbeddingModel

if TYPE_CHECKING:
    from fireside.documents.collections import CollectionInfo

_POWER_CHECK_MS = 10_000


class Embeddings(QObject):
    """Works through one collection at a time. It pauses on battery, and for any reply."""

    changed = Signal()
    progressed = Signal()
    """There are more vectors, or other ones."""

    def __init__(
        self,
        parent: QObject,
        backend: Backend,
        library: Library,
        collections: Callable[[], Iterable[Collection]],
    ) -> None:
        super().__init__(parent)
        self.model = EmbeddingModel(self, backend)
        self.problem = ""
        self._backend, self._library, self._collections = backend, library, collections
        self._identity = ""
        """That of the model, once a job has looked."""
        self._running: tuple[Collection, Ticket] | None = None
        self._is_replying = self._is_on_battery = False
        self._power = QTimer(self, singleShot=True, interval=_POWER_CHECK_MS)
        self._power.timeout.connect(self.go_on)
        self.model.changed.connect(self.changed)
        self.model.replaced.connect(self._start_over)

    def why_waiting(self, collection: Collection) -> str:
        """Say why a collection's embeddings are not being computed, if it lacks any."""
        info = collection.info
        if collection.embedding or not (info and self._lacks_vectors(collection)):
            return ""
        if self._is_on_battery:
            cause = "are paused on battery"
        elif self._is_replying:
            cause = "are paused while a reply is written"
        elif self.problem:
            cause = "have stopped"
        else:
            cause = "are waiting for their turn" if self._is_busy_with_other(collection) else ""
        done = info.embedded if self._identity in ("", info.model) else 0
        return cause and f"Embeddings {cause} · {done:,} of {count(info.passages, 'passage')}"

    def refresh(self) -> None:
        """Follow the terminal's choice of a model, and try again after a failure."""
        self.problem = ""
        self.model.refresh()
        self.go_on()

    def set_replying(self, is_replying: bool) -> None:
        if is_replying != self._is_replying:
            self._is_replying = is_replying
            self.go_on()

    def go_on(self) -> None:
        """Start the next collection, or pause, as things stand now."""
        if waiting := next(filter(self._lacks_vectors, self._collections()), None):
            self._is_on_battery = cpu.is_on_battery()
            self._power.start()
        if self._is_replying or self._is_on_battery:
            self._stop_any()
        elif waiting and not self._running and not self.problem:
            self._begin(waiting)
        self.changed.emit()

    def stop(self, collection: Collection) -> None:
        if self._running and self._running[0] is collection:
            self._stop_any()
            self._power.start()

    def close(self) -> None:
        self._power.stop()
        self._stop_any()
        self.model.path = None  # So that no more work begins.
        self._library.free_model()

    def _is_busy_with_other(self, collection: Collection) -> bool:
        return self._running is not None and self._running[0] is not collection

    def _lacks_vectors(self, collection: Collection) -> bool:
        info = collection.info
        if not (self.model.path and info and info.passages) or collection.is_being_indexed:
            return False
        return info.embedded < info.passages or info.model != self._identity

    def _start_over(self) -> None:
        self._stop_any()
        self._identity = self.problem = ""
        self._backend.spawn(lambda *_: self._library.free_model(), id)
        self.go_on()
        self.progressed.emit()

    def _stop_any(self) -> None:
        if self._running:
            (collection, ticket), self._running = self._running, None
            self._backend.abandon(ticket)
            collection.embedding = None

    def _begin(self, collection: Collection) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.embedding.background import BackgroundEmbedder

            assert path
            with closing(BackgroundEmbedder(path)) as embedder:
                send(embedder.identity)
                self._library().embed(collection.name, embedder, cancel, throttled(send))
            send(self._library().info(collection.name))

        path, listener = self.model.path, functools.partial(self._on_answer, collection)
        self._running = collection, self._backend.spawn(job, listener)

    def _on_answer(
        self, collection: Collection, answer: "str | Progress | CollectionInfo | Done"
    ) -> None:
        match answer:
            case str():
                self._identity = answer
            case Progress(done=done, total=total):
                assert collection.info
                collection.embedding = answer if done < total else None
                collection.info = replace(collection.info, embedded=done, model=self._identity)
                self.progressed.emit()
                self.changed.emit()
            case Done(error):
                self._running = collection.embedding = None
                self.problem = "" if isinstance(error, CancelledError) else str(error or "")
                self.go_on()
            case _:
                collection.info = answer
