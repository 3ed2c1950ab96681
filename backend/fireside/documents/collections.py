"""Folders of documents that can be searched."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fireside.documents.collection_list import CollectionList, Entry
from fireside.documents.hits import Hit
from fireside.documents.index_file import DamagedIndexError, locked, opened
from fireside.documents.indexing import update_store
from fireside.documents.meaning import Meaning, meaning_of
from fireside.documents.passage_arrays import PassageArrays
from fireside.documents.ranking import Searched, best_passages
from fireside.documents.store import Store
from fireside.documents.terms import Query, parse_query
from fireside.documents.vectors import LACKING_VECTORS, Embeds, embed_passages, rough_progress
from fireside.files.paths import data_folder
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, InputError
from fireside.values.events import OnProgress, Progress, ignore_progress
from fireside.values.text import well_formed

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class CollectionInfo:
    """A collection, and how far its index is."""

    name: str
    folder: Path
    files: int
    """How many have been read. Those that were `skipped` are not among them."""
    skipped: int
    passages: int
    embedded: int
    """How many of the passages have a vector."""
    model: str
    """The `identity` of the embedder that made the vectors."""
    is_complete: bool
    """Whether the last update reached its end."""
    is_available: bool
    """Whether the folder is there. If not, the index still answers."""


class Collections:
    """All collections. Any thread or process may search while another one updates or embeds."""

    def __init__(self, folder: Path | None = None) -> None:
        """`folder` is where the list and the indexes are kept: by default, the data folder."""
        self._list = CollectionList(folder or data_folder())
        self._arrays: dict[Path, PassageArrays] = {}
        self._arrays_lock = threading.Lock()

    def close(self) -> None:
        """Free the memory that searches have taken. No file stays open between calls."""
        with self._arrays_lock:
            self._arrays.clear()

    def names(self) -> list[str]:
        """Return the collections' names, without opening any index."""
        return sorted(self._list.entries(), key=str.casefold)

    def name_for(self, folder: Path) -> str:
        """Return the name of the folder's collection, or the folder's own if it is none yet."""
        folder = folder.resolve()
        entries = self._list.entries().values()
        return next((each.name for each in entries if each.folder == folder), folder.name)

    def listing(self) -> list[CollectionInfo]:
        """Return every collection, by name."""
        entries = sorted(self._list.entries().values(), key=lambda entry: entry.name.casefold())
        return [self._using(entry, _describe) for entry in entries]

    def info(self, name: str) -> CollectionInfo:
        """Return one collection. Here and below, an unknown name is an `InputError`."""
        return self._using(self._list.entry(name), _describe)

    def has_vectors(self, name: str) -> bool:
        """Return whether any passage has been embedded. It is much quicker than `info`."""
        query = "SELECT 1 FROM vectors LIMIT 1"
        return bool(self._using(self._list.entry(name), lambda store, _: store.rows(query)))

    def skipped(self, name: str) -> list[tuple[str, str]]:
        """Return each file or folder that is left out, with the reason."""
        query = "SELECT path, problem FROM files WHERE problem != '' ORDER BY path"
        rows = self._using(self._list.entry(name), lambda store, _: store.rows(query))
        return [(well_formed(os.fsdecode(path)), why) for path, why in rows]

    def add(self, folder: Path, name: str) -> None:
        """Make a folder a collection, which `update` then indexes."""
        self._list.add(folder, name)

    def remove(self, name: str) -> None:
        """Forget a collection and delete its index. Any work on it ends as if cancelled."""
        self._list.remove(name)
        self.close()

    def rebuild(self, name: str) -> None:
        """Delete a collection's index, so that `update` reads every file again."""
        entry = self._list.entry(name)
        if not os.path.isdir(entry.folder):
            raise InputError(
                f"The folder {entry.folder} is missing, so its index was left as it is."
            )
        self._list.replace_index(entry)
        self.close()

    def update(self, name: str, cancel: Cancel, progress: OnProgress = ignore_progress) -> bool:
        """Bring the index up to date with the folder, and return whether anything had changed.

        If the folder is not there, that is an `InputError`, and the index stays as it is.
        """

        def work(store: Store, entry: Entry) -> bool:
            with locked(entry.index, "update", cancel):
                return update_store(
                    store, entry.folder, cancel, self._while_listed(entry, progress)
                )

        return self._using(self._list.entry(name), work)

    def embed(
        self, name: str, embedder: Embeds, cancel: Cancel, progress: OnProgress = ignore_progress
    ) -> None:
        """Compute the vectors that are lacking. With another model than before, that is all."""

        def work(store: Store, entry: Entry) -> None:
            report = self._while_listed(entry, progress)
            # Another process may be at it for hours, so its progress is shown in the meantime.
            with locked(entry.index, "embed", cancel, lambda: report(rough_progress(store))):
                embed_passages(store, embedder, cancel, report)

        self._using(self._list.entry(name), work)

    def search(
        self,
        names: Sequence[str],
        query: str,
        limit: int,
        cancel: Cancel,
        embedder: Embeds | None = None,
    ) -> list[Hit]:
        """Return up to `limit` passages, the best first. Only `embedder`'s own vectors are used."""
        entries = [self._list.entry(name) for name in dict.fromkeys(names)]
        parsed = parse_query(query)
        meaning = meaning_of(query, embedder, cancel) if embedder and parsed.keywords else None
        try:
            found = self._best(entries, parsed, meaning, limit, cancel)
        except DamagedIndexError:
            for entry in entries:
                self._using(entry, _check)
            entries = [self._list.entry(entry.name) for entry in entries]
            found = self._best(entries, parsed, meaning, limit, cancel)
        return [_placed(hit, entries[owner]) for owner, hit in found]

    def _best(
        self,
        entries: list[Entry],
        query: Query,
        meaning: Meaning | None,
        limit: int,
        cancel: Cancel,
    ) -> list[tuple[int, Hit]]:
        with self._arrays_lock, ExitStack() as stack:
            searched = []
            for entry in entries:
                store = stack.enter_context(self._opened(entry))
                store.rows("BEGIN")
                arrays = self._arrays.setdefault(entry.index, PassageArrays())
                arrays.refresh(store)
                searched.append(Searched(store, arrays))
            return best_passages(searched, query, meaning, limit, cancel)

    def _using(self, entry: Entry, work: Callable[[Store, Entry], Result]) -> Result:
        """Do some work on an index. If that proves damaged, do it again on an empty one."""
        try:
            with self._opened(entry) as store:
                return work(store, entry)
        except DamagedIndexError:
            self._list.replace_index(entry)
        entry = self._list.entry(entry.name)
        with self._opened(entry) as store:
            return work(store, entry)

    @contextmanager
    def _opened(self, entry: Entry) -> Iterator[Store]:
        try:
            with opened(entry.index) as store:
                yield store
        finally:
            if not self._is_listed(entry):
                self._list.delete_unlisted()

    def _while_listed(self, entry: Entry, progress: OnProgress) -> OnProgress:
        """Return a `progress` that stops the work once its index has been removed or replaced."""

        def report(event: Progress) -> None:
            if not os.path.exists(entry.index) or not self._is_listed(entry):
                raise CancelledError
            progress(event)

        return report

    def _is_listed(self, entry: Entry) -> bool:
        return any(each.index == entry.index for each in self._list.entries().values())


def _describe(store: Store, entry: Entry) -> CollectionInfo:
    store.rows("BEGIN")
    passages = store.value("SELECT count(*) FROM passages")
    return CollectionInfo(
        name=entry.name,
        folder=entry.folder,
        files=store.value("SELECT count(*) FROM files WHERE problem = ''"),
        skipped=store.value("SELECT count(*) FROM files WHERE problem != ''"),
        passages=passages,
        embedded=passages - store.value(f"SELECT count(*) FROM {LACKING_VECTORS}"),
        model=store.fact("model") or "",
        is_complete=bool(store.fact("is_complete")),
        is_available=os.path.isdir(entry.folder),
    )


def _check(store: Store, entry: Entry) -> None:
    if store.value("PRAGMA quick_check(1)") != "ok":
        raise DamagedIndexError(f"The index {entry.index} is damaged.")
    store.rows("INSERT INTO words (words) VALUES ('integrity-check')")


def _placed(hit: Hit, entry: Entry) -> Hit:
    path = str(entry.folder / hit.passage.file)
    return replace(hit, passage=replace(hit.passage, collection=entry.name, path=path))
