"""Automatic backups, and recovering from a damaged database."""

import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from fireside.chats.database import DamagedError, Database
from fireside.chats.reader import ChatReader
from fireside.chats.records import Listing
from fireside.chats.upgrade import salvage
from fireside.chats.writer import ChatWriter
from fireside.files.disk import explaining_failure, rename, replacing
from fireside.files.space import evicting_when_full
from fireside.values.errors import StorageError

_KEPT_DAYS = 3
_FRESH_SECONDS = 600
_RECOVERED = ".recovered"
_SQLITE_SUFFIXES = ("", "-wal", "-shm")


def backups_of(path: Path) -> list[Path]:
    """Return the backups, newest first."""
    return sorted((path.parent / "backups").glob("chats-*.db"), reverse=True)


def back_up(path: Path) -> None:
    """Refresh today's backup. A damaged or empty database never replaces a good copy."""
    target = path.parent / "backups" / f"chats-{time.strftime('%Y-%m-%d')}.db"
    with explaining_failure(target), closing(Database(path)) as database:
        if target.exists() and time.time() - target.stat().st_mtime < _FRESH_SECONDS:
            return
        if database.value("PRAGMA quick_check(1)") != "ok":
            raise DamagedError(f"The chat database {path} is damaged.")
        if not ChatReader(database).listing(1):
            return
        evicting_when_full(path.parent, lambda: _write_backup(database, target))
        for old in backups_of(path)[_KEPT_DAYS:]:
            old.unlink()


def is_unreadable(path: Path) -> bool:
    """Return whether the database is so damaged that not even its chats can be listed."""
    if path.exists() and not path.stat().st_size and backups_of(path):
        return True  # SQLite would take a file cut to nothing for a new one.
    try:
        with closing(Database(path)) as database:
            ChatReader(database).listing(1)
    except StorageError as error:
        return isinstance(error, DamagedError)
    return False


def set_aside(path: Path) -> Path:
    """Move a damaged database away, with its latest backup, so that no later one replaces that."""
    kept = path.with_name(f"chats-damaged-{time.strftime('%Y-%m-%d-%H%M%S')}.db")
    with explaining_failure(kept):
        for suffix in _SQLITE_SUFFIXES:
            with suppress(FileNotFoundError):
                rename(Path(f"{path}{suffix}"), Path(f"{kept}{suffix}"))
        for latest in backups_of(path)[:1]:
            rename(latest, backup_beside(kept))
    return kept


def backup_beside(kept: Path) -> Path:
    """Return where `set_aside` has put the backup that belongs to a damaged file."""
    return kept.with_suffix(".backup")


def awaiting_recovery(path: Path) -> list[Path]:
    """Return the damaged files that were set aside, and that `recover` has not yet read."""
    damaged = sorted(path.parent.glob("chats-damaged-*.db"))
    return [each for each in damaged if not each.with_suffix(_RECOVERED).exists()]


def recover(kept: Path, path: Path) -> int:
    """Add the chats that the database lacks: from the damaged file if whole, else the backup."""
    count = 0
    with explaining_failure(path), closing(Database(path)) as target:
        for source in (kept, backup_beside(kept)):
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                copy = Path(scratch) / "copy.db"  # Opening a database can write to it.
                for suffix in _SQLITE_SUFFIXES[:2]:
                    with suppress(FileNotFoundError):
                        shutil.copy(f"{source}{suffix}", f"{copy}{suffix}")
                with suppress(DamagedError), closing(_opened_for_recovery(copy)) as old:
                    count += _copy_missing(ChatReader(old), target)
        kept.with_suffix(_RECOVERED).touch()
    return count


def _write_backup(database: Database, target: Path) -> None:
    with (
        replacing(target) as file,
        database.explaining(),
        closing(sqlite3.connect(file.name)) as copy,
    ):
        database.connection.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def _opened_for_recovery(copy: Path) -> Database:
    try:
        return Database(copy)
    except DamagedError:  # An upgrade reads whole tables, so damage to any row stops it.
        salvaged = copy.with_name("salvaged.db")
        salvage(copy, salvaged)
        return Database(salvaged)


def _copy_missing(source: ChatReader, target: Database) -> int:
    """Copy the folders, chats and trash that can be read. Return how many chats, trash apart."""
    count, filing = 0, ChatWriter(target).filing
    with suppress(DamagedError):
        for folder in source.folders():
            filing.add_folder(folder.name)
    with suppress(DamagedError):
        count = sum(_copy_chat(each, source, target) for each in source.listing())
    with suppress(DamagedError):
        for each in source.in_trash():
            _copy_chat(each, source, target)
    return count


def _copy_chat(chat: Listing, source: ChatReader, target: Database) -> bool:
    if target.value("SELECT 1 FROM chats WHERE id = ?", chat.id):
        return False
    try:
        record, nodes = source.chat(chat.id, even_if_deleted=True), source.tree(chat.id)
    except StorageError:
        return False
    if record:
        with target.transaction():
            writer = ChatWriter(target)
            writer.add_tree(record, nodes)
            writer.set_deleted(chat.id, chat.deleted is not None, chat.deleted)
    return record is not None
