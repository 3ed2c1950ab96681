"""The SQLite file: opening it safely, transactions, and its errors in plain words."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from fireside.chats.schema import MIGRATIONS
from fireside.files.disk import explaining_failure
from fireside.files.paths import data_folder
from fireside.values.errors import StorageError

_BUSY_SECONDS = 5
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_FILE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_SIDE_FILES_SIZE = 65_536
# SQLite waits for a lock by sleeping, so an import would keep the window out for long.
_one_writer = threading.RLock()


class DamagedError(StorageError):
    pass


class NewerError(StorageError):
    pass


def database_path() -> Path:
    return data_folder() / "chats.db"


class Database:
    """One connection, for one thread. Other processes may have the file open too."""

    def __init__(self, path: Path | None) -> None:
        """With no path, the database is in memory."""
        self.path = path
        if path and not path.exists():
            with explaining_failure(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
        with self.explaining():
            self.connection = sqlite3.connect(
                path or ":memory:", _BUSY_SECONDS, isolation_level=None
            )
        self._identity = _identity_of(path)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.explaining():
            return self.connection.execute(query, _storable(values)).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or `None`."""
        return next((row[0] for row in self.rows(query, *values)), None)

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        if self.connection.in_transaction:
            yield
            return
        with _one_writer if writes else nullcontext(), self.explaining(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or "decode" in str(error):
                raise DamagedError(f"The chat database {self.path} is damaged: {error}.") from error
            # With no room for its side files, SQLite reports only an I/O error.
            is_full = code == sqlite3.SQLITE_FULL or (code in _NO_FILE and _lacks_room(self.path))
            cause = "the disk is full" if is_full else error
            raise StorageError(f"Cannot use the chat database {self.path}: {cause}.") from error

    def has_moved(self) -> bool:
        return _identity_of(self.path) != self._identity

    def defer_checkpoints(self) -> None:
        """Leave the slow flush of the log to `checkpoint`, which another thread can call."""
        self.rows("PRAGMA wal_autocheckpoint = 0")

    def close(self) -> None:
        self.connection.close()

    def _prepare(self) -> None:
        version = self._version()  # Before any write, so that a newer file stays untouched.
        self.connection.row_factory = sqlite3.Row
        # With these, a commit takes a fraction of a millisecond and survives a killed process.
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
            self.rows(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            with self.transaction():
                for migration in MIGRATIONS[
                    self._version() :
                ]:  # Another process may have been first.
                    for statement in migration.split(";"):
                        self.rows(statement)
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise NewerError(f"{self.path} is from a newer Fireside, and was left as it is.")
        return version


def checkpoint(path: Path) -> None:
    with closing(Database(path)) as database:
        database.rows("PRAGMA wal_checkpoint(PASSIVE)")


def copy_in_memory(opened: Database | None, path: Path) -> Database:
    """Return as much of a database as can be had, even from a disk too full to open it on."""
    copy = Database(None)
    with suppress(sqlite3.Error), ExitStack() as stack:
        unopened = f"{path.as_uri()}?immutable=1"
        source = (
            opened.connection
            if opened
            else stack.enter_context(closing(sqlite3.connect(unopened, uri=True)))
        )
        if source.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS):
            source.backup(copy.connection)
    return copy


def _lacks_room(path: Path | None) -> bool:
    try:
        return path is not None and shutil.disk_usage(path.parent).free < _SIDE_FILES_SIZE
    except OSError:
        return False


def _identity_of(path: Path | None) -> int | None:
    try:
        return path.stat().st_ino if path else None
    except OSError:
        return None


def _storable(values: Sequence[object]) -> list[object]:
    """Replace half of a surrogate pair, as a bad paste can hold. SQLite would refuse it."""
    return [
        each.encode(errors="replace").decode() if isinstance(each, str) else each for each in values
    ]
