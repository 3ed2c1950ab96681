"""A llama.cpp context: a KV cache that sequences share, and the call that decodes a batch."""

import ctypes
import functools
import itertools
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np

from fireside.native import runtime
from fireside.native.abort import ABORTED, abort_when_set
from fireside.native.batch import BatchBuffer, SequenceTokens
from fireside.native.parameters import context_parameters
from fireside.native.parked import ParkedSequences
from fireside.native.sequence import Logits, Sequence, shared_cells
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.plan import Placement

_NEVER = Cancel()
_WORTH_A_COPY = 32
_TILE_STEP = 128


class ContextLostError(ModelError):
    """A resize failed, and so did the way back. The sequences are empty."""


class _Shape(NamedTuple):
    """What can change in the life of a `LlamaContext`. Each change takes a new `llama_context`."""

    cells: int
    capacity: int
    placement: Placement
    flash_batch_size: int
    """0 for the usual attention and batch size."""
    largest_tile: int
    """The room for a tile that is not causal, which must be one batch."""


class LlamaContext:
    """Holds up to `size` tokens, in one sequence or spread over as many as `most_sequences`.

    Only so many `cells` are allocated, and a model that allocates for each sequence starts with
    a `capacity` of one. `resize` changes both.
    """

    def __init__(
        self,
        weights: Weights,
        engine: Engine,
        size: int,
        cells: int | None = None,
        adapters: Iterable[tuple[Path, float]] = (),
    ) -> None:
        self.weights, self.size, self.cells = weights, size, cells or size
        self._parameters = parameters = context_parameters(engine, self.cells)
        self._adapters = list(adapters)
        self._flash_batch_size = self._largest_tile = 0
        self.needs_checkpoints = weights.allocates_for_each_sequence
        """Whether `Sequence.cut` can fail, so that going back takes a checkpoint."""
        self.most_sequences, self.most_outputs = parameters.n_seq_max, parameters.n_outputs_max
        self.capacity = 1 if self.needs_checkpoints else self.most_sequences
        self.pointer = self._create(self.cells, self.capacity)
        self.threads = parameters.n_threads
        can_shift = llama_cpp.llama_memory_can_shift(llama_cpp.llama_get_memory(self.pointer))
        self.can_shift = can_shift and not self.needs_checkpoints
        self.settings = {
            "flash_attention": parameters.flash_attn_type,
            "cache_types": [parameters.type_k, parameters.type_v],
        }
        """What a state depends on, besides the weights."""
        self._sequences: list[Sequence] = []
        self._last_batch: list[Sequence] = []
        self._watched = _NEVER
        self._row_at = functools.lru_cache(parameters.n_outputs_max)(self._view)

    @property
    def is_flash_prefilling(self) -> bool:
        return self._flash_batch_size > 0

    @property
    def used_cells(self) -> int:
        return sum(map(len, self._sequences)) - shared_cells(self._sequences)

    @property
    def open_sequences(self) -> int:
        return len(self._sequences)

    def open_sequence(self) -> Sequence:
        """Return an empty sequence. There must be `capacity` for one more."""
        if len(self._sequences) == self.capacity:
            raise ValueError(f"all {self.capacity} sequences are open")
        taken = {each.id for each in self._sequences}
        id_ = next(each for each in itertools.count() if each not in taken)
        self._sequences.append(Sequence(self.weights, self.pointer, id_, self.is_flash_prefilling))
        return self._sequences[-1]

    def close_sequence(self, sequence: Sequence) -> None:
        sequence.clear()
        self._sequences.remove(sequence)

    def decode(self, batch: list[SequenceTokens], abort: Cancel) -> bool:
        """Add a batch to its sequences. If `abort` is set on the way, add none and return false.

        With M-RoPE, an abort in the midst of a tile takes back all of the tile. After a
        `ModelError`, the batch's sequences are empty.
        """
        self._fill(batch)
        sequence, tokens, _, rows = batch[0]
        if self.weights.gpu:  # Only the CPU can abort.
            return self._decode(batch, _NEVER)
        if rows and sequence.positions.is_inside_tile(len(sequence)):
            return self._decode_rest_of_tile(batch[0], abort)
        if not self.weights.has_recurrent_state:
            return self._decode(batch, abort)
        # An abort leaves recurrent states half updated. Only a long batch is worth a copy of one.
        if len(batch) > 1 or len(tokens) < _WORTH_A_COPY:
            return self._decode(batch, _NEVER)
        length, before = len(sequence), sequence.checkpoint()
        if self._decode(batch, abort):
            return True
        if not length or not sequence.return_to(before, length):
            sequence.clear()
        return False

    def resize(self, cells: int, capacity: int, placement: Placement | None = None) -> None:
        """Move the open sequences to a new context, and the weights to a new `placement`.

        The old context is freed first, as a GPU has no room for both. After an error it is back
        as it was, unless that error is a `ContextLostError`.
        """
        now = self._shape
        placement = placement or now.placement
        self._reshape(now._replace(cells=cells, capacity=capacity, placement=placement))

    def set_flash_prefill(self, batch_size: int) -> None:
        """Switch to flash attention and this batch size, or back with 0. It fails as `resize` does.

        The states of its sequences stay those of a context without.
        """
        self._reshape(self._shape._replace(flash_batch_size=batch_size))

    def defragment(self) -> None:
        """Move the tokens to the start of the KV cache: attention runs up to the last used cell.

        A sequence whose state the engine refuses is left empty.
        """
        with suppress(ModelError, MemoryError), closing(ParkedSequences(self._sequences)) as parked:
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.pointer), False)
            parked.restore()

    def close(self) -> None:
        llama_cpp.llama_free(self.pointer)

    @property
    def _shape(self) -> _Shape:
        batch_sizes = self._flash_batch_size, self._largest_tile
        return _Shape(self.cells, self.capacity, self.weights.placement, *batch_sizes)

    def _reshape(self, shape: _Shape) -> None:
        before = self._shape
        self._copy_logits(staying=[])
        with closing(ParkedSequences(self._sequences)) as parked:
            try:
                self._rebuild(shape, parked)
            except ModelError:
                try:
                    self._rebuild(before, parked)
                except ModelError as error:
                    self._bind(None)
                    raise ContextLostError(str(error)) from error
                raise

    def _rebuild(self, shape: _Shape, parked: ParkedSequences) -> None:
        self._bind(None)
        self.weights.move(shape.placement)
        self._flash_batch_size, self._largest_tile = shape.flash_batch_size, shape.largest_tile
        self._bind(self._create(shape.cells, shape.capacity))
        self.cells, self.capacity = shape.cells, shape.capacity
        parked.restore()

    def _bind(self, pointer: Any) -> None:
        """Free the `llama_context` and take another. With none, the sequences are empty."""
        self.close()
        self.pointer, self._watched = pointer, _NEVER
        for id_, each in enumerate(self._sequences):
            each.bind(pointer, id_, self.is_flash_prefilling)

    def _create(self, cells: int, sequences: int) -> Any:
        parameters = llama_cpp.llama_context_params.from_buffer_copy(self._parameters)
        parameters.n_ctx, parameters.n_seq_max = cells, sequences
        if self.is_flash_prefilling:
            parameters.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
        batch_size = self._flash_batch_size or parameters.n_ubatch
        parameters.n_batch = parameters.n_ubatch = max(batch_size, self._largest_tile)
        adapters = [(self.weights.adapter(path), scale) for path, scale in self._adapters]
        errors = runtime.collect_errors()
        pointer = llama_cpp.llama_init_from_model(self.weights.pointer, parameters)
        if not pointer:
            cause = runtime.cause(errors)
            raise ModelError(f"A context of {cells:,} tokens cannot be made: {cause}.")
        if not llama_cpp.llama_get_memory(pointer):
            refusal = "This model keeps no memory of a text, so it cannot write one."
        elif adapters and not _set_adapters(pointer, adapters):
            refusal = "The engine refused the LoRA adapters."
        else:
            size = llama_cpp.llama_n_ubatch(pointer)
            self.batch_size: int = min(batch_size, size)
            self._buffer = BatchBuffer(size, self.most_sequences, parameters.n_outputs_max)
            return pointer
        llama_cpp.llama_free(pointer)
        raise ModelError(refusal)

    def _fill(self, batch: list[SequenceTokens]) -> None:
        if not self.pointer:
            self.resize(self.cells, self.capacity)
        for _, tokens, _, rows in batch:
            if rows is None:
                for token in tokens:
                    self.weights.vocabulary.check(token)
            elif not rows.is_causal and len(tokens) > self._buffer.size:
                room = -(-len(tokens) // _TILE_STEP) * _TILE_STEP
                self._reshape(self._shape._replace(largest_tile=room))
        self._buffer.fill(batch)

    def _decode_rest_of_tile(self, added: SequenceTokens, abort: Cancel) -> bool:
        """llama.cpp takes an aborted batch back by its positions, which earlier rows share."""
        start = added.sequence.positions.tile_start(len(added.sequence))
        if self._decode([added], _NEVER if self.needs_checkpoints else abort):
            return True
        added.sequence.cut(start)
        return False

    def _decode(self, batch: list[SequenceTokens], abort: Cancel) -> bool:
        if abort is not self._watched:
            self._watch(abort)
        self._copy_logits(staying=[each.sequence for each in batch])
        for each in batch:
            each.sequence.logits = []
        errors = runtime.collect_errors()
        self.weights.files.check()
        lengths = [len(each.sequence) for each in batch] if self.weights.uses_mrope else []
        status = self._call_decode(is_causal=not batch[0].rows or batch[0].rows.is_causal)
        try:
            self.weights.files.check()
            if status and status != ABORTED:
                raise ModelError(f"The model failed to evaluate the text: {runtime.cause(errors)}.")
        except ModelError:
            for each in batch:
                each.sequence.clear()
            raise
        if status:
            return False
        for length, each in zip(lengths, batch, strict=False):
            each.sequence.note_tokens(length, each.tokens)
        end = 0
        for sequence, tokens, outputs, _ in batch:
            end += len(tokens)
            sequence.logits = [self._logits_of(at) for at in range(end - outputs, end)]
        return True

    def _call_decode(self, *, is_causal: bool) -> int:
        if is_causal:
            return llama_cpp.llama_decode(self.pointer, self._buffer.batch)
        llama_cpp.llama_set_causal_attn(self.pointer, False)
        try:
            return llama_cpp.llama_decode(self.pointer, self._buffer.batch)
        finally:
            llama_cpp.llama_set_causal_attn(self.pointer, True)

    def _copy_logits(self, staying: list[Sequence]) -> None:
        """The last batch's logits are views of a buffer that is about to be overwritten."""
        for each in self._last_batch:
            if each not in staying:
                each.logits = [row.copy() for row in each.logits]
        self._last_batch = staying

    def _logits_of(self, index: int) -> Logits:
        """On a GPU, this waits for the batch to finish."""
        scores = llama_cpp.llama_get_logits_ith(self.pointer, index)
        return self._row_at(ctypes.addressof(scores.contents))

    def _view(self, address: int) -> Logits:
        row = (ctypes.c_float * self.weights.vocabulary.size).from_address(address)
        return np.frombuffer(row, np.float32)

    def _watch(self, abort: Cancel) -> None:
        # llama.cpp keeps a pointer into the flag, so the flag must stay alive.
        self._watched = abort
        abort_when_set(self.pointer, abort)


def _set_adapters(context: Any, adapters: list[tuple[Any, float]]) -> bool:
    loaded, scales = zip(*adapters, strict=True)
    return not llama_cpp.llama_set_adapters_lora(
        context,
        (llama_cpp.llama_adapter_lora_p_ctypes * len(loaded))(*loaded),
        len(loaded),
        (ctypes.c_float * len(loaded))(*scales),
    )
