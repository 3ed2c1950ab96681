"""A collection's database on disk, which the window and the terminal may both have open."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fireside.documents.store import VERSION, Store
from fireside.files.disk import explaining_failure
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DiskFullError, StorageError

_POLL_SECONDS = 0.1
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedIndexError(StorageError):
    """An index is corrupt, or of an earlier version. It can be made again from the folder."""


@contextmanager
def opened(path: Path) -> Iterator[Store]:
    """Yield the store, which is made if need be. SQLite's errors become messages for the user."""
    try:
        if not os.path.exists(path):
            _create(path)
        with closing(Store(path)) as store:
            version = store.value("PRAGMA user_version")
            if version > VERSION:
                raise StorageError(f"{path} is from a newer Fireside, and was left as it is.")
            if version < VERSION:
                raise DamagedIndexError(f"The index {path} is out of date.")
            # With WAL, a commit then takes a fraction of a millisecond and survives a kill.
            store.connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            yield store
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGE or "decode" in str(error):
            raise DamagedIndexError(f"The index {path} is damaged: {error}.") from error
        if code == sqlite3.SQLITE_FULL:
            raise DiskFullError(f"Cannot write to {path}: the disk is full.") from error
        raise StorageError(f"Cannot use the index {path}: {error}.") from error


@contextmanager
def locked(
    path: Path, job: str, cancel: Cancel, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Wait until no other thread or process is doing that job on the index."""
    lock = FileLock(path.with_suffix(f".{job}.lock"))
    while not lock.is_locked:
        raise_if_set(cancel)
        with explaining_failure(path), suppress(Timeout):
            lock.acquire(_POLL_SECONDS)
        if not lock.is_locked:
            meanwhile()
    try:
        yield
    finally:
        lock.release()


def _create(path: Path) -> None:
    with explaining_failure(path):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with locked(path, "create", Cancel()), explaining_failure(path):
        if not os.path.exists(path):
            for leftover in path.parent.glob(f"{path.name}-*"):
                leftover.unlink()
            unfinished = path.with_name(f"{path.name}-new")
            unfinished.touch(0o600)
            with closing(Store(unfinished)) as store:
                store.create_tables()
            unfinished.replace(path)
