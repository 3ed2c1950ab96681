"""A model in memory, as the library, the worker and the benchmarks use it."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from fireside.decode.feeder import Speculation
from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.draft_model import DraftModel
from fireside.engine.tuning import remembered, tune
from fireside.engine.turn import Host, ModelResources, Turn
from fireside.formats.table import TokenTable
from fireside.kv_cache.fingerprint import fingerprint
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.slot import Slot
from fireside.models.inspect import ModelFile, inspect_adapter, inspect_model
from fireside.models.locate import locate
from fireside.native import cpu, runtime
from fireside.native.context import LlamaContext
from fireside.native.weights import Weights
from fireside.prompt.templates import built_in, default_template
from fireside.prompt.tokenize import Tokenizer
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine, adapters_of, cache_type_of
from fireside.values.errors import GpuError, ModelError
from fireside.values.events import Event, Notice, OnProgress, Progress, PromptView
from fireside.values.info import ModelInfo, context_warning
from fireside.values.request import TurnRequest
from fireside.values.sampling import sampling_from_file

_MORE = "~"  # Stands for the rest of a message being typed. It is one token, so it fits.
_DEVICE_TROUBLE = re.compile(r"alloc|memory|buffer|device|CUDA|Vulkan|Metal|HIP", re.IGNORECASE)


class LoadedModel:
    def __init__(
        self,
        file: ModelFile,
        engine: Engine,
        cancel: Cancel,
        progress: OnProgress,
        *,
        tunes: bool = False,
    ) -> None:
        def on_fraction(fraction: float) -> None:
            progress(Progress("load", round(fraction * file.size), file.size))

        on_fraction(0)
        adapters = [(inspect_adapter(Path(name)), scale) for name, scale in adapters_of(engine)]
        if engine.low_priority:
            cpu.lower_priority()
        gpu_layers = -1 if engine.gpu_layers is None else engine.gpu_layers
        gpu_layers = gpu_layers if runtime.has_gpu() else 0
        identity = _fingerprint(file.shards)
        with ExitStack() as stack:
            try:
                weights = Weights(file.path, gpu_layers, cancel, on_fraction)
                stack.callback(weights.close)
                subject = f"{identity} on {gpu_layers} GPU layers"
                tuning = tune(subject, weights, cancel, progress) if tunes else None
                engine = remembered(subject, engine)
                memory = LlamaContext(
                    weights, engine, engine.context or _automatic_size(file, engine, weights)
                )
                stack.callback(memory.close)
            except ModelError as error:
                if gpu_layers and _DEVICE_TROUBLE.search(str(error).replace(file.path.name, "")):
                    layers = file.setting("block_count")
                    tried = layers if gpu_layers < 0 else min(gpu_layers, layers)
                    raise GpuError(str(error), fewer_layers=tried // 2) from error
                if file.path.name.startswith("sha256-"):
                    raise ModelError(f"{error} Some of Ollama's models load only there.") from error
                raise
            memory.use_adapters(adapters)
            cache = (
                PromptCache(_identity(file, identity, memory, adapters)) if engine.cache else None
            )
            if cache:
                stack.callback(cache.close)
            self.context = Slot(memory, cache)
            stack.callback(self.context.save)
            self.table = TokenTable(weights.vocabulary, file.path)
            stack.callback(self.table.helper.close)
            self.info = replace(_describe(file, memory, engine), tuning=tuning)
            drafting = _drafting(file, memory, engine, stack, cancel, progress)
            self._machinery = ModelResources(self.context, self.info, self.table, drafting)
            self._resources = stack.pop_all()
        self._unsaid = context_warning(self.info.context, self.info.trained_context)

    def run(
        self, request: TurnRequest, cancel: Cancel, host: Host | None = None
    ) -> Generator[Event, None, None]:
        if self._unsaid:
            yield Notice(self._unsaid)
            self._unsaid = self._unsaid if host else ""  # The owner has yet to hear it.
        if request.template is None and self.info.template_is_guess:
            yield Notice(
                f"This model has no chat template, so {self.info.template.name} is a guess. "
                f"If the replies look wrong, choose another: {', '.join(built_in())}."
            )
        yield from Turn(self._machinery, request, cancel, host).run()

    def view(self, request: TurnRequest, cancel: Cancel | None = None) -> PromptView:
        return Turn(self._machinery, request, cancel or Cancel()).view()

    def read_ahead(
        self, request: TurnRequest, is_whole: bool, cancel: Cancel
    ) -> Iterator[Progress]:
        """Unless the last message `is_whole`, read only as far as its end, where it will grow."""
        if cpu.is_on_battery():
            return
        if not is_whole:
            *earlier, last = request.messages
            request = replace(
                request, messages=(*earlier, replace(last, content=last.content + _MORE))
            )
        yield from Turn(self._machinery, request, cancel).read_ahead("" if is_whole else _MORE)

    def forget(self, chat: str) -> None:
        self.context.discard(chat)
        if self._machinery.drafting and (small := self._machinery.drafting.draft_model):
            small.context.discard("")  # It does not know whose text it holds.

    def count(self, text: str, cancel: Cancel) -> int:
        return Tokenizer(self.context.memory.weights.vocabulary, cancel).count(text)

    def close(self) -> None:
        """Save the memory, wait for the disk, and free the model."""
        self._resources.close()


def _automatic_size(file: ModelFile, engine: Engine, weights: Weights) -> int:
    gpus = [device.free_bytes for device in runtime.devices() if device.is_gpu]
    # The system counts mapped weights as available, although they must stay in memory.
    free = sum(gpus) if weights.gpu else cpu.available_memory() - file.size
    return file.footprint.default_context(free, cache_type_of(engine))


def _drafting(
    file: ModelFile,
    memory: LlamaContext,
    engine: Engine,
    stack: ExitStack,
    cancel: Cancel,
    progress: OnProgress,
) -> Speculation | None:
    if engine.speculate == "off" or memory.weights.has_recurrent_state:
        return None
    budget = DraftBudget(is_gpu=memory.weights.gpu)
    if engine.draft_model is None:
        return Speculation(budget)
    small = inspect_model(locate(engine.draft_model, cancel, progress))
    weights = Weights(small.path, -1 if memory.weights.gpu else 0, cancel, lambda _fraction: None)
    stack.callback(weights.close)
    if weights.has_recurrent_state:
        raise ModelError(f"{small.name} cannot draft, since its memory cannot be rolled back.")
    if not weights.vocabulary.is_like(memory.weights.vocabulary):
        raise ModelError(f"{small.name} cannot draft for {file.name}: their vocabularies differ.")
    own = stack.enter_context(
        closing(LlamaContext(weights, Engine(threads=engine.threads), memory.size))
    )
    return Speculation(budget, DraftModel(Slot(own, None), cost=small.size / file.size))


def _fingerprint(paths: Iterable[Path]) -> str:
    try:
        return fingerprint(paths)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _identity(
    file: ModelFile, model: str, memory: LlamaContext, adapters: list[tuple[Path, float]]
) -> dict[str, Any]:
    # A long-rope model rotates differently once the window is above its original length.
    original = file.setting("rope.scaling.original_context_length")
    return {
        "long_rope": bool(original and memory.size > original),
        "model": model,
        "adapters": [[_fingerprint([path]), scale] for path, scale in adapters],
        "engine": runtime.VERSION,
        **memory.settings,
    }


def _describe(file: ModelFile, memory: LlamaContext, engine: Engine) -> ModelInfo:
    markup = memory.weights.vocabulary.markup
    template, is_guess = default_template(file.chat_template, markup)
    return ModelInfo(
        path=file.path,
        name=file.name,
        quantization=file.quantization,
        size=file.size,
        need=file.footprint.need(memory.size, cache_type_of(engine)),
        context=memory.size,
        trained_context=memory.weights.trained_context,
        gpu=memory.weights.gpu,
        takes_every_core=not memory.weights.gpu and memory.threads >= cpu.usable_processors(),
        template=template,
        template_is_guess=is_guess,
        sampling=sampling_from_file(file.metadata),
        markup=markup,
    )
