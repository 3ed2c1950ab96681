"""The tokens of one call to `llama_decode`, which may belong to several sequences."""

import ctypes
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from fireside.native.sequence import Sequence

Embeddings = NDArray[np.float32]


class TileRows(NamedTuple):
    """Rows of a picture's tile, which the model takes in place of tokens."""

    embeddings: Embeddings
    grid: NDArray[np.int32] | None
    """With M-RoPE: the four positions of each row, if the tile's first is 0, and if it is 1."""
    is_causal: bool
    """If not, each row sees all others, so the tile must be one batch."""

    def cut(self, start: int, stop: int) -> "TileRows":
        grid = None if self.grid is None else self.grid[:, start:stop]
        return TileRows(self.embeddings[start:stop], grid, self.is_causal)


class SequenceTokens(NamedTuple):
    """The tokens that a batch adds to one sequence."""

    sequence: Sequence
    tokens: list[int]
    outputs: int = 1
    """How many of the last tokens get logits."""
    rows: TileRows | None = None
    """What the tokens stand for, if they are a tile's ids. Then the batch holds nothing else."""


class BatchBuffer:
    """A `llama_batch` that is allocated once, because this work is repeated for every token."""

    def __init__(self, size: int, sequences: int, most_outputs: int) -> None:
        self.size, self._most_outputs = size, most_outputs
        self._tokens = (llama_cpp.llama_token * size)()
        self._is_output = (ctypes.c_int8 * size)()
        self._ids = [llama_cpp.llama_seq_id(each) for each in range(sequences)]
        self._id_addresses = (ctypes.c_void_p * size)()
        # Without positions, llama.cpp puts each token at the end of its sequence.
        self._plain = self.batch = llama_cpp.llama_batch_get_one(self._tokens, 1)
        self.batch.logits = self._is_output
        self.batch.seq_id = ctypes.cast(self._id_addresses, type(self.batch.seq_id))

    def fill(self, batch: list[SequenceTokens]) -> None:
        """Refuse a batch on which llama.cpp would abort the process."""
        if sum(each.outputs for each in batch) > self._most_outputs:
            raise ValueError(f"a batch has room for the logits of {self._most_outputs} tokens")
        end, is_plain = 0, True
        for sequence, tokens, outputs, rows in batch:
            start, end = end, end + len(tokens)
            if not (start < end <= self.size and 0 <= outputs <= len(tokens)):
                raise ValueError(f"a batch of {end} is outside 1 to {self.size}")
            self._tokens[start:end] = [*tokens]
            self._is_output[start:end] = [at >= end - outputs for at in range(start, end)]
            self._id_addresses[start:end] = [ctypes.addressof(self._ids[sequence.id])] * len(tokens)
            is_plain &= not (rows or sequence.positions.tiles)
        self._plain.n_tokens = end
        self.batch = self._plain if is_plain else self._with_pictures(batch)

    def _with_pictures(self, batch: list[SequenceTokens]) -> llama_cpp.llama_batch:
        """Return the batch with the embeddings of a tile, and with every position stated."""
        result: Any = llama_cpp.llama_batch.from_buffer_copy(self._plain)
        firsts = [each.sequence.next_position for each in batch]
        positions = np.concatenate(
            [first + np.arange(len(it.tokens)) for first, it in zip(firsts, batch, strict=True)]
        )
        if any(each.rows for each in batch):
            [(_, tokens, _, rows)] = batch
            if not rows or len(rows.embeddings) != len(tokens):
                raise ValueError("a tile needs one row for each id")
            result.token, result.embd = None, rows.embeddings.ctypes.data_as(type(result.embd))
            if rows.grid is not None:
                at_zero, at_one = rows.grid
                positions = (at_zero + firsts[0] * (at_one - at_zero)).T
        self._positions = np.ascontiguousarray(positions, np.int32)
        result.pos = self._positions.ctypes.data_as(type(result.pos))
        return result
