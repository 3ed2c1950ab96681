"""A llama.cpp context: a KV cache that sequences share, and the call that decodes a batch."""

import itertools
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import llama_cpp

from fireside.native import runtime
from fireside.native.abort import ABORTED, abort_when_set
from fireside.native.batch import BatchBuffer, SequenceTokens
from fireside.native.batch_logits import BatchLogits
from fireside.native.context_factory import ContextFactory, Shape
from fireside.native.parameters import context_parameters
from fireside.native.parked import ParkedSequences
from fireside.native.sequence import Sequence, cells_of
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
        parameters = context_parameters(engine, self.cells)
        self._factory = ContextFactory(weights, parameters, adapters)
        self._flash_batch_size = self._largest_tile = 0
        self.needs_checkpoints = weights.allocates_for_each_sequence
        """Whether `Sequence.cut` can fail, so that going back takes a checkpoint."""
        self.most_sequences = parameters.n_seq_max
        self.capacity = 1 if self.needs_checkpoints else self.most_sequences
        self.pointer = self._create(self._shape)
        self.threads = parameters.n_threads
        can_shift = llama_cpp.llama_memory_can_shift(llama_cpp.llama_get_memory(self.pointer))
        self.can_shift = can_shift and not self.needs_checkpoints
        self.settings = {
            "flash_attention": parameters.flash_attn_type,
            "cache_types": [parameters.type_k, parameters.type_v],
        }
        """What a state depends on, besides the weights."""
        self._sequences: list[Sequence] = []
        self._watched = _NEVER
        self._logits = BatchLogits(weights.vocabulary.size, self.most_outputs)

    @property
    def is_flash_prefilling(self) -> bool:
        return self._flash_batch_size > 0

    @property
    def used_cells(self) -> int:
        return cells_of(self._sequences)

    def cells_used_beside(self, sequence: Sequence) -> int:
        """Return how many would be in use if it were cleared."""
        return cells_of([each for each in self._sequences if each is not sequence])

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
        with suppress(ModelError, MemoryError), self._parked() as parked:
            for each in self._sequences:
                each.clear()
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.pointer), False)
            parked.restore()

    def close(self) -> None:
        llama_cpp.llama_free(self.pointer)

    @property
    def _shape(self) -> Shape:
        batch_sizes = self._flash_batch_size, self._largest_tile
        return Shape(self.cells, self.capacity, self.weights.placement, *batch_sizes)

    def _parked(self) -> closing[ParkedSequences]:
        return closing(ParkedSequences(self._sequences, self.needs_checkpoints))

    def _reshape(self, shape: Shape) -> None:
        before = self._shape
        self._logits.prepare_for([])
        with self._parked() as parked:
            try:
                self._rebuild(shape, parked)
            except ModelError:
                try:
                    self._rebuild(before, parked)
                except ModelError as error:
                    self._bind(None)
                    raise ContextLostError(str(error)) from error
                raise

    def _rebuild(self, shape: Shape, parked: ParkedSequences) -> None:
        self._bind(None)
        self.weights.move(shape.placement)
        self._flash_batch_size, self._largest_tile = shape.flash_batch_size, shape.largest_tile
        self._bind(self._create(shape))
        self.cells, self.capacity = shape.cells, shape.capacity
        parked.restore()

    def _bind(self, pointer: Any) -> None:
        """Free the `llama_context` and take another. With none, the sequences are empty."""
        self.close()
        self.pointer, self._watched = pointer, _NEVER
        for id_, each in enumerate(self._sequences):
            each.bind(pointer, id_, self.is_flash_prefilling)

    def _create(self, shape: Shape) -> Any:
        pointer = self._factory.create(shape)
        size = llama_cpp.llama_n_ubatch(pointer)
        self.batch_size: int = min(self._factory.batch_size(shape), size)
        self.most_outputs: int = self._factory.most_outputs(shape)
        self._buffer = BatchBuffer(size, self.most_sequences, self.most_outputs)
        return pointer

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
        self._logits.prepare_for(batch)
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
        self._logits.hand_out(self.pointer, batch)
        return True

    def _call_decode(self, *, is_causal: bool) -> int:
        if is_causal:
            return llama_cpp.llama_decode(self.pointer, self._buffer.batch)
        llama_cpp.llama_set_causal_attn(self.pointer, False)
        try:
            return llama_cpp.llama_decode(self.pointer, self._buffer.batch)
        finally:
            llama_cpp.llama_set_causal_attn(self.pointer, True)

    def _watch(self, abort: Cancel) -> None:
        # llama.cpp keeps a pointer into the flag, so the flag must stay alive.
        self._watched = abort
        abort_when_set(self.pointer, abort)
