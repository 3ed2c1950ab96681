"""Bringing an older database to the newest version, so that no kill or failure loses a chat."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from fireside.chats import schema
from fireside.files.disk import explaining_failure, rename, require_space

# Room for the copy, for the write-ahead log, and for the file's growth.
_SPACE_PER_BYTE = 3
_MESSAGES = "(SELECT id FROM main.messages WHERE chat = ?1)"
# By table, in any version that has it. Each condition uses only the tables before it.
_ROWS_OF_A_CHAT = {
    "chats": "id = ?1",
    "messages": "chat = ?1",
    "draft_files": "chat = ?1",
    "setups": "chat = ?1",
    "pieces": f"message IN {_MESSAGES}",
    "probabilities": f"message IN {_MESSAGES}",
    "parts": f"message IN {_MESSAGES} OR draft = ?1",
    "blobs": f"hash IN (SELECT blob FROM main.parts WHERE message IN {_MESSAGES} OR draft = ?1)",
}


def version_of(connection: sqlite3.Connection) -> int:
    """Return the number of migrations that a database has had."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def copy_path(path: Path) -> Path:
    """Return where the old database is kept while `path` is being upgraded."""
    return path.with_name(f"{path.stem}-before-upgrade.db")


def upgrade(connection: sqlite3.Connection, path: Path | None) -> None:
    """Run the missing migrations in one transaction. A file at `path` is copied first."""
    # The commit must be on the disk before the copy is deleted. A new file has no copy.
    if version_of(connection):
        connection.execute("PRAGMA synchronous = FULL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        version = version_of(connection)  # Read under the lock: another process may have upgraded.
        if version >= len(schema.MIGRATIONS):
            return
        if path:
            with explaining_failure(copy_path(path)):
                _write_copy(path) if version else _keep_orphaned_copy(path)
        for migration in schema.MIGRATIONS[version:]:
            migration(connection)
        connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
    if version:  # The log is now as large as the database, and would stay so until it is closed.
        with suppress(sqlite3.Error):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def delete_copy(path: Path) -> None:
    """Delete the copy once the upgrade has succeeded, in this process or in a killed one."""
    with suppress(OSError):
        copy_path(path).unlink()


def salvage(damaged: Path, target: Path) -> None:
    """Copy each readable chat of a file that is too damaged to upgrade into a new, like one."""
    with closing(sqlite3.connect(target, isolation_level=None)) as new:
        new.execute("PRAGMA synchronous = OFF")  # It is a scratch file.
        with suppress(sqlite3.DatabaseError):
            with closing(sqlite3.connect(damaged)) as old:
                migrations = schema.MIGRATIONS[: version_of(old)]
            for migration in migrations:
                migration(new)
            new.execute(f"PRAGMA user_version = {len(migrations)}")
            tables = {name for (name,) in new.execute("SELECT name FROM sqlite_master")}
            copies = [
                f"INSERT OR IGNORE INTO main.{table} SELECT * FROM old.{table} WHERE {rows}"
                for table, rows in _ROWS_OF_A_CHAT.items()
                if table in tables
            ]
            new.execute("ATTACH ? AS old", [str(damaged)])
            for (chat,) in new.execute("SELECT id FROM old.chats").fetchall():
                with suppress(sqlite3.DatabaseError), new:
                    new.execute("BEGIN")
                    for copy in copies:
                        new.execute(copy, [chat])


def _write_copy(path: Path) -> None:
    # A fixed name, so that the next attempt replaces what a killed one has left.
    partial = copy_path(path).with_suffix(".partial")
    partial.unlink(missing_ok=True)
    # SQLite cannot back up through the connection that holds the write lock.
    with closing(sqlite3.connect(path)) as source:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        require_space(path.parent, _SPACE_PER_BYTE * source.execute(size).fetchone()[0])
        try:
            partial.touch(0o600)
            with closing(sqlite3.connect(partial)) as copy:
                copy.execute("PRAGMA journal_mode = OFF")
                source.backup(copy)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            rename(partial, copy_path(path))
        finally:
            partial.unlink(missing_ok=True)


def _keep_orphaned_copy(path: Path) -> None:
    """A copy beside a new database is of one that has gone, and may be all that is left of it."""
    if (copy := copy_path(path)).exists():
        folder = path.parent / "backups"
        folder.mkdir(exist_ok=True)
        rename(copy, folder / f"before-upgrade-{copy.stat().st_mtime_ns}.db")
