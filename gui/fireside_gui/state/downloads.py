"""Model downloads, which run on background threads while the user chats."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from fireside.files import keys
from fireside.models import locate, names, owned
from fireside.models.missing_projector import about_missing_projector, is_projector_missing
from fireside.models.source import parse_source
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, GatedError, ModelError
from fireside.values.events import Progress
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models


@dataclass(eq=False)
class Download:
    """One download that is running, paused or failed."""

    source: str
    progress: Progress | None = None
    error: FiresideError | None = None
    alert: Alert | None = None
    ticket: Ticket | None = None
    """With none, it is paused or has failed."""

    @property
    def name(self) -> str:
        return names.stem(self.source.rstrip("/")) or self.source


class _Downloaded(NamedTuple):
    path: Path
    is_for_embedding: bool
    lacks_projector: bool


class Downloads(QObject):
    """Starts, pauses and discards downloads, and announces those that finish."""

    changed = Signal()
    progressed = Signal()
    embedding_model_wanted = Signal(Path)

    def __init__(
        self,
        parent: QObject,
        backend: Backend,
        alerts: Alerts,
        models: Models,
        local_models: LocalModels,
    ) -> None:
        super().__init__(parent)
        self.all: dict[str, Download] = {}
        self._backend, self._alerts, self._models, self._local_models = (
            backend,
            alerts,
            models,
            local_models,
        )

    def offer_unfinished(self) -> None:
        """Offer to resume partial downloads. None resumes until the user asks."""

        def resume() -> None:
            for each in waiting:
                self.start(each.source)

        for each in (it for it in owned.unfinished() if it.done):
            progress = Progress("download", each.done, each.total)
            self.all.setdefault(each.source, Download(each.source, progress))
        if waiting := [each for each in self.all.values() if not each.ticket]:
            remedy = AlertAction("Resume", resume)
            unfinished = ", ".join(each.name for each in waiting)
            self._alerts.show(Alert(f"Partly downloaded: {unfinished}.", remedy, is_error=False))
        self.changed.emit()

    def start(self, source: str, token: str = "") -> None:
        """Start or resume a download. If no model is in use, this one is loaded when it arrives."""

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.models.hub import TOKEN_NAME
            from fireside.models.inspect import inspect_file

            if token and not keys.put(TOKEN_NAME, token):
                send(keys.NO_KEYRING)
            path, is_for_embedding = locate.pull(source, cancel, send), False
            with suppress(ModelError):  # Loading it will say what is wrong.
                is_for_embedding = inspect_file(path).is_for_embedding
            send(_Downloaded(path, is_for_embedding, is_projector_missing(path)))

        source = str(parse_source(source) or source)
        download = self.all.setdefault(source, Download(source))
        if download.ticket is None:
            self._local_models.erase_deleted()
            download.error = None
            if download.alert:
                self._alerts.dismiss(download.alert)
            download.ticket = self._backend.spawn(job, functools.partial(self._on_answer, download))
        if not self._models.has_any:
            self._models.await_download(download.name, download.ticket)
        self.changed.emit()

    def pause(self, download: Download) -> None:
        self._backend.abandon(download.ticket)
        self._end(download, None)

    def discard(self, download: Download) -> None:
        self.pause(download)
        self.all.pop(download.source, None)
        self._backend.spawn(lambda *_: owned.discard(download.source), id)
        self.changed.emit()

    def on_model_cancelled(self, ticket: Ticket) -> None:
        for download in [each for each in self.all.values() if each.ticket is ticket]:
            self.pause(download)

    def _on_answer(self, download: Download, answer: Progress | _Downloaded | str | Done) -> None:
        is_awaited = download.ticket is self._models.awaited
        match answer:
            case Progress():
                download.progress = answer
                self.progressed.emit()
                if is_awaited:
                    self._models.advance(answer)
            case str():
                self._alerts.show(Alert(answer, is_error=False))
            case _Downloaded():
                del self.all[download.source]
                self._local_models.refresh()
                self._announce(answer, is_awaited)
            case Done(error):
                self._end(download, error)

    def _announce(self, model: _Downloaded, is_awaited: bool) -> None:
        path = model.path
        if model.lacks_projector:
            self._alerts.show(Alert(about_missing_projector(path)))
        if model.is_for_embedding:
            text = f"{names.stem(path.name)} is here. It is an embedding model, which cannot chat."
            choose = functools.partial(self.embedding_model_wanted.emit, path)
            remedy = AlertAction("Use for collections", choose)
            self._alerts.show(Alert(text, remedy, is_error=False))
        elif is_awaited:
            self._local_models.use(path)
        elif not model.lacks_projector:
            verb = "Load it again" if path == self._models.path else "Use it"
            remedy = AlertAction(verb, lambda: self._local_models.use(path))
            self._alerts.show(Alert(f"{names.stem(path.name)} is here.", remedy, is_error=False))

    def _end(self, download: Download, error: FiresideError | None) -> None:
        ticket, download.ticket = download.ticket, None
        if ticket and ticket is self._models.awaited:
            self._models.cancel()
        if error and not isinstance(error, CancelledError):
            download.alert = Alert(
                str(error), AlertAction("Try again", lambda: self.start(download.source))
            )
            if isinstance(error, GatedError):
                remedy = AlertAction("Enter a token", self._models.browser_requested.emit)
                download.alert = Alert(error.cause, remedy)
            self._alerts.show(download.alert)
        if download.progress:  # The model may be whole, with only its projector to come.
            self._local_models.refresh()
        download.error = error
        self.changed.emit()
