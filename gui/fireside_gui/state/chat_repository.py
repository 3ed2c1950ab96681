"""Saving chats from the window, and telling the user when the database fails."""

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.chats import backups
from fireside.chats.database import DamagedError, Database, NewerError, checkpoint, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.store import Change, Store
from fireside.values.errors import StorageError
from fireside.values.wording import count
from fireside.values.work import Done, finishing
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend

_RETRY_MS, _CHECKPOINT_MS = 2000, 5000
_FIRST_BACKUP_MS, _NEXT_BACKUP_MS = 5000, 11 * 60_000
_Item = TypeVar("_Item")


class ChatRepository(QObject):
    """The window's access to the database, with retries, backups, exports and recovery."""

    changed = Signal()
    replaced = Signal()
    """Another database has taken the place of a damaged one."""

    def __init__(self, parent: QObject, backend: Backend, alerts: Alerts) -> None:
        super().__init__(parent)
        self._backend = backend
        self._alerts = alerts
        self._path = database_path()
        self._error_alert: Alert | None = None
        self._retry = self._timer(_RETRY_MS, self.flush)
        self._checkpoint = self._timer(_CHECKPOINT_MS, self._flush_log)
        self._backup = self._timer(_FIRST_BACKUP_MS, self._back_up)
        if failure := finishing(self._set_aside_if_unreadable).error:
            alerts.show(Alert(str(failure)))
        self._store = Store(self._path)
        if not self._store.error:
            self.save(lambda writer: writer.gather_pieces())
        self._show_error()

    @property
    def reader(self) -> ChatReader:
        return self._store.reader

    @property
    def is_failing(self) -> bool:
        """Whether changes are being kept in memory, because the disk refuses them."""
        return self._store.error is not None

    def listing(self, read: Callable[[ChatReader], list[_Item]]) -> list[_Item]:
        """Return what `read` finds. If it fails, say so and return nothing."""
        try:
            return read(self.reader)
        except StorageError as error:
            self.report(error)
            return []

    def save(self, *changes: Change, relists: bool = False) -> None:
        """Make the changes in one transaction; if the disk refuses, as soon as it allows."""
        self._store.save(changes)
        self._show_error()
        for timer in (self._backup, self._checkpoint):
            if not timer.isActive():
                timer.start()
        if relists:
            self.changed.emit()

    def flush(self) -> bool:
        """Try now to save all that waits, and return whether that worked."""
        self._store.flush()
        self._show_error()
        return not self._store.has_unsaved

    def report(self, error: StorageError) -> None:
        self._alerts.show(Alert(str(error), self._remedy(error)))

    def export(self, chats: Sequence[str] | None, kind: str, target: Path) -> None:
        """Do `export_to`, on another thread if possible, and say how it went."""
        warnings: list[str] = []

        def write(reader: ChatReader) -> None:
            from fireside.chats.export_files import export_to

            export_to(target, reader, chats, kind, warnings.append)

        def job(*_unused: object) -> None:
            with closing(Database(self._path)) as database:
                write(ChatReader(database))

        def finish(done: Done) -> None:
            text = " ".join([str(done.error or f"Exported to {target}."), *warnings])
            self._alerts.show(Alert(text, is_error=bool(done.error or warnings)))

        if self._store.error:  # Only this thread has the unsaved text.
            finish(finishing(lambda: write(self.reader)))
        else:
            self._backend.spawn(job, finish)

    def close(self) -> None:
        self._store.close()

    def _timer(self, interval: int, action: Callable[[], object]) -> QTimer:
        timer = QTimer(self, singleShot=True, interval=interval)
        timer.timeout.connect(action)
        return timer

    def _show_error(self) -> None:
        error = self._store.error
        if error and not self._retry.isActive() and not isinstance(error, NewerError):
            self._retry.start()
        if error and not self._error_alert:
            consequence = "Your text is still here, and is saved as soon as that is mended."
            if isinstance(error, NewerError):
                consequence = "Chats in this window will not be saved."
            self._error_alert = Alert(f"{error} {consequence}", self._remedy(error), stays=True)
            self._alerts.show(self._error_alert)
        elif self._error_alert and not error:
            self._alerts.dismiss(self._error_alert)
            self._error_alert = None
            self.changed.emit()

    def _remedy(self, error: StorageError) -> AlertAction | None:
        return AlertAction("Repair", self._repair) if isinstance(error, DamagedError) else None

    def _flush_log(self) -> None:
        if not self._store.error:
            self._backend.spawn(lambda *_: checkpoint(self._path), id)

    def _back_up(self) -> None:
        def finish(done: Done) -> None:
            if isinstance(done.error, DamagedError):
                self.report(done.error)

        self._backup.setInterval(_NEXT_BACKUP_MS)
        if not self._store.error:
            self._backend.spawn(lambda *_: backups.back_up(self._path), finish)

    def _set_aside_if_unreadable(self) -> None:
        if backups.is_unreadable(self._path):
            backups.set_aside(self._path)
        # Recovery is offered at every start, until the user has accepted it.
        for kept in backups.awaiting_recovery(self._path):
            text, label = f"The chat database was damaged. It has been kept as {kept}.", "Recover"
            if (backup := backups.backup_beside(kept)).exists():
                made = time.localtime(backup.stat().st_mtime)
                text, label = (
                    text + time.strftime(" There is a backup from %d %B, %H:%M.", made),
                    "Restore",
                )
            self._alerts.show(
                Alert(text, AlertAction(label, functools.partial(self._recover, kept)), stays=True)
            )

    def _repair(self) -> None:
        self._store.close_file()
        try:
            self._recover(backups.set_aside(self._path))
        finally:
            self.flush()
        self.replaced.emit()

    def _recover(self, kept: Path) -> None:
        recovered = count(backups.recover(kept, self._path), "chat")
        self.flush()  # A repair has closed the file, and whoever hears of the change reads it.
        self._alerts.show(
            Alert(f"Recovered {recovered}. The damaged file is {kept}.", is_error=False)
        )
        self.changed.emit()
