"""The passages' embeddings: computing and storing them, and comparing a query with them."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from fireside.documents.passages import Span
from fireside.documents.store import SPAN_COLUMNS, Integers, Store, with_heading
from fireside.values.cancel import Cancel
from fireside.values.events import OnProgress, Progress

Floats = NDArray[np.float32]

_PASSAGES_AT_ONCE = 16
_ROWS_AT_ONCE = 4096
LACKING_VECTORS = "passages WHERE digest NOT IN (SELECT digest FROM vectors)"


class Embeds(Protocol):
    """An `Embedder` or a `BackgroundEmbedder`."""

    @property
    def identity(self) -> str: ...

    def embed(
        self, texts: Sequence[str], kind: Literal["query", "passage"], cancel: Cancel, /
    ) -> Floats: ...


def embed_passages(store: Store, embedder: Embeds, cancel: Cancel, progress: OnProgress) -> None:
    """Give each passage that lacks one a vector. Those of another model are deleted first."""
    if store.fact("model") != embedder.identity:
        with store.writing(cancel):
            store.rows("DELETE FROM vectors")
            store.set_fact("model", embedder.identity)
    lacking = np.sort(store.columns("id", LACKING_VECTORS)[0]).tolist()
    total = store.value("SELECT count(*) FROM passages")
    for start in range(0, len(lacking), _PASSAGES_AT_ONCE):
        progress(Progress("embed", max(0, total - len(lacking) + start), total))
        batch = ", ".join(map(str, lacking[start : start + _PASSAGES_AT_ONCE]))
        rows = store.rows(
            f"SELECT digest, {SPAN_COLUMNS} FROM {LACKING_VECTORS} AND id IN ({batch})"
        )
        if texts := {digest: with_heading(Span(*span)) for digest, *span in rows}:
            vectors = _quantized(embedder.embed(list(texts.values()), "passage", cancel))
            with store.writing(cancel):
                store.connection.executemany(
                    "INSERT INTO vectors (digest, vector) VALUES (?, ?)",
                    zip(texts, map(np.ndarray.tobytes, vectors), strict=True),
                )
    progress(Progress("embed", total, total))


def rough_progress(store: Store) -> Progress:
    """Return how far the embedding is. It is quick, but counts passages of the same text as one."""
    total = store.value("SELECT count(*) FROM passages")
    return Progress("embed", min(store.value("SELECT count(*) FROM vectors"), total), total)


def _quantized(vectors: Floats) -> NDArray[np.int8]:
    """A byte for each number takes a quarter of the memory, and moves a cosine by about 0.001."""
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-9)
    return np.asarray(np.rint(vectors * 127 / largest), np.int8)


class Vectors:
    """A store's vectors in memory, in the order in which they were stored."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.digests: Integers = np.empty(0, np.int64)
        self._norms: Floats = np.empty(0, np.float32)
        self._blocks: list[NDArray[np.int8]] = []
        self._last_id = 0

    def refresh(self, store: Store) -> bool:
        """Load what has been added since the last time, and return whether anything changed."""
        known = store.value("SELECT count(*) FROM vectors WHERE id <= ?", self._last_id)
        if has_changed := bool(known != len(self.digests)):
            self._clear()
        query = "SELECT id, digest, vector FROM vectors WHERE id > ? ORDER BY id LIMIT ?"
        while rows := store.rows(query, self._last_id, _ROWS_AT_ONCE):
            ids, digests, blobs = zip(*rows, strict=True)
            block = np.frombuffer(b"".join(blobs), np.int8).reshape(len(rows), -1)
            norms = np.linalg.norm(block.astype(np.float32), axis=1).clip(min=1)
            if self._blocks and len(self._blocks[-1]) < _ROWS_AT_ONCE:
                block = np.concatenate((self._blocks.pop(), block))
            self._blocks.append(block)
            self._norms = np.concatenate((self._norms, norms))
            self.digests = np.concatenate((self.digests, digests))
            self._last_id, has_changed = ids[-1], True
        return has_changed

    def cosines(self, query: Floats) -> Floats:
        # Not `@`, whose BLAS threads would keep spinning on the cores that the reply needs.
        products = [np.vecdot(block.astype(np.float32), query) for block in self._blocks]
        cosines: Floats = np.concatenate(products) / self._norms
        return cosines
