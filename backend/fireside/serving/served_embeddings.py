"""The embedding models that a request may name. One at a time is loaded, beside the chat model."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from fireside.embedding.choice import SUGGESTED, chosen_model
from fireside.models import listing, locate, names
from fireside.models.listing import LocalModel
from fireside.serving.embedding_request import EmbeddingRequest, answer
from fireside.serving.errors import ApiError, queue_full
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError
from fireside.values.text import well_formed

if TYPE_CHECKING:
    from fireside.embedding.embedder import Embedder

_MOST_WAITING = 64


class ServedEmbeddings:
    """Answers requests in the order they came, on a thread of its own."""

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._default: Path | None = None
        self._embedder: Embedder | None = None
        self._found: dict[str, LocalModel] = {}
        """By the name that a request gave, so that the next one needs no scan of the disk."""
        self._thread = ThreadPoolExecutor(1, "fireside-embeddings")
        self._waiting = 0

    def load_default(self, path: Path) -> None:
        """Load the model for requests that name none. Call this before the server starts."""
        self._default = self._loaded(path).path

    def offers(self) -> list[LocalModel]:
        """Look at the disk. The model for requests that name none comes first."""
        listed = [each for each in listing.scan(Cancel(), uses=("embedding",)) if each.is_usable]
        if (usual := self._default or chosen_model()) is None:
            return listed
        same = [it for it in listed if os.path.realpath(it.path) == os.path.realpath(usual)]
        name = names.stem(usual.name)
        unlisted = LocalModel(
            path=usual, name=name, source="", is_for_chat=False, is_for_embedding=True
        )
        return [*(same or [unlisted]), *(each for each in listed if each not in same)]

    async def answer(self, request: EmbeddingRequest) -> bytes:
        """Return the response's JSON. Cancelling this task stops the work."""
        if self._waiting == _MOST_WAITING:
            raise queue_full()
        cancel = Cancel()
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(self._answer, request, cancel))
        finally:
            self._waiting -= 1
            cancel.set()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._unload()

    def _answer(self, request: EmbeddingRequest, cancel: Cancel) -> bytes:
        model = self._find(request.model)
        raise_if_set(cancel)
        try:
            return answer(request, well_formed(model.name), self._loaded(model.path), cancel)
        except ModelError:  # Its file may have changed, so the next request starts afresh.
            self._unload()
            self._found.clear()
            raise

    def _find(self, name: str) -> LocalModel:
        if name and name in self._found:
            return self._found[name]
        offers = self.offers()
        if found := locate.on_offer(name, offers) if name else next(iter(offers), None):
            self._found = {name: found}
            return found
        advice = f"`fireside pull {SUGGESTED.repository}` downloads one."
        if offers:
            advice = f"Use one of these: {', '.join(each.name for each in offers)}."
        named = f" named {name[:200]!r}" if name else ""
        message = f"No embedding model{named} is on offer. {advice}"
        raise ApiError(message, "model", "model_not_found", 404)

    def _loaded(self, path: Path) -> "Embedder":
        from fireside.embedding.embedder import Embedder

        if self._embedder is None or self._embedder.path != path:
            self._unload()
            self._embedder = Embedder(path, threads=self._threads)
        return self._embedder

    def _unload(self) -> None:
        embedder, self._embedder = self._embedder, None
        if embedder:
            embedder.close()
