"""Searching attached documents by words, in memory."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from fireside.documents.hits import Hit
from fireside.documents.passage_arrays import PassageArrays
from fireside.documents.passages import split
from fireside.documents.ranking import Searched, best_passages
from fireside.documents.store import Store
from fireside.documents.terms import parse_query
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.parts import Document

_KEPT_CHARACTERS = 50_000_000
_POLL_SECONDS = 0.05


class AttachmentIndex:
    """Indexes a document when it is first searched, and keeps the latest. Any thread may use it."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[str, str], Searched] = {}  # The least recently used is first.
        self._lock = threading.Lock()

    def __del__(self) -> None:
        for store, _ in self._indexes.values():
            store.close()

    def search(
        self, documents: Sequence[Document], query: str, limit: int, cancel: Cancel
    ) -> list[Hit]:
        """Return up to `limit` passages of the documents, the best first."""
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            raise_if_set(cancel)
        try:
            searched = [self._index_of(document, cancel) for document in documents]
            self._drop_oldest(sparing=searched)
            found = best_passages(searched, parse_query(query), None, limit, cancel)
        finally:
            self._lock.release()
        return [
            replace(hit, passage=replace(hit.passage, path=documents[owner].path))
            for owner, hit in found
        ]

    def _index_of(self, document: Document, cancel: Cancel) -> Searched:
        key = (document.digest, document.name)
        index = self._indexes.pop(key) if key in self._indexes else _indexed(document, cancel)
        self._indexes[key] = index
        return index

    def _drop_oldest(self, sparing: Sequence[Searched]) -> None:
        kept = 0
        for key, index in reversed(list(self._indexes.items())):
            kept += index.arrays.lengths.sum()
            if kept > _KEPT_CHARACTERS and index not in sparing:
                self._indexes.pop(key).store.close()


def _indexed(document: Document, cancel: Cancel) -> Searched:
    store, arrays = Store(None), PassageArrays()
    try:
        store.create_tables()
        with store.writing(cancel):
            store.add_file(document.name, "", split(document), cancel)
        arrays.refresh(store)
    except BaseException:
        store.close()
        raise
    return Searched(store, arrays)
