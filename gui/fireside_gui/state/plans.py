"""How each listed model would be loaded, worked out in the background for those on show."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from fireside.models.listing import LocalModel
from fireside.sizing.free_memory import FreeMemory
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.plan import LoadPlan
from fireside.values.work import Done
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.models import Models


class _Question(NamedTuple):
    model: LocalModel
    engine: Engine
    free: FreeMemory


class ModelPlans(QObject):
    """Answers at once with what it knows, and signals when it knows better."""

    changed = Signal()

    def __init__(self, parent: QObject, backend: Backend, models: Models) -> None:
        super().__init__(parent)
        self._backend, self._models = backend, models
        self._asked: dict[Path, _Question] = {}
        self._waiting: dict[Path, _Question] = {}
        self._plans: dict[Path, LoadPlan | None] = {}
        self._is_working = False

    def of(self, model: LocalModel, free: FreeMemory) -> LoadPlan | None:
        """Return the latest plan. There is none at first, nor if the engine refuses the file."""
        question = _Question(model, self._models.engine_of(model.path), free)
        if model.is_usable and free.ram and self._asked.get(model.path) != question:
            self._asked[model.path] = self._waiting[model.path] = question
            self._work()
        return self._plans.get(model.path)

    def _work(self) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.models.plans import Plans

            with closing(Plans()) as plans:
                while self._waiting:  # The window's thread only adds to it.
                    path = next(iter(self._waiting.copy()))
                    try:
                        send((path, plans.of(*self._waiting.pop(path), cancel)))
                    except ModelError:  # Loading it will say what is wrong.
                        send((path, None))

        if self._waiting and not self._is_working:
            self._is_working = True
            self._backend.spawn(job, self._on_answer)

    def _on_answer(self, answer: tuple[Path, LoadPlan | None] | Done) -> None:
        if isinstance(answer, Done):
            self._is_working = False
            if not answer.error:
                self._work()
        elif self._plans.get(path := answer[0]) != answer[1]:
            self._plans[path] = answer[1]
            self.changed.emit()
