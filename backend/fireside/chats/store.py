"""A database that goes on working while the disk does not."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from fireside.chats.database import Database, copy_in_memory
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.values.errors import StorageError

Change = Callable[[ChatWriter], object]


class Store:
    """After a failed write, a copy in memory takes all reads and changes until `catch_up` works."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble: StorageError | None = None
        self._disk: Database | None = None
        self._copy: Database | None = None
        self._backlog: deque[Sequence[Change]] = deque()
        self.catch_up()

    @property
    def reader(self) -> ChatReader:
        database = self._copy if self._copy else self._disk
        assert database
        return ChatReader(database)

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def save(self, changes: Sequence[Change]) -> None:
        """Make the changes in one transaction."""
        self._backlog.append(changes)
        if self._copy:
            _try(self._copy, changes)
        else:
            self.catch_up()

    def catch_up(self) -> None:
        try:
            disk = self._connect()
            while self._backlog:
                _apply(disk, self._backlog[0])
                self._backlog.popleft()
        except StorageError as error:
            self.trouble = error
            if not self._copy:
                self._copy = copy_in_memory(self._disk, self.path)
                for changes in self._backlog:
                    _try(self._copy, changes)
        else:
            if self._copy:
                self._copy.close()
            self.trouble = self._copy = None

    def let_go(self) -> None:
        """Close the file. `catch_up` opens it again."""
        if self._disk:
            self._disk.close()
            self._disk = None

    def close(self) -> None:
        self.let_go()
        if self._copy:
            self._copy.close()

    def _connect(self) -> Database:
        if self._disk and self._disk.has_moved():  # Another window has set it aside.
            self.let_go()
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
