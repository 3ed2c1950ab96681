"""The tokens of one call to `llama_decode`, which may belong to several sequences."""

import ctypes
from typing import NamedTuple

import llama_cpp

from fireside.native.sequence import Sequence


class SequenceTokens(NamedTuple):
    """The tokens that a batch adds to one sequence."""

    sequence: Sequence
    tokens: list[int]
    outputs: int = 1
    """How many of the last tokens get logits."""


class BatchBuffer:
    """A `llama_batch` that is allocated once, because this work is repeated for every token."""

    def __init__(self, size: int, sequences: int, most_outputs: int) -> None:
        self._size, self._most_outputs = size, most_outputs
        self._tokens = (llama_cpp.llama_token * size)()
        self._is_output = (ctypes.c_int8 * size)()
        self._ids = [llama_cpp.llama_seq_id(each) for each in range(sequences)]
        self._id_addresses = (ctypes.c_void_p * size)()
        # Without positions, llama.cpp puts each token at the end of its sequence.
        self.batch = llama_cpp.llama_batch_get_one(self._tokens, 1)
        self.batch.logits = self._is_output
        self.batch.seq_id = ctypes.cast(self._id_addresses, type(self.batch.seq_id))

    def fill(self, batch: list[SequenceTokens]) -> None:
        """Refuse a batch on which llama.cpp would abort the process."""
        if sum(each.outputs for each in batch) > self._most_outputs:
            raise ValueError(f"a batch has room for the logits of {self._most_outputs} tokens")
        end = 0
        for sequence, tokens, outputs in batch:
            start, end = end, end + len(tokens)
            if not (start < end <= self._size and 0 <= outputs <= len(tokens)):
                raise ValueError(f"a batch of {end} is outside 1 to {self._size}")
            self._tokens[start:end] = [*tokens]
            self._is_output[start:end] = [at >= end - outputs for at in range(start, end)]
            self._id_addresses[start:end] = [ctypes.addressof(self._ids[sequence.id])] * len(tokens)
        self.batch.n_tokens = end
