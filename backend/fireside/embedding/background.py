"""An embedding model in a child process of the lowest priority, so that it yields to replies."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fireside.embedding.model import describe
from fireside.models.prefixes import Kind
from fireside.process.helper import HelperProcess, Limits, Unexpected
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelChangedError, ModelError

if TYPE_CHECKING:
    from fireside.embedding.embedder import Embedder, Vectors

# A busy computer may leave it no time for hours.
_LIMITS = Limits(seconds=7 * 24 * 3600, memory=16_000_000_000, idle_seconds=30, priority="lowest")


class BackgroundEmbedder:
    """Gives the same vectors as `Embedder`. The process runs only while there is work."""

    def __init__(self, path: Path) -> None:
        model = describe(path)
        self.path = path
        self.identity, self.dimensions = model.identity, model.dimensions
        self.context = model.context
        self._helper = HelperProcess(__name__, self._failure, _LIMITS)

    def embed(self, texts: Sequence[str], kind: Kind, cancel: Cancel) -> "Vectors":
        """Return a row of length 1 for each text. A text is cut at the model's context."""
        arguments = (self.path, self.identity, list(texts), kind)
        vectors: Vectors = self._helper.call("embed_in_child", *arguments, cancel=cancel)
        return vectors

    def close(self) -> None:
        self._helper.close()

    def _failure(self, cause: str) -> ModelError:
        what = cause if isinstance(cause, Unexpected) else "it crashed, or ran out of memory"
        return ModelError(f"{self.path.name} could not be run: {what}.")


def embed_in_child(path: Path, identity: str, texts: list[str], kind: Kind) -> "Vectors":
    embedder = _load(path)
    if embedder.identity != identity:
        raise ModelChangedError(path)
    return embedder.embed(texts, kind, Cancel())


@functools.cache
def _load(path: Path) -> "Embedder":
    # A thread that spins while it waits for another would take time and power for nothing.
    os.environ.update(FIRESIDE_NO_GPU="1", OMP_WAIT_POLICY="passive")
    from fireside.embedding.embedder import Embedder

    return Embedder(path)
