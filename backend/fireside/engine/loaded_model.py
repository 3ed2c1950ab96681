"""A model in memory, as the Python API, the worker and the benchmarks use it."""

import functools
import re
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from fireside.decode.feeder import Speculation
from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.draft_model import DraftModel
from fireside.engine.job import Job, Priority
from fireside.engine.read_ahead import ReadAheadTurn
from fireside.engine.scheduler import Scheduler
from fireside.engine.tuning import remembered, tune
from fireside.engine.turn import Turn
from fireside.engine.turn_prompt import ModelResources
from fireside.formats.table import TokenTable
from fireside.kv_cache.fingerprint import fingerprint
from fireside.kv_cache.pool import SlotPool
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.slot import Slot
from fireside.models.inspect import ModelFile, inspect_adapter, inspect_model
from fireside.models.locate import locate
from fireside.native import cpu, runtime
from fireside.native.context import LlamaContext
from fireside.native.weights import Weights
from fireside.prompt.chat_tokenizer import ChatTokenizer
from fireside.prompt.layout import Layout
from fireside.prompt.templates import built_in, default_template
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.engine import Engine, adapters_of, cache_type_of
from fireside.values.errors import GpuError, ModelError
from fireside.values.events import Event, OnProgress, Progress, PromptView, Reply
from fireside.values.info import ModelInfo, context_warning
from fireside.values.request import TurnRequest
from fireside.values.sampling import sampling_from_file
from fireside.values.work import ReadAhead

_USUAL_PARALLEL = 8
_DEVICE_TROUBLE = re.compile(r"alloc|memory|buffer|device|CUDA|Vulkan|Metal|HIP", re.IGNORECASE)


class LoadedModel:
    """Weights, a context with its slots and scheduler, and all else that turns share."""

    def __init__(
        self,
        file: ModelFile,
        engine: Engine,
        cancel: Cancel,
        progress: OnProgress,
        *,
        tunes: bool = False,
        is_for_server: bool = False,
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
                tuned = remembered(subject, engine)
                # Tuning times one reply at a time, so its choice of attention is not a server's.
                engine = replace(tuned, flash_attn=engine.flash_attn) if is_for_server else tuned
                size = engine.context or _automatic_size(file, engine, weights)
                parallel = engine.parallel or _USUAL_PARALLEL
                # One more, so that the window has a slot while the server's are all in use.
                context = LlamaContext(
                    weights, engine, size, parallel + 1, adapters, is_for_server=is_for_server
                )
                stack.callback(context.close)
            except ModelError as error:
                if gpu_layers and _DEVICE_TROUBLE.search(str(error).replace(file.path.name, "")):
                    layers = file.setting("block_count")
                    tried = layers if gpu_layers < 0 else min(gpu_layers, layers)
                    raise GpuError(str(error), fewer_layers=tried // 2) from error
                if file.path.name.startswith("sha256-"):
                    raise ModelError(f"{error} Some of Ollama's models load only there.") from error
                raise
            state_identity = _identity(file, identity, context, adapters)
            cache = (
                stack.enter_context(closing(PromptCache(state_identity))) if engine.cache else None
            )
            self.context, self.is_for_server = context, is_for_server
            self.info = replace(_describe(file, context, engine), tuning=tuning)
            has_memory = functools.partial(_has_memory, file, context, engine)
            self.slots = SlotPool(context, cache, has_memory)
            stack.callback(self.slots.save)
            self.scheduler = Scheduler(context, self.slots, parallel)
            self.table = stack.enter_context(closing(TokenTable(weights.vocabulary, file.path)))
            self._speculation = None
            if engine.speculate != "off" and not weights.has_recurrent_state:
                draft_model = _draft_model(file, context, engine, stack, cancel, progress)
                budget = DraftBudget(is_gpu=weights.gpu)
                self._speculation = Speculation(budget, self.scheduler.is_alone, draft_model)
            self._cleanup = stack.pop_all()
        self._for_window, self._for_clients = self._resources(False), self._resources(True)
        self._context_warning = context_warning(self.info.context, self.info.trained_context)

    def turn(self, request: TurnRequest, cancel: Cancel, *, is_client: bool = False) -> Turn:
        """Return a turn that has yet to be prepared and scheduled."""
        notices = [self._context_warning] if self._context_warning else []
        # The window shows this warning once. The server repeats it, since any client may be new.
        if not is_client:
            self._context_warning = ""
        if request.template is None and self.info.template_is_guess:
            notices.append(
                f"This model has no chat template, so {self.info.template.name} is a guess. "
                f"If the replies look wrong, choose another: {', '.join(built_in())}."
            )
        return Turn(self._for_clients if is_client else self._for_window, request, cancel, notices)

    def read_ahead(self, ahead: ReadAhead, cancel: Cancel) -> ReadAheadTurn:
        """Return a prefill that is prepared, and has yet to be scheduled."""
        return ReadAheadTurn(self._for_window, ahead, cancel)

    def run(self, request: TurnRequest, cancel: Cancel) -> Generator[Event, None, None]:
        """Run one turn on the calling thread, for a caller that has no worker."""
        turn = self.turn(request, cancel)
        turn.prepare()
        with closing(self.scheduler.run_alone(Job(turn.run(), Priority.WINDOW, cancel))) as events:
            for event in events:
                yield turn.checked(event) if isinstance(event, Reply) else event

    def view(self, request: TurnRequest, cancel: Cancel | None = None) -> PromptView:
        """Return what the model would see. This needs no KV cache."""
        raise_if_set(cancel := cancel or Cancel())
        renderer = self._for_window.renderer(request, cancel)
        return Layout(renderer, self._for_window.chats, request).view()

    def count(self, text: str, cancel: Cancel) -> int:
        return self._for_window.chats.tokenizer.count(text, cancel)

    def forget_tokens(self, chat: str) -> None:
        """Remove a chat from the KV cache."""
        self.slots.discard(chat)
        if self._speculation and self._speculation.draft_model:
            # The draft model's slot does not record which chat it holds.
            self._speculation.draft_model.slot.clear()

    def forget_text(self) -> None:
        """Drop what is remembered of rendering and tokenizing the window's chats."""
        self._for_window.chats.forget()

    def close(self) -> None:
        """Save the slots to the prompt cache, wait for the disk, and free the model."""
        for job in self.scheduler.jobs.copy():
            self.scheduler.remove(job)
        self._cleanup.close()

    def _resources(self, is_for_clients: bool) -> ModelResources:
        chats = ChatTokenizer(self.table.vocabulary, self.info.context)
        needs_checkpoints = self.context.needs_checkpoints
        return ModelResources(
            self.info, self.table, chats, self._speculation, needs_checkpoints, is_for_clients
        )


def _automatic_size(file: ModelFile, engine: Engine, weights: Weights) -> int:
    gpus = [device.free_bytes for device in runtime.devices() if device.is_gpu]
    # The system counts mapped weights as available, although they must stay in memory.
    free = sum(gpus) if weights.gpu else cpu.available_memory() - file.size
    return file.footprint.default_context(free, cache_type_of(engine))


def _has_memory(file: ModelFile, context: LlamaContext, engine: Engine, sequences: int) -> bool:
    """Whether a second context with so many sequences fits in RAM. A full GPU refuses by itself."""
    footprint, cache_type = file.footprint, cache_type_of(engine)
    each = max(footprint.cache(0, cache_type), context.checkpoint_size)
    need = footprint.cache(context.size, cache_type) + sequences * each
    return context.weights.gpu or need < cpu.available_memory() - file.size


def _draft_model(
    file: ModelFile,
    context: LlamaContext,
    engine: Engine,
    stack: ExitStack,
    cancel: Cancel,
    progress: OnProgress,
) -> DraftModel | None:
    if engine.draft_model is None:
        return None
    small = inspect_model(locate(engine.draft_model, cancel, progress))
    weights = Weights(small.path, -1 if context.weights.gpu else 0, cancel, lambda _fraction: None)
    stack.callback(weights.close)
    if weights.has_recurrent_state:
        raise ModelError(f"{small.name} cannot draft, since its memory cannot be rolled back.")
    if not weights.vocabulary.is_like(context.weights.vocabulary):
        raise ModelError(f"{small.name} cannot draft for {file.name}: their vocabularies differ.")
    own = LlamaContext(weights, Engine(threads=engine.threads), context.size)
    stack.callback(own.close)
    return DraftModel(Slot(own, None), cost=small.size / file.size)


def _fingerprint(paths: Iterable[Path]) -> str:
    try:
        return fingerprint(paths)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _identity(
    file: ModelFile, model: str, context: LlamaContext, adapters: list[tuple[Path, float]]
) -> dict[str, Any]:
    # A long-rope model rotates differently once the context is above its original length.
    original = file.setting("rope.scaling.original_context_length")
    return {
        "long_rope": bool(original and context.size > original),
        "model": model,
        "adapters": [[_fingerprint([path]), scale] for path, scale in adapters],
        "engine": runtime.VERSION,
        **context.settings,
    }


def _describe(file: ModelFile, context: LlamaContext, engine: Engine) -> ModelInfo:
    markup = context.weights.vocabulary.markup
    template, is_guess = default_template(file.chat_template, markup)
    return ModelInfo(
        path=file.path,
        name=file.name,
        quantization=file.quantization,
        size=file.size,
        need=file.footprint.need(context.size, cache_type_of(engine)),
        context=context.size,
        trained_context=context.weights.trained_context,
        gpu=context.weights.gpu,
        takes_every_core=not context.weights.gpu and context.threads >= cpu.usable_processors(),
        template=template,
        template_is_guess=is_guess,
        sampling=sampling_from_file(file.metadata),
        markup=markup,
    )
