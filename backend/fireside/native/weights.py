"""A loaded model file."""

import os
from collections.abc import Callable
from pathlib import Path

import llama_cpp

from fireside.native import runtime
from fireside.native.vocabulary import Vocabulary
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError


class Weights:
    """Owns a `llama_model`. Close it after every context that was made from it."""

    def __init__(
        self, path: Path, gpu_layers: int, cancel: Cancel, on_fraction: Callable[[float], object]
    ) -> None:
        runtime.start()
        self.gpu = gpu_layers != 0
        self.pointer = _load(path, gpu_layers, cancel, on_fraction)
        if refusal := self._why_not_for_chat():
            self.close()
            raise ModelError(f"{path.name} is {refusal}, which Fireside cannot chat with.")
        self.vocabulary = Vocabulary(self.pointer)
        self.trained_context = llama_cpp.llama_model_n_ctx_train(self.pointer)
        self.sliding_window = llama_cpp.llama_model_n_swa(self.pointer)
        is_hybrid = llama_cpp.llama_model_is_hybrid(self.pointer)
        self.has_recurrent_state = is_hybrid or llama_cpp.llama_model_is_recurrent(self.pointer)

    def load_adapter(self, path: Path) -> "llama_cpp.llama_adapter_lora_p":
        """The adapter is freed with the weights."""
        errors = runtime.collect_errors()
        adapter = llama_cpp.llama_adapter_lora_init(self.pointer, os.fsencode(path))
        if not adapter:
            raise ModelError(f"The adapter {path.name} cannot be used: {runtime.cause(errors)}.")
        return adapter

    def close(self) -> None:
        llama_cpp.llama_model_free(self.pointer)

    def _why_not_for_chat(self) -> str:
        if llama_cpp.llama_model_has_encoder(self.pointer):
            return "an encoder model"
        if llama_cpp.llama_model_is_diffusion(self.pointer):
            return "a diffusion model"
        vocabulary = llama_cpp.llama_model_get_vocab(self.pointer)
        if not vocabulary or not llama_cpp.llama_vocab_type(vocabulary):
            return "a model without a tokenizer"
        return ""


def _load(
    path: Path, gpu_layers: int, cancel: Cancel, on_fraction: Callable[[float], object]
) -> llama_cpp.llama_model_p:
    raised: list[BaseException] = []

    def keep_loading(fraction: float, _data: object) -> bool:
        try:
            on_fraction(fraction)
        # An exception cannot pass through llama.cpp's C code, so it is raised afterwards.
        except BaseException as error:
            raised.append(error)
        return not (raised or cancel.is_set())

    parameters = llama_cpp.llama_model_default_params()
    parameters.n_gpu_layers = gpu_layers
    parameters.progress_callback = llama_cpp.llama_progress_callback(keep_loading)
    errors = runtime.collect_errors()
    model = llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters)
    if model:
        return model
    if raised:
        raise raised[0]
    raise_if_set(cancel)
    raise ModelError(f"{path.name} cannot be loaded: {runtime.cause(errors)}.")
