"""The tokens still in the running, in the layout that llama.cpp's samplers work on."""

import ctypes

import llama_cpp
import numpy as np
from numpy.typing import NDArray

_LAYOUT = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Candidates:
    """`ids` and `logits` are live views. A stage may change logits, and `keep` some tokens."""

    def __init__(self, capacity: int) -> None:
        self._rows = np.zeros(capacity, _LAYOUT)
        self._ids, self._logits = self._rows["id"], self._rows["logit"]
        self._all_ids = np.arange(capacity, dtype=np.int32)
        first_row = self._rows.ctypes.data_as(llama_cpp.llama_token_data_p)
        self._array = llama_cpp.llama_token_data_array(first_row)
        self.pointer = ctypes.pointer(self._array)

    def __len__(self) -> int:
        return self._array.size

    @property
    def ids(self) -> NDArray[np.int32]:
        return self._ids[: len(self)]

    @property
    def logits(self) -> NDArray[np.float32]:
        return self._logits[: len(self)]

    @property
    def chosen(self) -> int:
        if not 0 <= self._array.selected < len(self):
            raise ValueError("no stage chose a token")
        return int(self._ids[self._array.selected])

    def fill(self, logits: NDArray[np.float32], ids: NDArray[np.integer] | None = None) -> None:
        """Start anew, with one logit for each of `ids` or else for every token."""
        self._array.size, self._array.selected, self._array.sorted = len(logits), -1, False
        self._logits[: len(logits)] = logits
        self._ids[: len(logits)] = self._all_ids if ids is None else ids
