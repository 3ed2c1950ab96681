"""Making the `llama_context`s that stand behind one `LlamaContext`, one after another."""

import ctypes
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp

from fireside.native import runtime
from fireside.native.weights import Weights
from fireside.values.errors import ModelError
from fireside.values.plan import Placement

# ggml's fast flash attention on a CPU takes tokens 64 at a time, and scoring needs logits for each.
_FLASH_OUTPUTS = 64


class Shape(NamedTuple):
    """What can change in the life of a `LlamaContext`. Each change takes a new `llama_context`."""

    cells: int
    capacity: int
    placement: Placement
    flash_batch_size: int
    """0 for the usual attention and batch size."""
    largest_tile: int
    """The room for a tile that is not causal, which must be one batch."""


class ContextFactory:
    """Holds what stays the same: the weights, their adapters and the other parameters."""

    def __init__(
        self,
        weights: Weights,
        parameters: llama_cpp.llama_context_params,
        adapters: Iterable[tuple[Path, float]],
    ) -> None:
        self._weights, self._parameters, self._adapters = weights, parameters, list(adapters)

    def batch_size(self, shape: Shape) -> int:
        """Return the most tokens of text in a batch."""
        return shape.flash_batch_size or self._parameters.n_ubatch

    def most_outputs(self, shape: Shape) -> int:
        """Return the most tokens of a batch that can have logits."""
        return max(self._parameters.n_outputs_max, min(shape.flash_batch_size, _FLASH_OUTPUTS))

    def create(self, shape: Shape) -> Any:
        """Return a context that the caller must free. The weights must be in their place."""
        parameters = llama_cpp.llama_context_params.from_buffer_copy(self._parameters)
        parameters.n_ctx, parameters.n_seq_max = shape.cells, shape.capacity
        parameters.n_outputs_max = self.most_outputs(shape)
        if shape.flash_batch_size:
            parameters.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
        parameters.n_batch = parameters.n_ubatch = max(self.batch_size(shape), shape.largest_tile)
        adapters = [(self._weights.adapter(path), scale) for path, scale in self._adapters]
        errors = runtime.collect_errors()
        pointer = llama_cpp.llama_init_from_model(self._weights.pointer, parameters)
        if not pointer:
            cause = runtime.cause(errors)
            raise ModelError(f"A context of {shape.cells:,} tokens cannot be made: {cause}.")
        if not llama_cpp.llama_get_memory(pointer):
            refusal = "This model keeps no memory of a text, so it cannot write one."
        elif adapters and not _set_adapters(pointer, adapters):
            refusal = "The engine refused the LoRA adapters."
        else:
            return pointer
        llama_cpp.llama_free(pointer)
        raise ModelError(refusal)


def _set_adapters(context: Any, adapters: list[tuple[Any, float]]) -> bool:
    loaded, scales = zip(*adapters, strict=True)
    return not llama_cpp.llama_set_adapters_lora(
        context,
        (llama_cpp.llama_adapter_lora_p_ctypes * len(loaded))(*loaded),
        len(loaded),
        (ctypes.c_float * len(loaded))(*scales),
    )
