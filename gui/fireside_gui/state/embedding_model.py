"""The embedding model: getting one, choosing one, and having it loaded for queries."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fireside.embedding import choice
from fireside.values.errors import FiresideError
from fireside.values.events import Progress
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Job

if TYPE_CHECKING:
    from fireside.embedding.embedder import Embedder


class EmbeddingModel(QObject):
    """The choice that the window shares with the terminal. Only `install` uses the network."""

    changed = Signal()
    replaced = Signal()

    def __init__(self, parent: QObject, backend: Backend) -> None:
        super().__init__(parent)
        self.path: Path | None = None
        self.progress: Progress | None = None
        self.problem = ""
        self._backend = backend
        self._coming: Ticket | None = None
        self._loaded: Embedder | None = None
        self._loading = threading.Lock()

    @property
    def is_coming(self) -> bool:
        return self._coming is not None

    def for_queries(self) -> "Embedder | None":
        """Return the chosen model, loading it if need be. This is for a background thread."""
        from fireside.embedding.embedder import Embedder

        with self._loading:
            path = self.path
            if self._loaded and self._loaded.path != path:
                self._loaded.close()
                self._loaded = None
            if path and not self._loaded:
                self._loaded = Embedder(path)
            return self._loaded

    def refresh(self) -> None:
        before = self.path
        try:
            self.path = choice.chosen_model()
        except FiresideError as error:
            self.problem = str(error)
        if self.path != before:
            if self._loaded:  # Free the old one now.
                self._backend.spawn(lambda *_: self.for_queries(), id)
            self.replaced.emit()
        self.changed.emit()

    def install(self) -> None:
        """Download the suggested model, and choose it."""
        self._change(choice.install_suggested)

    def choose(self, path: Path | None) -> None:
        self._change(lambda *_: choice.choose_model(path))

    def cancel(self) -> None:
        """Stop the download. The next one goes on from there."""
        self._backend.abandon(self._coming)
        self._on_answer(Done())

    def close(self) -> None:
        self.path = None
        if loaded := self._loaded:
            loaded.close()

    def _change(self, job: Job) -> None:
        self._backend.abandon(self._coming)
        self.problem, self._coming = "", self._backend.spawn(job, self._on_answer)
        self.changed.emit()

    def _on_answer(self, answer: Progress | Done) -> None:
        if isinstance(answer, Progress):
            self.progress = answer
            self.changed.emit()
        else:
            self._coming = self.progress = None
            self.problem = str(answer.error or "")
            self.refresh()
