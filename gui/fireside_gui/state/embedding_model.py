"""The embedding model: getting one, and choosing one."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.embedding import choice
from fireside.values.errors import FiresideError
from fireside.values.events import Progress
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Job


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

    @property
    def is_coming(self) -> bool:
        return self._coming is not None

    def refresh(self) -> None:
        before = self.path
        try:
            self.path = choice.chosen_model()
        except FiresideError as error:
            self.problem = str(error)
        if self.path != before:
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
