"""What the window knows of one collection, and what its background jobs share."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fireside.documents.hits import Hit
from fireside.values.cancel import Cancel
from fireside.values.events import OnProgress, Progress
from fireside.values.work import Ticket

if TYPE_CHECKING:
    from fireside.documents.collection_search import CollectionSearch
    from fireside.documents.collections import CollectionInfo, Collections

_REPORT_SECONDS = 0.1


@dataclass(eq=False)
class Collection:
    """A collection, and the work on it."""

    name: str
    folder: Path
    info: "CollectionInfo | None" = None
    """As of the last update. There is none until its index has been opened."""
    problem: str = ""
    """Why the last update failed."""
    indexing: Progress | None = None
    embedding: Progress | None = None
    ticket: Ticket | None = None
    """That of the update which is running."""
    is_stale: bool = False
    """Whether another update must follow the one that is running."""
    is_awaited: bool = False
    """Whether the user has added or rebuilt it, and has not yet been told that it is finished."""
    next_scan: float = 0

    @property
    def is_complete(self) -> bool:
        return bool(self.info and self.info.is_complete and not self.indexing)

    @property
    def is_being_indexed(self) -> bool:
        """Whether files are waiting to be read. A scan that finds no change does not count."""
        is_unfinished = not self.info.is_complete if self.info else self.is_awaited
        return bool(self.indexing or (self.ticket and is_unfinished and not self.problem))


class Library:
    """Makes the one `Collections` when a thread first asks, since importing it slows a start."""

    def __init__(self) -> None:
        self._collections: Collections | None = None
        self._search: CollectionSearch | None = None
        self._lock = threading.Lock()

    def __call__(self) -> "Collections":
        from fireside.documents.collections import Collections

        with self._lock:
            self._collections = self._collections or Collections()
            return self._collections

    def search(self, names: Sequence[str], query: str, limit: int, cancel: Cancel) -> list[Hit]:
        from fireside.documents.collection_search import CollectionSearch

        collections = self()
        with self._lock:
            self._search = self._search or CollectionSearch(collections)
        return self._search.search(names, query, limit, cancel)

    def free_model(self) -> None:
        """Unload the embedding model of the searches, until the next one needs it."""
        if self._search:
            self._search.close()


def throttled(send: Callable[[Progress], object]) -> OnProgress:
    """Pass on a few events a second, and the last."""
    due = 0.0

    def report(progress: Progress) -> None:
        nonlocal due
        if progress.done == progress.total or time.monotonic() >= due:
            due = time.monotonic() + _REPORT_SECONDS
            send(progress)

    return report
