"""The loaded model, and the download or load that will replace it."""

import functools
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.library import locate, names
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError
from fireside.values.events import Progress
from fireside.values.info import ModelInfo
from fireside.worker import Answer, Done, Load, Ticket, Unload, Unloaded
from fireside_gui.state.alerts import Alert, Alerts, Remedy
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.settings import Settings

_RECENT_COUNT = 8


class Models(QObject):
    changed = Signal()
    progressed = Signal()
    loaded = Signal()
    browser_requested = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, settings: Settings, alerts: Alerts
    ) -> None:
        super().__init__(parent)
        self.info: ModelInfo | None = None
        self.coming = ""
        """The name of the model that is being downloaded or loaded."""
        self.progress: Progress | None = None
        self._backend = backend
        self._settings = settings
        self._alerts = alerts
        self._download: Ticket | None = None
        self._load: Ticket | None = None

    @property
    def is_ready(self) -> bool:
        return self.info is not None and self._load is None

    def known(self) -> list[Path]:
        """Return the models used lately, then the others that were downloaded."""
        return list(
            dict.fromkeys([*map(Path, self._settings.strings("recent")), *locate.downloaded()])
        )

    def open_last(self) -> None:
        if last := self._settings.get("model", ""):
            self.open(Path(last))

    def open(self, path: Path) -> None:
        self._begin(names.stem(path.name))
        # Forgotten until it has loaded, so that a file that kills the engine is not tried unasked.
        self._settings.set("model", "")
        self._settings.save()
        ticket = self._backend.submit(Load(path), lambda answer: self._on_load(ticket, answer))
        self._load = ticket
        self.changed.emit()

    def pull(self, source: str) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            send(locate.pull(source, cancel, send))

        self._begin(source.rstrip("/").rpartition("/")[2] or source)
        self._download = self._backend.spawn(job, functools.partial(self._on_download, source))
        self.changed.emit()

    def cancel(self) -> None:
        self._drop_work()
        self._settle()

    def unload(self) -> None:
        self._drop_work()
        self._backend.submit(Unload(), lambda answer: self._on_load(None, answer))
        self.info = None
        self._settle()

    def _begin(self, name: str) -> None:
        if self.coming or self.info:  # At start-up, what the alerts say is still news.
            self._alerts.clear()
        self._drop_work()
        self.coming = name

    def _drop_work(self) -> None:
        self._backend.abandon(self._download)
        if self._load:
            self._load.cancel.set()  # Still heard: it may have unloaded the model before it.
        self._download = None
        self.coming, self.progress = "", None

    def _on_download(self, source: str, answer: Progress | Path | Done) -> None:
        match answer:
            case Progress():
                self._advance(answer)
            case Path():
                self.open(answer)
            case Done(error):
                self._download = None
                self._fail(error, Remedy("Try again", lambda: self.pull(source)))

    def _on_load(self, ticket: Ticket | None, answer: Answer) -> None:
        is_wanted = ticket is not None and not ticket.cancel.is_set()
        match answer:
            case Progress() if is_wanted:
                self._advance(answer)
            case Unloaded():
                self.info = None
                self.changed.emit()
            case ModelInfo():
                self.info = answer
                recent = dict.fromkeys([str(answer.path), *self._settings.strings("recent")])
                self._settings.set("recent", list(recent)[:_RECENT_COUNT])
                self.loaded.emit()
            case Done(error) if ticket is self._load and ticket:
                self._load = None
                self._fail(error, Remedy("Choose a model", self.browser_requested.emit))

    def _advance(self, progress: Progress) -> None:
        self.progress = progress
        self.progressed.emit()

    def _fail(self, error: FiresideError | None, remedy: Remedy) -> None:
        if error and not isinstance(error, CancelledError):
            self._alerts.show(Alert(str(error), remedy))
        self._settle()

    def _settle(self) -> None:
        if not self._download and not self._load:
            self.coming, self.progress = "", None
            self._settings.set("model", str(self.info.path) if self.info else "")
        self.changed.emit()
