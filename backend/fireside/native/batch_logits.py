"""Giving each sequence its logits, without copying them for every token."""

import ctypes
import functools
from typing import Any

import llama_cpp
import numpy as np

from fireside.native.batch import SequenceTokens
from fireside.native.sequence import Logits, Sequence


class BatchLogits:
    """The last batch's logits are views of llama.cpp's buffer, which the next batch overwrites."""

    def __init__(self, vocabulary_size: int, most_outputs: int) -> None:
        self._row_type = ctypes.c_float * vocabulary_size
        self._row_at = functools.lru_cache(most_outputs)(self._view)
        self._last_batch: list[Sequence] = []

    def prepare_for(self, batch: list[SequenceTokens]) -> None:
        """Drop the logits of the next batch's sequences, and copy those of the others."""
        staying = [each.sequence for each in batch]
        for each in staying:
            each.logits = []
        for each in self._last_batch:
            each.logits = [row.copy() for row in each.logits]
        self._last_batch = staying

    def hand_out(self, context: Any, batch: list[SequenceTokens]) -> None:
        """On a GPU, this waits for the batch to finish."""
        end = 0
        for sequence, tokens, outputs, _ in batch:
            end += len(tokens)
            sequence.logits = [self._row(context, at) for at in range(end - outputs, end)]

    def _row(self, context: Any, index: int) -> Logits:
        scores = llama_cpp.llama_get_logits_ith(context, index)
        return self._row_at(ctypes.addressof(scores.contents))

    def _view(self, address: int) -> Logits:
        row: Any = self._row_type.from_address(address)
        return np.frombuffer(row, np.float32)
