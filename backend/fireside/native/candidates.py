"""The tokens that may still be sampled, in the layout that llama.cpp's samplers work on."""

import ctypes
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

_LAYOUT = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Candidates:
    """`ids` and `logits` are live views. A stage may change logits, and `keep` some tokens."""

    def __init__(self, capacity: int) -> None:
        self._rows = np.zeros(capacity, _LAYOUT)
        self._ids, self._logits = self._rows["id"], self._rows["logit"]
        self._address = self._rows.ctypes.data
        self._first_row: Any = self._rows.ctypes.data_as(llama_cpp.llama_token_data_p)
        self._array: Any = llama_cpp.llama_token_data_array(self._first_row)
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

    def fill(self, logits: NDArray[np.float32], ids: NDArray[np.integer]) -> None:
        self._array.size, self._array.selected, self._array.sorted = len(ids), -1, False
        self._logits[: len(ids)] = logits
        self._ids[: len(ids)] = ids

    def keep(self, places: NDArray[np.integer]) -> None:
        self.fill(self._logits[places], self._ids[places])

    def settle(self) -> None:
        """Follow a native stage. XTC drops the first rows by moving the array's start."""
        moved = (ctypes.addressof(self._array.data.contents) - self._address) // _LAYOUT.itemsize
        if moved:
            self._rows[: len(self)] = self._rows[moved : moved + len(self)]
            self._array.data = self._first_row
