"""The SQLite file: opening it safely, transactions, and its errors in plain words."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from fireside.chats import schema, upgrade
from fireside.files.disk import explaining_failure
from fireside.files.paths import data_folder
from fireside.values.errors import DiskFullError, StorageError
from fireside.values.text import well_formed

_BUSY_SECONDS = 5
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_FILE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_SIDE_FILES_SIZE = 65_536
# SQLite waits for a lock by sleeping, so an import would keep the window out for long.
_one_writer = threading.RLock()


class DamagedError(StorageError):
    """SQLite finds the file corrupt."""


class NewerError(StorageError):
    """The file is of a later version than this Fireside knows."""


def database_path() -> Path:
    """Return where the chats are stored."""
    return data_folder() / "chats.db"


class Database:
    """One connection, for one thread. Other processes may have the file open too."""

    def __init__(self, path: Path | None) -> None:
        """Open, create or upgrade the file. With no path, the database is in memory."""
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
        """Turn SQLite's errors into a `StorageError` with a message for the user."""
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or "decode" in str(error):
                raise DamagedError(f"The chat database {self.path} is damaged: {error}.") from error
            # With no room for its side files, SQLite reports only an I/O error.
            is_full = code == sqlite3.SQLITE_FULL or (code in _NO_FILE and _lacks_room(self.path))
            kind, cause = (
                (DiskFullError, "the disk is full") if is_full else (StorageError, str(error))
            )
            if code == sqlite3.SQLITE_READONLY or (code in _NO_FILE and _is_read_only(self.path)):
                kind, cause = StorageError, "the file or its folder is read-only"
            raise kind(f"Cannot use the chat database {self.path}: {cause}.") from error

    def has_moved(self) -> bool:
        """Return whether the open file is no longer the one at `path`."""
        return _identity_of(self.path) != self._identity

    def defer_checkpoints(self) -> None:
        """Leave the slow flush of the log to `checkpoint`, which another thread can call."""
        self.rows("PRAGMA wal_autocheckpoint = 0")

    def close(self) -> None:
        self.connection.close()

    def _prepare(self) -> None:
        version = self._version()  # Before any write, so that a newer file stays untouched.
        self.connection.row_factory = sqlite3.Row
        with self._explaining_upgrade() if 0 < version < len(schema.MIGRATIONS) else nullcontext():
            for pragma in ("journal_mode = WAL", "secure_delete = ON"):
                self.rows(f"PRAGMA {pragma}")
            # With WAL, a commit then takes a fraction of a millisecond and survives a kill.
            self.rows("PRAGMA synchronous = NORMAL")
            if version < len(schema.MIGRATIONS):
                with _one_writer, self.explaining():
                    upgrade.upgrade(self.connection, self.path)
                self._version()  # A newer Fireside may have been first.
                self.rows("PRAGMA synchronous = NORMAL")
        if self.path:
            upgrade.delete_copy(self.path)

    def _version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > len(schema.MIGRATIONS):
            raise NewerError(f"{self.path} is from a newer Fireside, and was left as it is.")
        return version

    @contextmanager
    def _explaining_upgrade(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            text = f"The chats could not be upgraded for this Fireside, and are unchanged. {error}"
            raise type(error)(text) from error


def checkpoint(path: Path) -> None:
    """Move the write-ahead log into the file, without blocking other connections."""
    with closing(Database(path)) as database:
        database.rows("PRAGMA wal_checkpoint(PASSIVE)")


def make_durable(path: Path) -> None:
    """Wait until all that any connection has committed would outlive a power cut."""
    with closing(Database(path)) as database:
        for pragma in ("synchronous = FULL", "fullfsync = ON"):
            database.rows(f"PRAGMA {pragma}")
        # A commit flushes the whole log, if it writes anything. A checkpoint can be put off.
        with database.transaction():
            database.rows(f"PRAGMA user_version = {upgrade.version_of(database.connection)}")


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
        if 0 < upgrade.version_of(source) <= len(schema.MIGRATIONS):
            source.backup(copy.connection)
    try:
        upgrade.upgrade(copy.connection, None)
    except sqlite3.Error:  # The old database is too damaged to upgrade.
        copy.close()
        return Database(None)
    return copy


def _lacks_room(path: Path | None) -> bool:
    try:
        return path is not None and shutil.disk_usage(path.parent).free < _SIDE_FILES_SIZE
    except OSError:
        return False


def _is_read_only(path: Path | None) -> bool:
    return path is not None and os.path.isdir(path.parent) and not os.access(path.parent, os.W_OK)


def _identity_of(path: Path | None) -> int | None:
    try:
        return path.stat().st_ino if path else None
    except OSError:
        return None


def _storable(values: Sequence[object]) -> list[object]:
    """Clean titles, system prompts and ids, since SQLite refuses a lone surrogate."""
    return [well_formed(each) if isinstance(each, str) else each for each in values]
