"""The memory that the suggested models are chosen for."""

from PySide6.QtCore import QObject, Signal

from fireside.models import catalogue
from fireside.sizing.free_memory import FreeMemory
from fireside.values.cancel import Cancel
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models


class Suggestions(QObject):
    """Finds the free memory in the background, with the GPUs' even before any model has run."""

    changed = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, models: Models, local_models: LocalModels
    ) -> None:
        super().__init__(parent)
        self._backend, self._models, self._local_models = backend, models, local_models
        self._measured: FreeMemory | None = None
        self._ticket: Ticket | None = None

    @property
    def free(self) -> FreeMemory | None:
        """What a model could have in place of the one in use, or `None` until that is known."""
        if self._models.info and self._local_models.free.ram:
            return self._local_models.free
        return self._measured

    def measure_once(self) -> None:
        if not self._ticket:
            self.measure()

    def measure(self) -> None:
        def job(_cancel: Cancel, send: Listener) -> None:
            send(catalogue.memory_to_suggest_for())

        self._backend.abandon(self._ticket)
        self._ticket = self._backend.spawn(job, self._on_answer)

    def _on_answer(self, answer: FreeMemory | Done) -> None:
        if isinstance(answer, FreeMemory):
            self._measured = answer
            self.changed.emit()
