"""The saved chats, and what happens when saving fails."""

import functools
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.chats import backups
from fireside.chats.database import DamagedError, Database, checkpoint, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.files.disk import explaining_failure, replacing
from fireside.values.errors import StorageError
from fireside.values.wording import count
from fireside.worker import Done
from fireside_gui.state.alerts import Alert, Alerts, Remedy
from fireside_gui.state.backend import Backend

Change = Callable[[ChatWriter], object]
_RETRY_MS, _CHECKPOINT_MS = 2000, 5000
_FIRST_BACKUP_MS, _NEXT_BACKUP_MS = 5000, 11 * 60_000
_UNDO_SECONDS = 24 * 3600


class Library(QObject):
    """A change that cannot be saved waits, in order, and is tried again."""

    changed = Signal()
    replaced = Signal()
    """Another database has taken the place of a damaged one."""

    def __init__(self, parent: QObject, backend: Backend, alerts: Alerts) -> None:
        super().__init__(parent)
        self._backend = backend
        self._alerts = alerts
        self._path = database_path()
        self._backlog: deque[tuple[Change, ...]] = deque()
        self._trouble: Alert | None = None
        self._retry = QTimer(self, singleShot=True, interval=_RETRY_MS)
        self._retry.timeout.connect(self._catch_up)
        self._backup = QTimer(self, singleShot=True)
        self._backup.timeout.connect(self._back_up)
        self._flush = QTimer(self, singleShot=True, interval=_CHECKPOINT_MS)
        self._flush.timeout.connect(self._checkpoint)
        try:
            self._open()
        except DamagedError:
            self._start_afresh()
        self._backup.start(_FIRST_BACKUP_MS)

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def save(self, *changes: Change, relists: bool = False) -> None:
        """Make the changes in one transaction."""
        self._backlog.append(changes)
        if not self._retry.isActive():
            self._catch_up()
        if not self._backup.isActive():
            self._backup.start(_NEXT_BACKUP_MS)
        if not self._flush.isActive():
            self._flush.start()
        if relists:
            self.changed.emit()

    def report(self, error: StorageError) -> None:
        remedy = Remedy("Repair", self._repair) if isinstance(error, DamagedError) else None
        self._alerts.show(Alert(str(error), remedy))

    def export(self, chat: str, kind: str, target: Path) -> None:
        def job(*_unused: object) -> None:
            from fireside.chats.export import export

            with closing(Database(self._path)) as database:
                text = export(ChatReader(database), chat, kind)
            with explaining_failure(target), replacing(target) as file:
                file.write(text.encode(errors="replace"))

        def finish(done: Done) -> None:
            self._alerts.show(
                Alert(str(done.error or f"Exported to {target}."), is_error=bool(done.error))
            )

        self._backend.spawn(job, finish)

    def flush(self) -> bool:
        """Try now to save all that waits, and return whether that worked."""
        self._catch_up()
        return not self._backlog

    def close(self) -> None:
        for timer in (self._retry, self._backup, self._flush):
            timer.stop()
        self._database.close()

    def _open(self) -> None:
        try:
            self._use(Database(self._path))
            self.reader.listing(1)
        except DamagedError:
            raise
        except StorageError as error:
            self._use(Database(None))
            self._alerts.show(Alert(f"{error} Chats in this window will not be saved.", stays=True))
        self.save(lambda writer: writer.gather_pieces())
        self.save(lambda writer: writer.purge(deleted_before=time.time() - _UNDO_SECONDS))

    def _use(self, database: Database) -> None:
        self._database = database
        database.defer_checkpoints()
        self.reader, self._writer = ChatReader(database), ChatWriter(database)

    def _catch_up(self) -> None:
        try:
            while self._backlog:
                with self._database.transaction():
                    for change in self._backlog[0]:
                        change(self._writer)
                self._backlog.popleft()
        except StorageError as error:
            self._retry.start()
            if not self._trouble:
                text = f"{error} Your text is still here, and is saved as soon as that is mended."
                remedy = Remedy("Repair", self._repair) if isinstance(error, DamagedError) else None
                self._trouble = Alert(text, remedy, stays=True)
                self._alerts.show(self._trouble)
        else:
            if self._trouble:
                self._alerts.dismiss(self._trouble)
                self._trouble = None
                self.changed.emit()

    def _checkpoint(self) -> None:
        if self._database.path:
            self._backend.spawn(lambda *_: checkpoint(self._path), id)

    def _back_up(self) -> None:
        def finish(done: Done) -> None:
            if isinstance(done.error, DamagedError):
                self.report(done.error)

        if self._database.path:
            self._backend.spawn(lambda *_: backups.back_up(self._path), finish)

    def _start_afresh(self) -> None:
        kept, *backup = sources = self._set_aside()
        self._open()
        text = f"The chat database was damaged. It has been kept as {kept}."
        if backup:
            made = time.localtime(backup[0].stat().st_mtime)
            text += time.strftime(" There is a backup from %d %B, %H:%M.", made)
        remedy = Remedy(
            "Restore" if backup else "Recover what can be read",
            functools.partial(self._recover, sources),
        )
        self._alerts.show(Alert(text, remedy, stays=True))

    def _repair(self) -> None:
        sources, waiting, self._backlog = self._set_aside(), self._backlog, deque()
        self._open()
        self._recover(sources)
        self._backlog = waiting
        self._catch_up()
        self.replaced.emit()

    def _set_aside(self) -> list[Path]:
        if hasattr(self, "_database"):
            self._database.close()
        return backups.set_aside(self._path)

    def _recover(self, sources: list[Path]) -> None:
        recovered = count(backups.recover(sources, self._path), "chat")
        self._alerts.show(
            Alert(f"Recovered {recovered}. The damaged file is {sources[0]}.", is_error=False)
        )
        self.changed.emit()
