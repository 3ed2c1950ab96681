"""A llama.cpp context: a KV cache that sequences share, and the call that decodes a batch."""

import ctypes
import functools
import itertools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from gguf import GGMLQuantizationType

from fireside.native import cpu, runtime
from fireside.native.batch import BatchBuffer, SequenceTokens
from fireside.native.sequence import Logits, Sequence
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel, c_string
from fireside.values.engine import Engine, cache_type_of
from fireside.values.errors import ModelError

_ABORTED = 2
_NEVER = Cancel()
# Stop takes effect between two operations of a batch on a CPU, and between batches on a GPU.
_CPU_BATCH, _GPU_BATCH = 64, 256
_SERVER_BATCH = 256  # Prompts that arrive together then start their replies nearly together.
_FLASH_ATTENTION = {
    "auto": llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    "on": llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    "off": llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}


class LlamaContext:
    """Holds `size` tokens, in one sequence or spread over as many as `most_sequences`.

    llama.cpp allocates a sliding window and a recurrent state for every possible sequence. A
    model that has those therefore starts with a `capacity` of one, which `resize` changes.
    """

    def __init__(
        self,
        weights: Weights,
        engine: Engine,
        size: int,
        most_sequences: int = 1,
        adapters: Iterable[tuple[Path, float]] = (),
        *,
        is_for_server: bool = False,
    ) -> None:
        self.weights = weights
        self._parameters = parameters = _parameters(weights, engine, size, is_for_server)
        self._adapters = [(weights.load_adapter(path), scale) for path, scale in adapters]
        self.needs_checkpoints = weights.has_recurrent_state or weights.sliding_window > 0
        """Whether `Sequence.cut` can fail, so that going back takes a checkpoint."""
        # llama.cpp aborts if there are more sequences than a batch has tokens.
        self.most_sequences = min(most_sequences, parameters.n_batch, size)
        self.capacity = 1 if self.needs_checkpoints else self.most_sequences
        self.pointer = self._create(self.capacity)
        self.size = min(size, llama_cpp.llama_n_ctx(self.pointer))
        self.batch_size = llama_cpp.llama_n_ubatch(self.pointer)
        self.threads = parameters.n_threads
        can_shift = llama_cpp.llama_memory_can_shift(llama_cpp.llama_get_memory(self.pointer))
        self.can_shift = can_shift and not self.needs_checkpoints
        self.settings = {
            "flash_attention": parameters.flash_attn_type,
            "cache_types": [parameters.type_k, parameters.type_v],
        }
        """What a state depends on, besides the weights."""
        self._sequences: list[Sequence] = []
        self._buffer = BatchBuffer(self.batch_size, self.most_sequences)
        self._last_batch: list[Sequence] = []
        self._watched = _NEVER
        self._row_at = functools.lru_cache(self.batch_size)(self._view)

    @staticmethod
    def usual_batch_size(weights: Weights) -> int:
        return _GPU_BATCH if weights.gpu else _CPU_BATCH

    @property
    def free_cells(self) -> int:
        """How many more tokens the KV cache can take, over all sequences."""
        return self.size - sum(map(len, self._sequences))

    @property
    def checkpoint_size(self) -> int:
        """The bytes of the largest recurrent state or sliding window that a sequence holds."""
        return max((each.checkpoint_size() for each in self._sequences), default=0)

    def open_sequence(self) -> Sequence:
        """Return an empty sequence. There must be `capacity` for one more."""
        if len(self._sequences) == self.capacity:
            raise ValueError(f"all {self.capacity} sequences are open")
        taken = {each.id for each in self._sequences}
        id_ = next(each for each in itertools.count() if each not in taken)
        self._sequences.append(Sequence(self.weights, self.pointer, id_))
        return self._sequences[-1]

    def close_sequence(self, sequence: Sequence) -> None:
        sequence.clear()
        self._sequences.remove(sequence)

    def decode(self, batch: list[SequenceTokens], abort: Cancel) -> bool:
        """Add a batch to its sequences. If `abort` is set on the way, add none and return false.

        After a `ModelError`, the batch's sequences are empty.
        """
        for each in batch:
            for token in each.tokens:
                self.weights.vocabulary.check(token)
        self._buffer.fill(batch)
        if self.weights.gpu:  # Only the CPU can abort.
            return self._decode(batch, _NEVER)
        if not self.weights.has_recurrent_state:
            return self._decode(batch, abort)
        # An abort leaves recurrent states half updated. Only a lone prefill is worth a copy of one.
        sequence, tokens, _ = batch[0]
        if len(batch) > 1 or len(tokens) == 1:
            return self._decode(batch, _NEVER)
        length, before = len(sequence), sequence.checkpoint()
        if self._decode(batch, abort):
            return True
        if not length or not sequence.return_to(before, length):
            sequence.clear()
        return False

    def resize(self, capacity: int) -> None:
        """Move the open sequences to a new context. After an error, nothing has changed."""
        pointer = self._create(capacity)
        try:
            for id_, old in enumerate(self._sequences):
                new = Sequence(self.weights, pointer, id_)
                if len(old) and not new.restore(old.state(), len(old)):
                    raise ModelError("The engine refused the state of a sequence.")
        except BaseException:
            llama_cpp.llama_free(pointer)
            raise
        self._copy_logits(staying=[])
        self.close()
        self.pointer, self.capacity, self._watched = pointer, capacity, _NEVER
        for id_, each in enumerate(self._sequences):
            each.bind(pointer, id_)

    def defragment(self) -> None:
        """Move the tokens to the start of the KV cache: attention runs up to the last used cell.

        A sequence whose state the engine refuses is left empty.
        """
        held = [(each, each.state(), len(each), each.logits) for each in self._sequences]
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.pointer), False)
        for sequence, state, length, logits in held:
            if length and sequence.restore(state, length):
                sequence.logits = logits

    def close(self) -> None:
        llama_cpp.llama_free(self.pointer)

    def _create(self, sequences: int) -> Any:
        self._parameters.n_seq_max = sequences
        errors = runtime.collect_errors()
        pointer = llama_cpp.llama_init_from_model(self.weights.pointer, self._parameters)
        if not pointer:
            size = self._parameters.n_ctx
            raise ModelError(
                f"A context of {size:,} tokens cannot be made: {runtime.cause(errors)}."
            )
        if not llama_cpp.llama_get_memory(pointer):
            refusal = "This model keeps no memory of a text, so it cannot write one."
        elif self._adapters and not _set_adapters(pointer, self._adapters):
            refusal = "The engine refused the LoRA adapters."
        else:
            return pointer
        llama_cpp.llama_free(pointer)
        raise ModelError(refusal)

    def _decode(self, batch: list[SequenceTokens], abort: Cancel) -> bool:
        if abort is not self._watched:
            self._watch(abort)
        self._copy_logits(staying=[each.sequence for each in batch])
        for each in batch:
            each.sequence.logits = []
        errors = runtime.collect_errors()
        status = llama_cpp.llama_decode(self.pointer, self._buffer.batch)
        if status == _ABORTED:
            return False
        if status:
            for each in batch:
                each.sequence.clear()
            raise ModelError(f"The model failed to evaluate the text: {runtime.cause(errors)}.")
        end = 0
        for sequence, tokens, outputs in batch:
            end += len(tokens)
            sequence.logits = [self._logits_of(at) for at in range(end - outputs, end)]
        return True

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
        address = ctypes.addressof(ctypes.c_char.from_buffer(c_string(abort)))
        llama_cpp.llama_set_abort_callback(self.pointer, _strlen(), ctypes.c_void_p(address))


def _set_adapters(context: Any, adapters: list[tuple[Any, float]]) -> bool:
    loaded, scales = zip(*adapters, strict=True)
    return not llama_cpp.llama_set_adapters_lora(
        context,
        (llama_cpp.llama_adapter_lora_p_ctypes * len(loaded))(*loaded),
        len(loaded),
        (ctypes.c_float * len(loaded))(*scales),
    )


def _parameters(
    weights: Weights, engine: Engine, size: int, is_for_server: bool
) -> llama_cpp.llama_context_params:
    parameters: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    parameters.n_ctx = size
    # One physical batch for each call, so that an abort takes back exactly that call.
    usual = _SERVER_BATCH if is_for_server else LlamaContext.usual_batch_size(weights)
    batch_size = engine.batch_size or usual
    parameters.n_batch = parameters.n_ubatch = batch_size
    parameters.n_threads = parameters.n_threads_batch = engine.threads or cpu.usable_cores()
    parameters.kv_unified = True  # One buffer for all sequences, so a lone one has all of it.
    parameters.swa_full = False
    parameters.no_perf = True
    is_quantized = engine.cache_type.startswith("q")
    # On a CPU, flash attention decodes one sequence slower at depth. But without it, each token
    # attends over the cells of all sequences, which costs more once there are several.
    is_needed = weights.gpu or is_quantized or is_for_server
    is_off = engine.flash_attn == "auto" and not is_needed
    parameters.flash_attn_type = _FLASH_ATTENTION["off" if is_off else engine.flash_attn]
    parameters.type_k = GGMLQuantizationType[cache_type_of(engine).upper()]
    if not (is_quantized and engine.flash_attn == "off"):  # Quantized values need it.
        parameters.type_v = parameters.type_k
    return parameters


@functools.cache
def _strlen() -> Any:
    """Return C's `strlen` as the abort callback: it is 1 for a `Cancel` that is set, else 0.

    The callback runs after every graph node. One in Python would wait for the GIL each time,
    so a busy window would slow the model down.
    """
    library = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
    return ctypes.cast(library.strlen, llama_cpp.ggml_abort_callback)
