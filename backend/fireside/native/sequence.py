"""One sequence of a llama.cpp context: its part of the KV cache, and the logits that follow it."""

import ctypes
import os
from collections.abc import Callable, Iterable, Reversible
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
_NO_TOKENS = (llama_cpp.llama_token * 1)()


class Sequence:
    """What one `seq_id` holds of a context's KV cache.

    Get one from `LlamaContext.open_sequence`. Its methods count tokens, whatever their positions.
    """

    def __init__(self, weights: Weights, context: Any, id_: int, swaps_layout: bool) -> None:
        self.logits: list[Logits] = []
        """For each token of its last batch that asked for them. Any other change empties this."""
        self._weights, self.positions = weights, Positions()
        self.sharing: dict[Sequence, int] = {}
        """For each sequence whose first cells are the same as this one's: how many of them are."""
        self.on_dropped: Callable[[], object] = lambda: None
        self.bind(context, id_, swaps_layout)

    def bind(self, context: Any, id_: int, swaps_layout: bool) -> None:
        """Stand for sequence `id_` of a new `llama_context`. Without one, it is empty.

        With `swaps_layout`, it has flash attention, but gives and takes states that have none.
        """
        self.id, self.logits, self._swaps_layout = id_, [], swaps_layout
        self._context, self._memory = context, context and llama_cpp.llama_get_memory(context)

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

    def share(self, source: "Sequence") -> None:
        """Come to hold what another sequence of the context does, in the very same cells."""
        self.clear()
        llama_cpp.llama_memory_seq_cp(self._memory, source.id, self.id, -1, -1)
        self.positions.tiles = source.positions.tiles.copy()
        # llama.cpp never reuses a sliding window's cell while it is shared, and would run out.
        if self._weights.sliding_window and not self.return_to(source.checkpoint(), len(source)):
            self.clear()
            return
        if not source.is_shared:
            source.sharing = {source: len(source)}
        self.sharing, self.logits = source.sharing, [row.copy() for row in source.logits[-1:]]
        self.sharing[self] = self.sharing[source]

    def drop_if_borrowed(self) -> None:
        """Empty it, unless it is the first to share its cells. Each state would hold them anew."""
        if self.is_shared and next(iter(self.sharing)) is not self:
            self.clear()
            self.on_dropped()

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
        return self._size(llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE)

    def state(self) -> State:
        """Return a copy that any sequence can restore, however many its context has."""
        return self._export(llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE)

    def write(self, path: Path) -> bool:
        """Put the state in a file, with no copy of it in memory. Return false if that failed."""
        name = os.fsencode(path)
        return llama_cpp.llama_state_seq_save_file(self._context, name, self.id, _NO_TOKENS, 0) > 0

    def restore(self, state: State | Path, length: int) -> bool:
        """Take on a state of `length` noted tokens. If that is refused, it is left empty."""
        is_read = self._context and (
            self._read(state)
            if isinstance(state, Path)
            else self._import(state, llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE)
        )
        if is_read and len(self) == length:
            return True
        self.clear()
        return False

    def checkpoint_size(self) -> int:
        return self._size(llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def checkpoint(self) -> State:
        """Return what `cut` cannot take back: the recurrent state, or the sliding window."""
        return self._export(llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def return_to(self, checkpoint: State, length: int) -> bool:
        """Go back to a checkpoint taken at `length` tokens. After a failure, `clear`."""
        imported = self._import(checkpoint, llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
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


def shared_cells(sequences: Iterable[Sequence]) -> int:
    """Return how many fewer cells these take than they have tokens."""
    families: dict[int, list[int]] = {}
    for each in sequences:
        if each.is_shared:
            families.setdefault(id(each.sharing), []).append(each.sharing[each])
    return sum(sum(lengths) - max(lengths) for lengths in families.values())


def _bytes(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
