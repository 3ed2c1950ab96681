"""A loaded model file."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llama_cpp

from fireside.native import buffers, runtime
from fireside.native.parameters import (
    ModelParameters,
    allocates_for_each_sequence,
    has_recurrent_state,
)
from fireside.native.vocabulary import Vocabulary
from fireside.native.watched_files import WatchedFiles
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError
from fireside.values.plan import Placement

OnFraction = Callable[[float], object]
_MROPE_TYPES = (llama_cpp.LLAMA_ROPE_TYPE_MROPE, llama_cpp.LLAMA_ROPE_TYPE_IMROPE)


class Weights:
    """Owns a `llama_model`. Close or move it only after every context that was made from it."""

    pointer: Any = None
    """The `llama_model`, if one is loaded."""

    def __init__(
        self,
        shards: Sequence[Path],
        placement: Placement,
        cancel: Cancel,
        on_fraction: OnFraction,
        metadata: Mapping[str, str | int] = {},
    ) -> None:
        """`metadata` takes the place of the file's values for those keys."""
        self._metadata = metadata
        self.path, self.placement, self.gpu = shards[0], placement, bool(placement.gpus)
        self.files = WatchedFiles(shards)
        self.reclaimable_bytes = 0
        """Weights in RAM that the system counts as available memory, although they are in use."""
        self._tokenizer: Any = None
        self._adapter_stamps: dict[Path, object] = {}
        with ExitStack() as stack:
            stack.callback(self.close)
            # Weights on a GPU may move, and the vocabulary must outlast that.
            with ThreadPoolExecutor(1, "fireside-vocabulary") as beside:
                loading = beside.submit(self._load_tokenizer) if self.gpu else None
                self._load(cancel, on_fraction)
            model = loading.result() if loading else self.pointer
            vocabulary = llama_cpp.llama_model_get_vocab(model)
            if not vocabulary or not llama_cpp.llama_vocab_type(vocabulary):
                raise _refusal(self.path, "a model without a tokenizer")
            stack.pop_all()
        self.vocabulary = Vocabulary(model)
        self.trained_context = llama_cpp.llama_model_n_ctx_train(self.pointer)
        self.sliding_window = llama_cpp.llama_model_n_swa(self.pointer)
        self.uses_mrope = llama_cpp.llama_model_rope_type(self.pointer) in _MROPE_TYPES
        self.has_recurrent_state = has_recurrent_state(self.pointer)
        self.allocates_for_each_sequence = allocates_for_each_sequence(self.pointer)

    @property
    def can_move(self) -> bool:
        """Whether reading the files again would give the same weights and adapters."""
        are_same = all(_stamp(path) == stamp for path, stamp in self._adapter_stamps.items())
        return self.gpu and are_same and self.files.are_at_their_paths()

    def move(self, placement: Placement) -> None:
        """Load the weights anew, unless they are placed so. After an error, none are loaded."""
        if placement != self.placement or not self.pointer:
            if not self.can_move:
                raise ModelError(f"{self.path.name} is no longer where it was loaded from.")
            self.files.check()
            llama_cpp.llama_model_free(self.pointer)
            self.pointer, self.placement = None, placement
            self._load(Cancel(), lambda _fraction: None)

    def adapter(self, path: Path) -> "llama_cpp.llama_adapter_lora_p":
        """Return a LoRA adapter, which is loaded once and freed with the weights."""
        if path not in self._adapters:
            errors = runtime.collect_errors()
            if not (adapter := llama_cpp.llama_adapter_lora_init(self.pointer, os.fsencode(path))):
                cause = runtime.cause(errors)
                raise ModelError(f"The adapter {path.name} cannot be used: {cause}.")
            self._adapters[path], self._adapter_stamps[path] = adapter, _stamp(path)
        return self._adapters[path]

    def close(self) -> None:
        llama_cpp.llama_model_free(self.pointer)
        llama_cpp.llama_model_free(self._tokenizer)
        self.files.close()

    def _load(self, cancel: Cancel, on_fraction: OnFraction) -> None:
        self._parameters = ModelParameters(self.placement, self._metadata)
        self._adapters: dict[Path, Any] = {}
        with runtime.reading_log() as log:
            model = _load(self.path, self._parameters, cancel, on_fraction)
        refuse_unless_for_chat(model, self.path)
        self.pointer = model
        if sys.platform == "linux":  # Elsewhere, mapped pages that are in use count as taken.
            self.reclaimable_bytes = buffers.buffer_sizes(log, "model")["CPU_Mapped"]

    def _load_tokenizer(self) -> Any:
        self._tokenizer_parameters = parameters = ModelParameters(Placement(), self._metadata)
        parameters.struct.vocab_only = True
        self._tokenizer = _load(self.path, parameters, Cancel(), lambda _fraction: None)
        return self._tokenizer


def refuse_unless_for_chat(model: llama_cpp.llama_model_p, path: Path) -> None:
    """Free a model that cannot chat, and say why."""
    if llama_cpp.llama_model_has_encoder(model):
        kind = "an encoder model"
    elif llama_cpp.llama_model_is_diffusion(model):
        kind = "a diffusion model"
    else:
        return
    llama_cpp.llama_model_free(model)
    raise _refusal(path, kind)


def _stamp(path: Path) -> object:
    return (path.stat().st_size, path.stat().st_mtime_ns) if os.path.exists(path) else None


def _refusal(path: Path, kind: str) -> ModelError:
    return ModelError(f"{path.name} is {kind}, which Fireside cannot chat with.")


def _load(
    path: Path, parameters: ModelParameters, cancel: Cancel, on_fraction: OnFraction
) -> llama_cpp.llama_model_p:
    raised: list[BaseException] = []

    def keep_loading(fraction: float, _data: object) -> bool:
        try:
            on_fraction(fraction)
        # An exception cannot pass through llama.cpp's C code, so it is raised afterwards.
        except BaseException as error:
            raised.append(error)
        return not (raised or cancel.is_set())

    parameters.struct.progress_callback = llama_cpp.llama_progress_callback(keep_loading)
    errors = runtime.collect_errors()
    model = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters.struct)
    if model:
        return model
    if raised:
        raise raised[0]
    raise_if_set(cancel)
    raise ModelError(f"{path.name} cannot be loaded: {runtime.cause(errors)}.")
