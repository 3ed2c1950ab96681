"""A llama.cpp context: the memory of one token sequence, and the logits that follow it."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

from fireside.native import cpu, runtime
from fireside.native.weights import Weights
from fireside.values.cancel import Cancel, c_string
from fireside.values.engine import Engine, cache_type_of
from fireside.values.errors import ModelError

State = NDArray[np.uint8]
_SEQUENCE = 0
_ABORTED = 2
_NEVER = Cancel()
# Stop takes effect between two operations of a batch on a CPU, and between batches on a GPU.
_CPU_BATCH, _GPU_BATCH = 64, 256
_FLASH_ATTENTION = {
    "auto": llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    "on": llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    "off": llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}


class LlamaContext:
    def __init__(self, weights: Weights, engine: Engine, size: int) -> None:
        parameters = _parameters(weights, engine, size)
        errors = runtime.collect_errors()
        pointer = llama_cpp.llama_init_from_model(weights.pointer, parameters)
        if not pointer:
            raise ModelError(
                f"A context of {size:,} tokens cannot be made: {runtime.cause(errors)}."
            )
        self.pointer = pointer
        self.weights = weights
        memory = llama_cpp.llama_get_memory(pointer)
        if not memory:
            self.close()
            raise ModelError("This model keeps no memory of a text, so it cannot write one.")
        self._memory = memory
        self.size = min(size, llama_cpp.llama_n_ctx(pointer))
        self.batch_size = llama_cpp.llama_n_ubatch(pointer)
        self.threads = parameters.n_threads
        self.can_shift = not self.needs_checkpoints and llama_cpp.llama_memory_can_shift(memory)
        self.settings = {
            "flash_attention": parameters.flash_attn_type,
            "cache_types": [parameters.type_k, parameters.type_v],
        }
        """What a state depends on, besides the weights."""
        self.has_logits = False
        self._scored = 1
        self._watched = _NEVER
        # Made once: between two tokens the CPU's caches are cold, and every call costs.
        self._tokens = (llama_cpp.llama_token * self.batch_size)()
        self._batch = llama_cpp.llama_batch_get_one(self._tokens, 1)
        self._wanted = (ctypes.c_int8 * self.batch_size)()
        self._logits: tuple[int, NDArray[np.float32]] = (0, np.empty(0, np.float32))

    @staticmethod
    def usual_batch_size(weights: Weights) -> int:
        return _GPU_BATCH if weights.gpu else _CPU_BATCH

    def __len__(self) -> int:
        return llama_cpp.llama_memory_seq_pos_max(self._memory, _SEQUENCE) + 1

    @property
    def needs_checkpoints(self) -> bool:
        """Whether `cut` can fail, so that going back takes a checkpoint."""
        return self.weights.has_recurrent_state or self.weights.sliding_window > 0

    def evaluate(self, tokens: Sequence[int], cancel: Cancel, scored: int = 1) -> bool:
        """Add one batch. If cancelled on the way, add none of it and return false.

        Its last `scored` tokens get logits.
        """
        if not 0 < scored <= len(tokens) <= self.batch_size:
            raise ValueError(f"a batch of {len(tokens)} is outside 1 to {self.batch_size}")
        for token in tokens:
            self.weights.vocabulary.check(token)
        if scored > 1 or self._scored > 1:
            self._wanted[: len(tokens)] = [0] * (len(tokens) - scored) + [1] * scored
            self._batch.logits = self._wanted if scored > 1 else None
        self._scored = scored
        if self.weights.gpu:  # Only the CPU can abort.
            return self._decode(tokens, _NEVER)
        if not self.weights.has_recurrent_state:
            return self._decode(tokens, cancel)
        # An abort leaves a recurrent state half updated, and one token is not worth a copy of it.
        if len(tokens) == 1:
            return self._decode(tokens, _NEVER)
        length, before = len(self), self.checkpoint()
        if self._decode(tokens, cancel):
            return True
        if not length or not self.return_to(before, length):
            self.clear()
        return False

    def logits(self, before_last: int = 0) -> NDArray[np.float32]:
        """Return a view of the scores for what follows the last token, or one before it."""
        if not self.has_logits or before_last >= self._scored:
            raise ValueError("there are no logits until a token is evaluated")
        scores = llama_cpp.llama_get_logits_ith(self.pointer, -1 - before_last)
        address = ctypes.addressof(scores.contents)
        if address != self._logits[0]:
            row = (ctypes.c_float * self.weights.vocabulary.size).from_address(address)
            self._logits = address, np.frombuffer(row, np.float32)
        return self._logits[1]

    def can_cut(self, keep: int) -> bool:
        window = self.weights.sliding_window
        oldest = llama_cpp.llama_memory_seq_pos_min(self._memory, _SEQUENCE)
        # llama.cpp would report success although the window before `keep` is gone.
        lacks_window = window and oldest > max(0, keep - window)
        return not (self.weights.has_recurrent_state or lacks_window)

    def cut(self, keep: int) -> bool:
        """Forget all but the first `keep` tokens, if this kind of memory can do that correctly."""
        return self.can_cut(keep) and self._remove(keep, -1)

    def shift_out(self, spans: Sequence[range]) -> None:
        """Remove spans and slide the rest down. The next evaluation must not be cancelled."""
        if not self.can_shift:
            raise ValueError("this kind of memory cannot be shifted")
        for span in reversed(spans):
            self._remove(span.start, span.stop)
            llama_cpp.llama_memory_seq_add(self._memory, _SEQUENCE, span.stop, -1, -len(span))

    def state_size(self) -> int:
        return llama_cpp.llama_state_seq_get_size(self.pointer, _SEQUENCE)

    def state(self) -> State:
        return self._export(llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE)

    def restore(self, state: State, length: int) -> bool:
        """Take on a state of `length` tokens. If it is refused, the memory is left empty."""
        if self._import(state, llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE) and len(self) == length:
            return True
        self.clear()
        return False

    def use_adapters(self, adapters: Sequence[tuple[Path, float]]) -> None:
        loaded: list[Any] = [self.weights.load_adapter(path) for path, _ in adapters]
        pointers = (llama_cpp.llama_adapter_lora_p_ctypes * len(loaded))(*loaded)
        scales = (ctypes.c_float * len(loaded))(*(scale for _, scale in adapters))
        if loaded and llama_cpp.llama_set_adapters_lora(
            self.pointer, pointers, len(loaded), scales
        ):
            raise ModelError("The engine refused the LoRA adapters.")

    def clear(self) -> None:
        self.has_logits = False
        llama_cpp.llama_memory_clear(self._memory, False)

    def checkpoint(self) -> State:
        """Return the part of the memory that `cut` cannot take back."""
        return self._export(llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def return_to(self, checkpoint: State, length: int) -> bool:
        """Go back to a checkpoint taken at `length` tokens. After a failure, `clear`."""
        imported = self._import(checkpoint, llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
        return imported and self._remove(length, -1)

    def close(self) -> None:
        llama_cpp.llama_free(self.pointer)

    def _decode(self, tokens: Sequence[int], cancel: Cancel) -> bool:
        if cancel is not self._watched:
            self._watch(cancel)
        self._tokens[: len(tokens)] = tokens
        self._batch.n_tokens = len(tokens)
        errors = runtime.collect_errors()
        status = llama_cpp.llama_decode(self.pointer, self._batch)
        self.has_logits = status == 0
        if status not in (0, _ABORTED):
            self.clear()
            raise ModelError(f"The model failed to evaluate the text: {runtime.cause(errors)}.")
        return self.has_logits

    def _watch(self, cancel: Cancel) -> None:
        self._watched = cancel  # This also keeps its bytes alive.
        address = ctypes.addressof(ctypes.c_char.from_buffer(c_string(cancel)))
        llama_cpp.llama_set_abort_callback(self.pointer, _strlen(), ctypes.c_void_p(address))

    def _remove(self, start: int, end: int) -> bool:
        self.has_logits = False
        return llama_cpp.llama_memory_seq_rm(self._memory, _SEQUENCE, start, end)

    def _export(self, flags: int) -> State:
        size = llama_cpp.llama_state_seq_get_size_ext(self.pointer, _SEQUENCE, flags)
        state = np.empty(size, np.uint8)
        llama_cpp.llama_state_seq_get_data_ext(self.pointer, _bytes(state), size, _SEQUENCE, flags)
        return state

    def _import(self, state: State, flags: int) -> bool:
        self.has_logits = False
        read = llama_cpp.llama_state_seq_set_data_ext(
            self.pointer, _bytes(state), state.size, _SEQUENCE, flags
        )
        return read > 0


def _parameters(weights: Weights, engine: Engine, size: int) -> llama_cpp.llama_context_params:
    parameters: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    parameters.n_ctx = size
    # One physical batch for each call, so that an abort takes back exactly that call.
    batch_size = engine.batch_size or LlamaContext.usual_batch_size(weights)
    parameters.n_batch = parameters.n_ubatch = batch_size
    parameters.n_threads = parameters.n_threads_batch = engine.threads or cpu.usable_cores()
    parameters.swa_full = False
    parameters.no_perf = True
    is_quantized = engine.cache_type.startswith("q")
    # On a CPU, flash attention reads a long prompt a little faster but writes much slower at depth.
    is_pointless = engine.flash_attn == "auto" and not (weights.gpu or is_quantized)
    parameters.flash_attn_type = _FLASH_ATTENTION["off" if is_pointless else engine.flash_attn]
    parameters.type_k = GGMLQuantizationType[cache_type_of(engine).upper()]
    if not (is_quantized and engine.flash_attn == "off"):  # Quantized values need it.
        parameters.type_v = parameters.type_k
    return parameters


def _bytes(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))


@functools.cache
def _strlen() -> Any:
    """Return C's `strlen` as the abort callback: it is 1 for a `Cancel` that is set, else 0.

    The callback runs after every graph node. One in Python would wait for the GIL each time,
    so a busy window would slow the model down.
    """
    library = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
    return ctypes.cast(library.strlen, llama_cpp.ggml_abort_callback)
