"""Bringing chats in, in the background and one source at a time."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.chats.database import Database, database_path
from fireside.chats.importing.nearby import Nearby, chats_nearby
from fireside.chats.importing.report import NoChatsError, Report
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.wording import count
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.settings import Settings

Otherwise = Callable[[Path], object] | None
_RELIST_MS = 1000
_MOST_NAMED = 2


class Imports(QObject):
    """Queues paths to import, runs each on a thread, and reports the total in an alert."""

    changed = Signal()
    mended = Signal()
    """An import has ended, and has changed chats that were here before it."""
    warnings_requested = Signal(list)

    def __init__(
        self,
        parent: QObject,
        backend: Backend,
        alerts: Alerts,
        repository: ChatRepository,
        settings: Settings,
    ) -> None:
        super().__init__(parent)
        self.progress: Progress | None = None
        self._backend, self._alerts, self._repository = backend, alerts, repository
        self._settings = settings
        self._waiting: deque[tuple[Path, Otherwise]] = deque()
        self._running: Ticket | None = None
        self._report = Report()
        self._relist = QTimer(self, singleShot=True, interval=_RELIST_MS)
        self._relist.timeout.connect(repository.changed)

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def take(self, *paths: Path, otherwise: Otherwise = None) -> None:
        """A path that turns out to hold no chats goes to `otherwise`."""
        self._waiting += ((path, otherwise) for path in paths)
        if self._waiting and not self._running:
            self._begin_next()

    def stop(self) -> None:
        self._waiting.clear()
        if self._running:
            self._running.cancel.set()

    def offer_nearby(self, *, if_first_time: bool = False) -> None:
        """Look for other apps' chats on this computer, and offer to import them."""

        def offer(answer: list[Nearby] | Done) -> None:
            if isinstance(answer, Done):
                return
            if answer:
                found = ", ".join(f"{count(each.chats, 'chat')} in {each.app}" for each in answer)
                remedy = AlertAction("Import", lambda: self.take(*(each.folder for each in answer)))
                text = f"Found {found}. Fireside can copy them, and leaves the originals alone."
                self._alerts.show(Alert(text, remedy, is_error=False, stays=True))
                self._settings.set("offered_import", True)
            elif not if_first_time:
                text = "No chats of Jan, LM Studio or GPT4All were found on this computer."
                self._alerts.show(Alert(text, is_error=False))

        if not (if_first_time and self._settings.get("offered_import", False)):
            self._backend.spawn(lambda cancel, send: send(chats_nearby(cancel)), offer)

    def _begin_next(self) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.chats.importing.run import Import

            with closing(Database(database_path())) as database:
                Import(database, report, cancel, send).take(path)

        def listen(answer: Progress | Done) -> None:
            if isinstance(answer, Progress):
                self.progress = answer
                if not self._relist.isActive():
                    self._relist.start()
                self.changed.emit()
                return
            if otherwise and isinstance(answer.error, NoChatsError):
                otherwise(path)
            elif answer.error:
                self._alerts.show(Alert(str(answer.error)))
            self._running = self.progress = None
            self._begin_next() if self._waiting else self._finish()

        (path, otherwise), report = self._waiting.popleft(), self._report
        self._running = self._backend.spawn(job, listen)
        self.changed.emit()

    def _finish(self) -> None:
        report, self._report = self._report, Report()
        if report.outcomes or report.warnings or report.was_stopped:
            text, warnings, remedy = str(report), report.warnings, None
            if len(warnings) > _MOST_NAMED:
                text += f" There were {count(len(warnings), 'problem')}."
                remedy = AlertAction("Show them", lambda: self.warnings_requested.emit(warnings))
            else:
                text = " ".join([text, *warnings])
            self._alerts.show(Alert(text, remedy, is_error=False))
            # Refreshes the sidebar, and marks the database as due for a backup.
            self._repository.save(relists=True)
            if report.outcomes["grown"] or report.outcomes["mended"]:
                self.mended.emit()
        self.changed.emit()
