"""One sequence of a llama.cpp context: its part of the KV cache, and the logits that follow it."""

import ctypes
import os
from collections.abc import Collection, Iterator, Reversible
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from fireside.native.positions import Positions
from fireside.native.state_layout import swap_layout
from fireside.native.weights import Weights
from fireside.values.timeline import Tokens

State = NDArray[np.uint8]
Logits = NDArray[np.float32]
_WHOLE = llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE
_PARTIAL = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
_NO_TOKENS = (llama_cpp.llama_token * 1)()


class Sequence:
    """What one `seq_id` holds of a context's KV cache.

    Get one from `LlamaContext.open_sequence`. Its methods count tokens, whatever their positions.
    """

    def __init__(self, weights: Weights, context: Any, id_: int, swaps_layout: bool) -> None:
        self.logits: list[Logits] = []
        """For each token of its last batch that asked for them. Any other change empties this."""
        self._weights, self.positions = weights, Positions()
        self.bind(context, id_, swaps_layout)

    def bind(self, context: Any, id_: int, swaps_layout: bool) -> None:
        """Stand for sequence `id_` of a new `llama_context`. Without one, it is empty.

        With `swaps_layout`, it has flash attention, but gives and takes states that have none.
        """
        self.id, self.logits, self._swaps_layout = id_, [], swaps_layout
        self._context, self._memory = context, context and llama_cpp.llama_get_memory(context)
        self.sharing: dict[Sequence, int] = {}
        """The sequences that share cells with this one, itself included, each with a count.

        For any two, as many first tokens as the lower count says are in the same cells.
        """

    def __len__(self) -> int:
        last = llama_cpp.llama_memory_seq_pos_max(self._memory, self.id)
        return self.positions.length(last) if self.positions.tiles else last + 1

    @property
    def next_position(self) -> int:
        """That of the next token or, in the midst of a tile with M-RoPE, of the tile's first."""
        return self.positions.of(len(self))

    def note_tokens(self, at: int, tokens: Tokens) -> None:
        """Say which tokens it holds from the index `at` on, so that it knows their positions."""
        if self._weights.uses_mrope:
            self.positions.add(at, tokens)

    def can_cut(self, keep: int) -> bool:
        """Whether all but the first `keep` tokens can be removed, without a checkpoint."""
        window = self._weights.sliding_window
        oldest = llama_cpp.llama_memory_seq_pos_min(self._memory, self.id)
        # llama.cpp would report success although the sliding window before `keep` is gone.
        lacks_window = window and oldest > max(0, self.positions.of(keep) - window)
        return not (self._weights.has_recurrent_state or lacks_window)

    def cut(self, keep: int) -> bool:
        """Remove all but the first `keep` tokens. Return false if that takes a checkpoint."""
        return self.can_cut(keep) and self._remove(self.positions.of(keep), -1)

    def clear(self) -> None:
        self._remove(-1, -1)

    @property
    def is_shared(self) -> bool:
        return len(self.sharing) > 1

    @property
    def lender(self) -> "Sequence":
        """Of those that share cells with it, the one that holds them all. That may be itself."""
        return max(self.sharing, key=self.sharing.__getitem__, default=self)

    def share(self, source: "Sequence") -> bool:
        """Come to hold what another sequence does, in the very same cells, or else nothing."""
        self.clear()
        self.positions.tiles = source.positions.tiles.copy()
        # llama.cpp never reuses a sliding window's cell while it is shared, and would run out.
        window = source.checkpoint() if self._weights.sliding_window else None
        if is_shared := self.borrow(source, len(source), window):
            self.logits = [row.copy() for row in source.logits[-1:]]
        return is_shared

    def borrow(self, source: "Sequence", count: int, checkpoint: State | None) -> bool:
        """Put the first cells of `source` before its own. If that fails, it is left empty.

        Any `checkpoint` then takes the place of the source's window or recurrent state.
        """
        end = -1 if count == len(source) else source.positions.of(count)
        llama_cpp.llama_memory_seq_cp(self._memory, source.id, self.id, 0, end)
        if source.lender is source:
            source.sharing[source] = max(count, source.sharing.get(source, 0))
        self.sharing = source.sharing
        self.sharing[self] = min(count, self.sharing[source])
        if checkpoint is None or self._import(checkpoint, _PARTIAL):
            return True
        self.clear()
        return False

    @contextmanager
    def without_borrowed_cells(self, checkpoint: State | None) -> Iterator[None]:
        """Hold only the cells that its `lender` does not, so that a state has no others."""
        lender, count, logits = self.lender, self.sharing[self], self.logits
        end = -1 if count == len(self) else self.positions.of(count)
        llama_cpp.llama_memory_seq_rm(self._memory, self.id, 0, end)
        try:
            yield
        finally:
            if self.borrow(lender, count, checkpoint):
                self.logits = logits

    def cells_saved_by_sharing(self, tokens: int) -> int:
        """A sliding window is never shared, and has no more room than the other layers have."""
        return max(0, tokens - self._weights.sliding_window)

    def shift_out(self, spans: Reversible[range]) -> None:
        """Remove spans and slide the rest down.

        llama.cpp rotates the keys within the context's next batch, which must not be aborted.
        """
        if self.is_shared or not llama_cpp.llama_memory_can_shift(self._memory):
            raise ValueError("this kind of KV cache cannot be shifted, and nor can shared cells")
        for span in reversed(spans):
            self._remove(span.start, span.stop)
            llama_cpp.llama_memory_seq_add(self._memory, self.id, span.stop, -1, -len(span))

    def state_size(self) -> int:
        return self._size(_WHOLE)

    def state(self) -> State:
        """Return a copy that any sequence can restore, however many its context has."""
        return self._export(_WHOLE)

    def write(self, path: Path) -> bool:
        """Put the state in a file, with no copy of it in memory. Return false if that failed."""
        name = os.fsencode(path)
        return llama_cpp.llama_state_seq_save_file(self._context, name, self.id, _NO_TOKENS, 0) > 0

    def restore(self, state: State | Path, length: int) -> bool:
        """Take on a state of `length` noted tokens. If that is refused, it is left empty."""
        is_read = self._context and (
            self._read(state) if isinstance(state, Path) else self._import(state, _WHOLE)
        )
        if is_read and len(self) == length:
            return True
        self.clear()
        return False

    def checkpoint_size(self) -> int:
        return self._size(_PARTIAL)

    def checkpoint(self) -> State:
        """Return what `cut` cannot take back: the recurrent state, or the sliding window."""
        return self._export(_PARTIAL)

    def return_to(self, checkpoint: State, length: int) -> bool:
        """Go back to a checkpoint taken at `length` tokens. After a failure, `clear`."""
        imported = self._import(checkpoint, _PARTIAL)
        return imported and self._remove(self.positions.of(length), -1)

    def _remove(self, start: int, end: int) -> bool:
        self.logits = []
        is_removed = llama_cpp.llama_memory_seq_rm(self._memory, self.id, start, end)
        if self.sharing:
            self.sharing[self] = min(self.sharing[self], len(self))
            if not self.sharing[self]:
                del self.sharing[self]
                self.sharing = {}
        return is_removed

    def _size(self, flags: int) -> int:
        context = self._context
        return llama_cpp.llama_state_seq_get_size_ext(context, self.id, flags) if context else 0

    def _export(self, flags: int) -> State:
        size = self._size(flags)
        state = np.empty(size, np.uint8)
        llama_cpp.llama_state_seq_get_data_ext(self._context, _bytes(state), size, self.id, flags)
        if self._swaps_layout and len(self):
            swap_layout(state, self._weights.uses_mrope)
        return state

    def _read(self, path: Path) -> bool:
        self.logits, count = [], ctypes.byref(ctypes.c_size_t())
        read = llama_cpp.llama_state_seq_load_file(
            self._context, os.fsencode(path), self.id, _NO_TOKENS, 0, count
        )
        return read > 0

    def _import(self, state: State, flags: int) -> bool:
        self.logits = []
        if self._swaps_layout:
            try:
                swap_layout(state := state.copy(), self._weights.uses_mrope)
            except ValueError:
                return False
        read = llama_cpp.llama_state_seq_set_data_ext(
            self._context, _bytes(state), state.size, self.id, flags
        )
        return read > 0


def shared_cells(sequences: Collection[Sequence]) -> int:
    """Return how many fewer cells these take than they have tokens."""
    saved: dict[int, list[int]] = {}
    for each in sequences:
        if each.is_shared:
            count = each.cells_saved_by_sharing(each.sharing[each])
            saved.setdefault(id(each.sharing), []).append(count)
    return sum(sum(counts) - max(counts) for counts in saved.values())


def cells_of(sequences: Collection[Sequence]) -> int:
    return sum(map(len, sequences)) - shared_cells(sequences)


def _bytes(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
