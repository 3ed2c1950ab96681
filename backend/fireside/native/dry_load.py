"""A dry load: llama.cpp builds a model and its contexts, but reads and allocates nothing."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import llama_cpp

from fireside.native import buffers, runtime
from fireside.native.parameters import (
    ModelParameters,
    allocates_for_each_sequence,
    context_parameters,
)
from fireside.native.weights import refuse_unless_for_chat
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.plan import Placement


class ContextSizes(NamedTuple):
    """The bytes that a context would allocate."""

    cache_by_layer: Counter[int]
    compute_by_buffer: Counter[str]


class DryLoad:
    """Says what a model would allocate. Close it."""

    def __init__(self, path: Path, placement: Placement, metadata: Mapping[str, str | int]) -> None:
        """`metadata` takes the place of the file's values for those keys."""
        self._parameters = ModelParameters(placement, metadata)
        struct = self._parameters.struct
        struct.no_alloc, struct.load_mode = True, llama_cpp.LLAMA_LOAD_MODE_NONE
        errors = runtime.collect_errors()
        with runtime.reading_log() as log:
            self.pointer = llama_cpp.llama_model_load_from_file(os.fsencode(path), struct)
        if not self.pointer:
            raise ModelError(f"{path.name} cannot be loaded: {runtime.cause(errors)}.")
        refuse_unless_for_chat(self.pointer, path)
        self.tensors = buffers.loaded_tensors(log)
        self.trained_context = llama_cpp.llama_model_n_ctx_train(self.pointer)
        self.sliding_window = llama_cpp.llama_model_n_swa(self.pointer)
        self.allocates_for_each_sequence = allocates_for_each_sequence(self.pointer)

    def context(self, engine: Engine, cells: int, sequences: int = 1) -> ContextSizes:
        """`sequences` counts only for a model that allocates for each."""
        parameters = context_parameters(engine, cells)
        if self.allocates_for_each_sequence:
            parameters.n_seq_max = min(sequences, parameters.n_seq_max)
        errors = runtime.collect_errors()
        with runtime.reading_log() as log:
            context = llama_cpp.llama_init_from_model(self.pointer, parameters)
        if not context:
            cause = runtime.cause(errors)
            raise ModelError(f"A context of {cells:,} tokens cannot be made: {cause}.")
        llama_cpp.llama_free(context)
        return ContextSizes(
            buffers.cache_sizes(log), buffers.buffer_sizes(log, "compute", "output")
        )

    def close(self) -> None:
        llama_cpp.llama_model_free(self.pointer)
