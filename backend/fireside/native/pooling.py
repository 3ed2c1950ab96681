"""A llama.cpp context that gives one pooled vector for each sequence of a batch."""

from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from fireside.native import runtime
from fireside.native.abort import ABORTED, abort_when_set
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, ModelError

MOST_SEQUENCES = 32
_SMALLEST_SIZE = 512


class PoolingContext:
    """Grows to the largest batch that it has been given. One thread at a time may use it."""

    def __init__(self, weights: Weights, pooling: int, threads: int) -> None:
        """`pooling` is a `llama_pooling_type`."""
        self._weights, self._pooling, self._threads = weights, pooling, threads
        self._dimensions = llama_cpp.llama_model_n_embd_out(weights.pointer)
        self._pointer: Any = None
        self._size = 0

    def embed(self, sequences: Sequence[Sequence[int]], abort: Cancel) -> NDArray[np.float32]:
        """Return a row for each sequence, or refuse a batch on which llama.cpp would abort."""
        lengths = [len(each) for each in sequences]
        if not 0 < len(lengths) <= MOST_SEQUENCES or not all(lengths):
            raise ValueError(f"a batch has 1 to {MOST_SEQUENCES} sequences, and none is empty")
        if max(lengths) > self._weights.trained_context:
            raise ValueError(f"the model has {self._weights.trained_context} positions")
        if sum(lengths) > self._size:
            self._grow(sum(lengths))
        self._decode(sequences, abort)
        rows = (llama_cpp.llama_get_embeddings_seq(self._pointer, n) for n in range(len(lengths)))
        return np.stack([np.ctypeslib.as_array(row, (self._dimensions,)) for row in rows])

    def close(self) -> None:
        llama_cpp.llama_free(self._pointer)
        self._pointer, self._size = None, 0

    def _grow(self, tokens: int) -> None:
        self.close()
        size = max(_SMALLEST_SIZE, 1 << (tokens - 1).bit_length())
        parameters = llama_cpp.llama_context_default_params()
        # Every token attends to every other, so a text cannot be split over physical batches.
        parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = size
        parameters.n_seq_max, parameters.kv_unified = MOST_SEQUENCES, True
        parameters.n_threads = parameters.n_threads_batch = self._threads
        parameters.embeddings, parameters.pooling_type = True, self._pooling
        parameters.no_perf = True
        errors = runtime.collect_errors()
        self._pointer = llama_cpp.llama_init_from_model(self._weights.pointer, parameters)
        if not self._pointer:
            cause = runtime.cause(errors)
            raise ModelError(f"A context of {size:,} tokens cannot be made: {cause}.")
        self._size = size

    def _decode(self, sequences: Sequence[Sequence[int]], abort: Cancel) -> None:
        rows = [(id_, *each) for id_, tokens in enumerate(sequences) for each in enumerate(tokens)]
        if memory := llama_cpp.llama_get_memory(self._pointer):  # Only a causal model has one.
            llama_cpp.llama_memory_clear(memory, False)
        self._watched = abort
        abort_when_set(self._pointer, abort)
        self._weights.files.check()
        errors = runtime.collect_errors()
        batch = llama_cpp.llama_batch_init(len(rows), 0, 1)
        try:
            batch.n_tokens = len(rows)
            for at, (id_, position, token) in enumerate(rows):
                self._weights.vocabulary.check(token)
                batch.token[at], batch.pos[at], batch.logits[at] = token, position, True
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, id_
            status = llama_cpp.llama_decode(self._pointer, batch)
        finally:
            llama_cpp.llama_batch_free(batch)
        self._weights.files.check()
        if status == ABORTED:
            raise CancelledError
        if status:
            raise ModelError(f"The model failed to evaluate the text: {runtime.cause(errors)}.")
