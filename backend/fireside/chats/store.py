"""A database for the window that keeps working, in memory, while the disk refuses writes."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from fireside.chats.database import Database, copy_in_memory, make_durable
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.files.space import evicting_when_full
from fireside.values.errors import StorageError

Change = Callable[[ChatWriter], object]


class Store:
    """After a failed write, a copy in memory takes all reads and changes until `flush` works."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.error: StorageError | None = None
        self._disk: Database | None = None
        self._copy: Database | None = None
        self._unsaved: deque[Sequence[Change]] = deque()
        self.flush()

    @property
    def reader(self) -> ChatReader:
        database = self._copy if self._copy else self._disk
        assert database
        return ChatReader(database)

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def save(self, changes: Sequence[Change]) -> None:
        """Make the changes in one transaction."""
        self._unsaved.append(changes)
        if self._copy:
            _try(self._copy, changes)
        else:
            self.flush()

    def flush(self) -> None:
        """Try to write the unsaved changes to the disk. A failure is left in `error`."""
        try:
            evicting_when_full(self.path.parent, self._write_unsaved)
        except StorageError as error:
            self.error = error
            if not self._copy:
                self._copy = copy_in_memory(self._disk, self.path)
                for changes in self._unsaved:
                    _try(self._copy, changes)
        else:
            if self._copy:
                self._copy.close()
            self.error = self._copy = None

    def sync(self) -> None:
        """Wait until every change is on the disk itself, or raise the `StorageError` why not."""
        self.flush()
        if self.error:
            raise self.error
        make_durable(self.path)

    def close_file(self) -> None:
        """Close the file. `flush` opens it again."""
        if self._disk:
            self._disk.close()
            self._disk = None

    def close(self) -> None:
        self.close_file()
        if self._copy:
            self._copy.close()

    def _write_unsaved(self) -> None:
        disk = self._connect()
        while self._unsaved:
            _apply(disk, self._unsaved[0])
            self._unsaved.popleft()

    def _connect(self) -> Database:
        # Another window may have found the file damaged, and renamed it.
        if self._disk and self._disk.has_moved():
            self.close_file()
        if self._disk is None:
            self._disk = Database(self.path)
            self._disk.defer_checkpoints()
        return self._disk


def _apply(database: Database, changes: Sequence[Change]) -> None:
    with database.transaction():
        for change in changes:
            change(ChatWriter(database))


def _try(database: Database, changes: Sequence[Change]) -> None:
    with suppress(StorageError):  # The copy of a damaged file is damaged too.
        _apply(database, changes)
