"""The loaded model, and the download or load that will replace it."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.chats.chat_setup import ModelRef
from fireside.files.paths import expanded
from fireside.files.record import Json
from fireside.models import names
from fireside.remote.service import RemoteModel
from fireside.values import wording
from fireside.values.engine import Engine
from fireside.values.errors import CancelledError, FiresideError, GpuError
from fireside.values.events import Notice, Progress
from fireside.values.info import ModelInfo
from fireside.values.options import valid_among
from fireside.values.sampling import Sampling
from fireside.values.work import Answer, Done, Load, Ticket, Unload, Unloaded
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend
from fireside_gui.state.settings import Settings, with_option

_RECENT_COUNT = 8
_WHEN_TUNED = "This model now uses these, wherever its engine settings are automatic."


class Models(QObject):
    """Loads, unloads and switches the window's model, and keeps each model's engine options."""

    changed = Signal()
    progressed = Signal()
    loaded = Signal()
    download_cancelled = Signal(object)
    chat_requested = Signal()
    browser_requested = Signal()
    engine_requested = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, settings: Settings, alerts: Alerts
    ) -> None:
        super().__init__(parent)
        self.info: ModelInfo | None = None
        self.remote: RemoteModel | None = None
        """A model on another computer that is in use. There is then no `info`."""
        self.path: Path | None = None
        """The model that the engine's options are for: the loaded one, or one that failed."""
        self.coming = ""
        """The name of the model that is being downloaded or loaded."""
        self.progress: Progress | None = None
        self._backend = backend
        self._settings = settings
        self._alerts = alerts
        self.awaited: Ticket | None = None
        """The download whose model will be opened."""
        self._load: Ticket | None = None
        self.loading: Path | None = None
        """The model that the worker has been asked to load, until it has answered."""
        self.switches = 0
        """How often the user has asked for a model."""
        self.has_switched = False
        """Whether the last such request was met. If not, the model before it may be in use."""
        self.engine_in_use = Engine()
        self.has_changed_file = False
        """Whether the loaded model's file was changed, so that the next reply must load it anew."""

    @property
    def is_ready(self) -> bool:
        return bool(self.remote or (self.info and not self.has_changed_file)) and self._load is None

    @property
    def has_any(self) -> bool:
        """Whether a message would get a reply, now or after a wait."""
        return bool(self.info or self.remote or self.coming)

    @property
    def can_see(self) -> bool | None:
        """`None` if that is not known: no model is ready, or its server does not say."""
        if self.coming:
            return None
        return self.remote.can_see if self.remote else self.info.can_see if self.info else None

    @property
    def live_info(self) -> ModelInfo | None:
        """The loaded model as it is now: its context may have been resized since `info`."""
        live = self._backend.worker.info
        return live if live and self.info and live.path == self.info.path else self.info

    @property
    def name(self) -> str:
        return self.remote.title if self.remote else self.info.name if self.info else ""

    @property
    def in_use(self) -> ModelRef | None:
        if self.remote:
            return ModelRef(self.remote.title, address=self.remote.service.address)
        return ModelRef.of(self.info) if self.info else None

    @property
    def recommended_sampling(self) -> Sampling:
        return self.info.sampling if self.info else Sampling()

    @property
    def suspect(self) -> Path | None:
        """The model that was in use at a crash, until some model has loaded."""
        return Path(name) if (name := self._settings.get("suspect", "")) else None

    @property
    def engine(self) -> Engine:
        return self.engine_of(self.path) if self.path else Engine()

    @property
    def needs_reload(self) -> bool:
        is_stale = self.info is None or self.engine != self.engine_in_use
        return self.path is not None and is_stale and not self.coming

    def set_engine(self, name: str, value: object) -> None:
        assert self.path
        stored = self._settings.of_model(self.path, "engine", Json())
        self._settings.set_for_model(self.path, "engine", with_option(stored, Engine, name, value))
        self.changed.emit()

    def reload(self) -> None:
        assert self.path
        self.open(self.path)

    def tune(self) -> None:
        assert self.path
        self.open(self.path, tunes=True)

    def recent(self) -> list[Path]:
        return list(map(Path, self._settings.strings("recent")))

    def forget(self, path: Path) -> None:
        self._settings.set("recent", [str(each) for each in self.recent() if each != path])
        if self._settings.get("model", "") == str(path):
            self._settings.set("model", "")

    def open_last(self) -> None:
        if last := self._settings.get("model", ""):
            self.open(Path(last))

    def mark_suspect(self, path: Path) -> None:
        """Record that this model was in use at a crash, so that it is not loaded automatically."""
        self.path = path
        self._settings.set("suspect", str(path))
        self._settings.set("model", "")
        self.changed.emit()

    def remedy_for_none(self) -> AlertAction:
        """Return the button to offer when no model is loaded."""
        if suspect := self.suspect:
            return AlertAction("Load the model again", lambda: self.open(suspect))
        return AlertAction("Choose a model", self.browser_requested.emit)

    def ensure_open(self, path: Path) -> None:
        if not (self.is_ready and self.path == path):
            self.open(path)

    def open(self, path: Path, *, tunes: bool = False, name: str = "") -> None:
        self._start_pending(name or names.stem(path.name))
        path = expanded(path)
        request = Load(path, self.engine_of(path), tunes)
        ticket = self._backend.submit(
            request, lambda answer: self._on_load(ticket, request, answer)
        )
        self._load, self.loading = ticket, path
        self.changed.emit()

    def use_remote(self, model: RemoteModel) -> None:
        self.switches += 1
        self.has_switched = True
        self._unload(model)
        self.chat_requested.emit()

    def await_download(self, name: str, download: Ticket) -> None:
        """Show a download as the coming model, so that sent messages wait for it."""
        self._start_pending(name)
        self.awaited = download
        self.changed.emit()

    def cancel(self) -> None:
        download = self.awaited
        self._cancel_pending()
        self._signal_change()
        if download:
            self.download_cancelled.emit(download)

    def unload(self) -> None:
        self._unload(None)

    def engine_of(self, path: Path) -> Engine:
        return Engine(**valid_among(Engine, self._settings.of_model(path, "engine", Json())))

    def advance(self, progress: Progress) -> None:
        """Report the progress of the coming model's download or load."""
        self.progress = progress
        self.progressed.emit()

    def _unload(self, instead: RemoteModel | None) -> None:
        self._cancel_pending()
        self._backend.submit(Unload(), self._on_unload)
        self._backend.paint_frugally(False)
        self.info = self.path = None
        self._settings.set("model", "")
        self._set_remote(instead)
        self._signal_change()

    def _set_remote(self, model: RemoteModel | None) -> None:
        self.remote = model
        self._settings.set("remote_model", [model.service.address, model.name] if model else None)

    def _start_pending(self, name: str) -> None:
        # The first load keeps the alerts from start-up, which the user has not yet seen.
        if self.has_any or self.suspect:
            self._alerts.clear_all_chats()
        if not self.awaited:  # Loading a download is part of the same switch.
            self.switches += 1
        self._cancel_pending()
        self.coming, self.has_switched = name, False

    def _cancel_pending(self) -> None:
        if self._load:
            # Its answers are still handled, since it may already have unloaded the previous model.
            self._load.cancel.set()
        self.awaited = None  # The download itself goes on.
        self.coming, self.progress = "", None

    def _on_unload(self, answer: Answer) -> None:
        if isinstance(answer, Unloaded):  # A load cancelled too late may have set `info` again.
            self.info = None
            self._signal_change()

    def _on_load(self, ticket: Ticket, request: Load, answer: Answer) -> None:
        match answer:
            case Progress() if not ticket.cancel.is_set():
                self.advance(answer)
            case Notice(text):
                self._alerts.show(Alert(text, is_error=False))
            case Unloaded():
                self.info, self.path = None, request.path
                self.changed.emit()
            case ModelInfo() if not (self.remote and ticket.cancel.is_set()):
                self._on_loaded(answer, request.engine)
            case Done(error) if ticket is self._load:
                self._load = self.loading = None
                if request.tunes and self._was_stopped(error):  # Only the tuning was unwanted.
                    self.open(request.path)
                    return
                self._fail(error, self._remedy(error, request))

    def _was_stopped(self, error: FiresideError | None) -> bool:
        return (
            isinstance(error, CancelledError)
            and not (self.info or self.coming)
            and bool(self._settings.get("model", ""))
        )

    def _on_loaded(self, info: ModelInfo, engine: Engine) -> None:
        self.info, self.path, self.has_changed_file = info, info.path, False
        self.has_switched = True
        self._set_remote(None)
        self._backend.paint_frugally(info.takes_every_core)
        self._settings.set("suspect", "")
        self.engine_in_use = engine
        self._settings.set("model", str(info.path))
        recent = dict.fromkeys([str(info.path), *self._settings.strings("recent")])
        self._settings.set("recent", list(recent)[:_RECENT_COUNT])
        if info.plan.fit == "too large":
            text = f"{info.name} does not fit in the free memory, so it may be very slow or fail."
            remedy = AlertAction("Engine settings", self.engine_requested.emit)
            self._alerts.show(
                Alert(" ".join([text, *info.plan.advice[:1]]), remedy, is_error=False)
            )
        if info.tuning:
            self._alerts.show(Alert(f"{info.tuning} {_WHEN_TUNED}", is_error=False))
        self.loaded.emit()

    def _remedy(self, error: FiresideError | None, request: Load) -> AlertAction | None:
        def use_fewer_layers(count: int) -> None:
            self.set_engine("gpu_layers", count)
            self.reload()

        if isinstance(error, GpuError):
            count = error.fewer_layers
            return AlertAction(
                f"Try {wording.count(count, 'GPU layer')}", lambda: use_fewer_layers(count)
            )
        if self.path == request.path and request.engine != Engine():
            return AlertAction("Engine settings", self.engine_requested.emit)
        return AlertAction("Choose a model", self.browser_requested.emit)

    def _fail(self, error: FiresideError | None, remedy: AlertAction | None) -> None:
        if error and not isinstance(error, CancelledError):
            self._alerts.show(Alert(str(error), remedy))
        self._signal_change()

    def _signal_change(self) -> None:
        if not self.awaited and not self._load:
            self.coming, self.progress = "", None
        self.changed.emit()
