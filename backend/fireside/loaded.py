"""A model in memory, as the library, the worker and the benchmarks use it."""

import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fireside.formats.table import TokenTable
from fireside.library.inspect import ModelFile, inspect_adapter
from fireside.memory.context import Context
from fireside.memory.identity import fingerprint
from fireside.memory.prompt_cache import PromptCache
from fireside.memory.sizing import default_context
from fireside.native import cpu, runtime
from fireside.native.memory import Memory
from fireside.native.weights import Weights
from fireside.prompt.templates import built_in, default_template
from fireside.prompt.tokenize import Tokenizer
from fireside.turn import Turn
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine, adapters_of
from fireside.values.errors import GpuError, ModelError
from fireside.values.events import Event, Notice, OnProgress, Progress, PromptView
from fireside.values.info import ModelInfo, context_warning
from fireside.values.request import TurnRequest
from fireside.values.sampling import sampling_from_file

_DEVICE_TROUBLE = re.compile(r"alloc|memory|buffer|device|CUDA|Vulkan|Metal|HIP", re.IGNORECASE)


class LoadedModel:
    def __init__(
        self, file: ModelFile, engine: Engine, cancel: Cancel, progress: OnProgress
    ) -> None:
        def on_fraction(fraction: float) -> None:
            progress(Progress("load", round(fraction * file.size), file.size))

        on_fraction(0)
        adapters = [(inspect_adapter(Path(name)), scale) for name, scale in adapters_of(engine)]
        if engine.low_priority:
            cpu.lower_priority()
        gpu_layers = -1 if engine.gpu_layers is None else engine.gpu_layers
        gpu_layers = gpu_layers if runtime.has_gpu() else 0
        with ExitStack() as stack:
            try:
                weights = Weights(file.path, gpu_layers, cancel, on_fraction)
                stack.callback(weights.close)
                memory = Memory(
                    weights, engine, engine.context or _automatic_size(file, engine, weights)
                )
                stack.callback(memory.close)
            except ModelError as error:
                if gpu_layers and _DEVICE_TROUBLE.search(str(error).replace(file.path.name, "")):
                    layers = file.setting("block_count")
                    tried = layers if gpu_layers < 0 else min(gpu_layers, layers)
                    raise GpuError(str(error), fewer_layers=tried // 2) from error
                raise
            memory.use_adapters(adapters)
            cache = PromptCache(_identity(file, memory, adapters)) if engine.cache else None
            if cache:
                stack.callback(cache.close)
            self.context = Context(memory, cache)
            stack.callback(self.context.save)
            self.table = TokenTable(weights.vocabulary, file.path)
            stack.callback(self.table.helper.close)
            self.info = _describe(file, memory)
            self._resources = stack.pop_all()
        self._unsaid = context_warning(self.info.context, self.info.trained_context)

    def run(self, request: TurnRequest, cancel: Cancel) -> Generator[Event, None, None]:
        if self._unsaid:
            yield Notice(self._unsaid)
            self._unsaid = ""
        if request.template is None and self.info.template_is_guess:
            yield Notice(
                f"This model has no chat template, so {self.info.template.name} is a guess. "
                f"If the replies look wrong, choose another: {', '.join(built_in())}."
            )
        yield from Turn(self.context, self.info, self.table, request, cancel).run()

    def view(self, request: TurnRequest, cancel: Cancel | None = None) -> PromptView:
        return Turn(self.context, self.info, self.table, request, cancel or Cancel()).view()

    def count(self, text: str, cancel: Cancel) -> int:
        return Tokenizer(self.context.memory.weights.vocabulary, cancel).count(text)

    def close(self) -> None:
        """Save the memory, wait for the disk, and free the model."""
        self._resources.close()


def _automatic_size(file: ModelFile, engine: Engine, weights: Weights) -> int:
    gpus = [device.free_bytes for device in runtime.devices() if device.is_gpu]
    # The system counts mapped weights as available, although they must stay in memory.
    free = sum(gpus) if weights.gpu else cpu.available_memory() - file.size
    return default_context(file.setting, engine.cache_type, free)


def _identity(
    file: ModelFile, memory: Memory, adapters: list[tuple[Path, float]]
) -> dict[str, Any]:
    # A long-rope model rotates differently once the window is above its original length.
    original = file.setting("rope.scaling.original_context_length")
    try:
        return {
            "long_rope": bool(original and memory.size > original),
            "model": fingerprint(file.shards),
            "adapters": [[fingerprint([path]), scale] for path, scale in adapters],
            "engine": runtime.VERSION,
            **memory.settings,
        }
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _describe(file: ModelFile, memory: Memory) -> ModelInfo:
    markup = memory.weights.vocabulary.markup
    template, is_guess = default_template(file.chat_template, markup)
    return ModelInfo(
        path=file.path,
        name=file.name,
        quantization=file.quantization,
        size=file.size,
        context=memory.size,
        trained_context=memory.weights.trained_context,
        gpu=memory.weights.gpu,
        template=template,
        template_is_guess=is_guess,
        sampling=sampling_from_file(file.metadata),
        markup=markup,
    )
