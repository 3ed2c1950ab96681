"""An embedding model that is loaded in this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fireside.embedding.model import describe
from fireside.embedding.tokenizer import OWN_RULES, Tokenized, Tokenizer
from fireside.models.prefixes import Kind
from fireside.native import cpu
from fireside.native.pooling import MOST_SEQUENCES, PoolingContext
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError, ModelError, TooLongError, UnavailableError
from fireside.values.plan import Placement

Vectors = NDArray[np.float32]
# Attention runs over a whole batch, so only short texts gain by sharing one.
_BATCH_TOKENS = 256
_POLL_SECONDS = 0.02


class Embedder:
    """Turns texts into vectors, on the CPU. Any thread may use it, and callers take turns."""

    def __init__(self, path: Path, *, threads: int | None = None) -> None:
        model = describe(path)
        self.path = path
        self.identity, self.dimensions = model.identity, model.dimensions
        self.context = model.context
        """The most tokens of a text that are read."""
        self._weights = Weights(model.shards, Placement(), Cancel(), lambda _: None, OWN_RULES)
        self._tokenizer = Tokenizer(model, self._weights.vocabulary)
        self._pooler = PoolingContext(self._weights, model.pooling, threads or cpu.usable_cores())
        self._lock = threading.Lock()
        self._is_closed = False

    def embed(self, texts: Sequence[str], kind: Kind, cancel: Cancel) -> Vectors:
        """Return a row of length 1 for each text. A text is cut at the model's context."""
        return self.embed_tokens([it.tokens for it in self.tokenize(texts, kind, cancel)], cancel)

    def tokenize(self, texts: Sequence[str], kind: Kind, cancel: Cancel) -> list[Tokenized]:
        tokenized = []
        for text in texts:
            with self._turn(cancel):
                tokenized.append(self._tokenizer.tokenize(text, kind))
        return tokenized

    def complete(self, tokens: list[int]) -> list[int]:
        """Add any special tokens that are missing, and refuse what the model cannot read."""
        tokens, size = self._tokenizer.wrapped(tokens), self._weights.vocabulary.size
        if (wrong := next((it for it in tokens if not 0 <= it < size), None)) is not None:
            raise InputError(
                f"The token {wrong} is outside this model's vocabulary of {size:,}. "
                "Send text, since tokens from another model's tokenizer mean nothing to it."
            )
        if len(tokens) > self.context:
            raise TooLongError(
                f"A text has {len(tokens):,} tokens, and the model reads {self.context:,} at most."
            )
        return tokens

    def embed_tokens(
        self, sequences: Sequence[list[int]], cancel: Cancel, dimensions: int | None = None
    ) -> Vectors:
        """Return a row of length 1 for each list of token ids, cut to its first `dimensions`."""
        sequences = [self.complete(each) for each in sequences]
        vectors = np.zeros((len(sequences), self.dimensions), np.float32)
        for batch in _batches([len(each) for each in sequences]):
            with self._turn(cancel):
                vectors[batch] = self._pooler.embed([sequences[at] for at in batch], cancel)
        if not np.isfinite(vectors).all():
            raise ModelError(f"{self.path.name} has damaged weights. Download it again.")
        return _unit_rows(vectors[:, :dimensions])

    def close(self) -> None:
        """Free the model. A call that is under way on another thread ends after its batch."""
        was_closed, self._is_closed = self._is_closed, True
        with self._lock:
            if not was_closed:
                self._pooler.close()
                self._weights.close()

    @contextmanager
    def _turn(self, cancel: Cancel) -> Iterator[None]:
        raise_if_set(cancel)
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            raise_if_set(cancel)
        try:
            if self._is_closed:
                raise UnavailableError(f"{self.path.name} has been unloaded.")
            yield
        finally:
            self._lock.release()


def _unit_rows(vectors: Vectors) -> Vectors:
    """Scale each row to length 1. A row of zeros, as for no tokens at all, stays so."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Group the indexes of the sequences that are not empty."""
    batch, tokens = list[int](), 0
    for at in sorted((at for at, it in enumerate(lengths) if it), key=lengths.__getitem__):
        if batch and (tokens + lengths[at] > _BATCH_TOKENS or len(batch) == MOST_SEQUENCES):
            yield batch
            batch, tokens = [], 0
        batch.append(at)
        tokens += lengths[at]
    if batch:
        yield batch
