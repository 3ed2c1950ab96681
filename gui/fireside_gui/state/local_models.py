"""The models on this computer, and whether they fit."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.models import listing, names, owned
from fireside.models.listing import LocalModel
from fireside.sizing.free_memory import FreeMemory, free_memory
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError
from fireside.values.plan import LoadPlan, MemoryUse
from fireside.values.work import Done, Ticket, finishing
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.models import Models
from fireside_gui.state.plans import ModelPlans

_UPDATE_DELAY_MS = 400
_MAX_PAUSE_SECONDS = 0.3


class LocalModels(QObject):
    """The list of local models, scanned in the background, with deletion and Undo."""

    changed = Signal()

    def __init__(self, parent: QObject, backend: Backend, alerts: Alerts, models: Models) -> None:
        super().__init__(parent)
        self.folders: list[Path] = []
        self.free = FreeMemory()
        """The memory that a model could have in place of the one in use."""
        self._backend, self._alerts, self._models = backend, alerts, models
        self._plans = ModelPlans(self, backend, models)
        self._plans.changed.connect(self.changed)
        self._listed: dict[Path, LocalModel] = {}
        self._scan: Ticket | None = None
        self._is_stale = False
        self._undo: Alert | None = None
        self._update_timer = QTimer(self, singleShot=True, interval=_UPDATE_DELAY_MS)
        self._update_timer.timeout.connect(self.changed)
        self._model_received = threading.Semaphore(0)
        models.loaded.connect(self.refresh)
        alerts.changed.connect(self._erase_when_undo_is_gone)

    @property
    def is_scanning(self) -> bool:
        return self._scan is not None

    def models(self) -> list[LocalModel]:
        """Return the chat models: those used lately, then the others by name."""
        return [each for each in self.models_of_every_use() if each.is_for_chat]

    def models_of_every_use(self) -> list[LocalModel]:
        places = {path: place for place, path in enumerate(self._models.recent())}

        def order(model: LocalModel) -> tuple[object, ...]:
            place = places.get(model.path, len(places))
            return place, not model.is_for_chat, not model.is_usable, model.name.lower()

        return sorted(self._listed.values(), key=order)

    def seeing(self) -> list[LocalModel]:
        """Return those of the `models` that can be used, and can see pictures."""
        return [each for each in self.models() if each.is_usable and self.can_see(each.path)]

    def can_see(self, path: Path) -> bool:
        """Whether a projector was found for the model, or is set for it."""
        is_found = path in self._listed and self._listed[path].can_see
        return is_found or self._models.engine_of(path).mmproj is not None

    def name_of(self, path: Path) -> str:
        return self._listed[path].name if path in self._listed else names.stem(path.name)

    def plan(self, path: Path) -> LoadPlan | None:
        """Return how a model is loaded, or else how it would be, once that is known."""
        info = self._models.live_info
        if info and info.path == path and not self._models.needs_reload:
            return info.plan
        model = self._listed.get(path)
        return self._plans.of(model, self.free) if model and model.is_for_chat else None

    def use(self, path: Path) -> None:
        self._models.open(path, name=self.name_of(path))

    def refresh(self) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            def on_new(model: LocalModel) -> None:
                """Wait until the GUI thread has the model, since reading headers holds the GIL."""
                send(model)
                self._model_received.acquire(timeout=_MAX_PAUSE_SECONDS)

            listed = listing.scan(cancel, recent, on_new, uses=listing.EVERY_USE)
            send((listed, listing.folders()))
            free = free_memory(asks_gpus=False)
            with suppress(ModelError):  # A load will say why the engine cannot start.
                free = free_memory()
            send(free.plus(held))

        self._is_stale = self.is_scanning
        if not self.is_scanning:
            info, recent = self._models.live_info, self._models.recent()
            held = info.held if info else MemoryUse()
            self._scan = self._backend.spawn(job, self._on_scan)

    def add_folder(self, folder: Path) -> None:
        self._change(lambda: listing.add_folder(folder))

    def remove_folder(self, folder: Path) -> None:
        self._change(lambda: listing.remove_folder(folder))

    def forget(self, model: LocalModel) -> None:
        self._models.forget(model.path)
        self._change(lambda: listing.forget(model.path))

    def delete(self, model: LocalModel) -> None:
        def move_to_trash() -> None:
            owned.move_to_trash(model.path)
            self.forget(model)
            self._undo = self._alerts.offer_undo(f"Deleted {model.name}.", undo)

        def undo() -> None:
            self._change(lambda: owned.restore(model.path))

        self.erase_deleted()
        self._change(move_to_trash)

    def erase_deleted(self) -> None:
        """End the chance to undo, and free the disk."""
        undo, self._undo = self._undo, None
        if undo:
            self._alerts.dismiss(undo)
        owned.erase_deleted()

    def _erase_when_undo_is_gone(self) -> None:
        def erase() -> None:
            if undo is self._undo:
                self.erase_deleted()

        if (undo := self._undo) and undo not in self._alerts:
            QTimer.singleShot(0, self, erase)  # Undo dismisses the alert before it acts.

    def _change(self, action: Callable[[], object]) -> None:
        self._backend.abandon(self._scan)
        self._scan = None
        if error := finishing(action).error:
            self._alerts.show(Alert(str(error)))
        self.refresh()

    def _on_scan(
        self, answer: FreeMemory | LocalModel | tuple[list[LocalModel], list[Path]] | Done
    ) -> None:
        match answer:
            case FreeMemory():
                self.free = answer
            case LocalModel():
                self._listed[answer.path] = answer
                self._model_received.release()
                if not self._update_timer.isActive():
                    self._update_timer.start()
            case Done(error):
                self._scan = None
                self._update_timer.stop()
                if error:
                    self._alerts.show(Alert(f"The models could not be listed. {error}"))
                if self._is_stale:
                    self.refresh()
                self.changed.emit()
            case (listed, folders):
                self._listed, self.folders = {each.path: each for each in listed}, folders
