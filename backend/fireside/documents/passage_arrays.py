"""What a search needs to know of every passage in a store, kept in memory as arrays."""

import numpy as np

from fireside.documents.store import Integers, Store
from fireside.documents.vectors import Floats, Vectors


class PassageArrays:
    """Each array has an entry for each passage, in the order of `ids`."""

    def __init__(self) -> None:
        self._revision = None
        self._vectors = Vectors()
        self._vector_rows: Integers | None = None

    def refresh(self, store: Store) -> None:
        """Catch up with the store, which must stay in one transaction while this is used."""
        if (revision := store.fact("revision")) != self._revision:
            columns = np.array(store.columns("id file length digest", "passages"))
            self.ids, self.files, self.lengths, self._digests = columns[:, columns[0].argsort()]
            self._revision, self._vector_rows = revision, None

    def frequencies(self, store: Store, term: str) -> Floats:
        """Return how often a term occurs in each passage."""
        ids, counts = np.unique(store.occurrences(term), return_counts=True)
        positions = _positions(self.ids, ids)
        frequencies = np.zeros(len(self.ids), np.float32)
        frequencies[positions[positions >= 0]] = counts[positions >= 0]
        return frequencies

    def cosines(self, store: Store, query: Floats, model: str) -> Floats:
        """Return how near each passage is to the query, or NaN if `model` has not embedded it."""
        cosines = np.full(len(self.ids), np.nan, np.float32)
        if store.fact("model") != model:
            return cosines
        if self._vectors.refresh(store) or self._vector_rows is None:
            order = self._vectors.digests.argsort()
            positions = _positions(self._vectors.digests[order], self._digests)
            self._vector_rows = np.append(order, -1)[positions]
        if (is_embedded := self._vector_rows >= 0).any():
            cosines[is_embedded] = self._vectors.cosines(query)[self._vector_rows[is_embedded]]
        return cosines


def _positions(ascending: Integers, wanted: Integers) -> Integers:
    """Return the index of each wanted number, or -1."""
    if not len(ascending):
        return np.full_like(wanted, -1)
    positions = ascending.searchsorted(wanted)
    return np.where(ascending.take(positions, mode="clip") == wanted, positions, -1)
