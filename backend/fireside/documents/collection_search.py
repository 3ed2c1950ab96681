"""Searching collections with the embedding model that the user has chosen."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fireside.documents.collections import Collections
from fireside.documents.hits import Hit
from fireside.embedding.choice import chosen_model
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError, StorageError

if TYPE_CHECKING:
    from fireside.embedding.embedder import Embedder


class CollectionSearch:
    """Loads the model once there are vectors to compare with. Any thread may use it."""

    def __init__(self, collections: Collections) -> None:
        self.problem = ""
        """Why the last search went by words alone, if the model failed."""
        self._collections = collections
        self._embedder: Embedder | None = None
        self._lock = threading.Lock()

    def search(self, names: Sequence[str], query: str, limit: int, cancel: Cancel) -> list[Hit]:
        """Return up to `limit` passages, the best first."""
        self.problem = ""
        try:
            with self._lock:
                path = chosen_model() if any(map(self._collections.has_vectors, names)) else None
                return self._collections.search(names, query, limit, cancel, self._loaded(path))
        except (ModelError, StorageError) as error:
            self.close()
            hits = self._collections.search(names, query, limit, cancel)
            self.problem = f"The search went by words alone. {error}"
            return hits

    def close(self) -> None:
        """Free the model. A later search loads it again."""
        with self._lock:
            self._loaded(None)

    def _loaded(self, path: Path | None) -> "Embedder | None":
        if self._embedder and self._embedder.path != path:
            self._embedder.close()
            self._embedder = None
        if path and not self._embedder:
            from fireside.embedding.embedder import Embedder

            self._embedder = Embedder(path)
        return self._embedder
