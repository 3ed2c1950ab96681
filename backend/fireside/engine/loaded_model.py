"""A model in memory, as the Python API, the worker and the benchmarks use it."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from fireside.decode.feeder import Speculation
from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.draft_model import DraftModel
from fireside.engine.allocator import Allocator
from fireside.engine.idle_turn import run_idle_turn
from fireside.engine.job import Job, Priority
from fireside.engine.planning import Planning, identity_of
from fireside.engine.projector_loading import new_encoder
from fireside.engine.read_ahead import ReadAheadTurn
from fireside.engine.scheduler import Scheduler
from fireside.engine.scoring import ScoringTurn
from fireside.engine.turn import Turn
from fireside.engine.turn_prompt import ModelResources
from fireside.formats.table import TokenTable
from fireside.kv_cache.pool import SlotPool
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.slot import Slot
from fireside.models.inspect import ModelFile
from fireside.native import cpu, runtime
from fireside.native.context import LlamaContext
from fireside.native.parameters import most_replies
from fireside.native.weights import Weights
from fireside.prompt.chat_tokenizer import ChatTokenizer
from fireside.prompt.layout import Layout
from fireside.prompt.templates import built_in, default_template
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.engine import Engine
from fireside.values.errors import GpuError, ModelError
from fireside.values.events import Event, OnProgress, Progress, PromptView, Reply, Room
from fireside.values.info import ModelInfo, context_warning
from fireside.values.parts import Image
from fireside.values.plan import Placement
from fireside.values.request import TurnRequest
from fireside.values.sampling import sampling_from_file
from fireside.values.work import ReadAhead

_ALWAYS_COUNTED = 100_000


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
        progress(Progress("load", 0, file.size))
        if engine.low_priority:
            cpu.lower_priority()
        planning = Planning(file, engine, is_for_server)
        planning.find_companions(cancel, progress)
        with ExitStack() as stack:
            try:
                allocator = Allocator(planning, cancel, progress, tunes=tunes)
            except ModelError as error:
                if file.path.name.startswith("sha256-") and not isinstance(error, GpuError):
                    raise ModelError(f"{error} Some of Ollama's models load only there.") from error
                raise
            stack.callback(allocator.close)
            context, weights = allocator.context, allocator.context.weights
            cache = PromptCache(_state_identity(planning, context)) if engine.cache else None
            if cache:
                stack.callback(cache.close)
            self.allocator, self.context, self.is_for_server = allocator, context, is_for_server
            self.info = _describe(planning, allocator)
            self.slots = SlotPool(context, cache, allocator)
            stack.callback(self.slots.save)
            self.scheduler = Scheduler(allocator, self.slots, most_replies(engine))
            self.table = stack.enter_context(closing(TokenTable(weights.vocabulary, file.path)))
            self._speculation = None
            if engine.speculate != "off" and not weights.has_recurrent_state:
                draft_model = _draft_model(planning, context, stack, cancel)
                budget = DraftBudget(is_gpu=weights.gpu)
                self._speculation = Speculation(budget, self.scheduler.is_alone, draft_model)
            if encoder := new_encoder(planning, allocator):
                stack.callback(encoder.close)
            self.encoder = encoder
            self._cleanup = stack.pop_all()
        self._for_window, self._for_clients = self._resources(False), self._resources(True)
        self._context_warning = context_warning(self.info.context, self.info.trained_context)
        allocator.on_change = self._follow_allocator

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

    def scoring(self, request: TurnRequest, cancel: Cancel) -> ScoringTurn:
        """Return the scoring of a request's last message, prepared and yet to be scheduled."""
        return ScoringTurn(self._for_window, request, cancel)

    def run(self, request: TurnRequest, cancel: Cancel) -> Generator[Event, None, None]:
        """Run one turn on the calling thread, for a caller that has no worker."""
        turn = self.turn(request, cancel)
        turn.prepare()
        with closing(self.scheduler.run_alone(Job(turn.run(), Priority.WINDOW, cancel))) as events:
            for event in events:
                yield turn.checked(event) if isinstance(event, Reply) else event

    def run_idle(self, request: TurnRequest, cancel: Cancel) -> Reply:
        """Run a short turn on the calling thread, and leave the slots as they are."""
        chats = ChatTokenizer(self.table.vocabulary, self.info.context)
        own = replace(
            self._for_window, chats=chats, speculation=None, needs_checkpoints=False, encoder=None
        )
        return run_idle_turn(own, self.allocator, request, cancel)

    def view(self, request: TurnRequest, cancel: Cancel | None = None) -> PromptView:
        """Return what the model would see. This needs no KV cache."""
        return self._layout(request, cancel or Cancel()).view()

    def room(self, request: TurnRequest, cancel: Cancel) -> Room:
        return self._layout(request, cancel).room()

    def count(self, subject: str | Image, cancel: Cancel) -> int:
        """Return its tokens. For a text far over the context, estimate them from its start."""
        if isinstance(subject, Image) and self.encoder:
            return len(self.encoder.tokenizer.tokenize(subject, cancel))
        text = subject if isinstance(subject, str) else subject.for_model()
        tokenizer, context = self._for_window.chats.tokenizer, self.info.context
        start = text[: max(8 * context, _ALWAYS_COUNTED)]
        counted = tokenizer.count(start, cancel)
        if start == text or counted > context:
            return counted * len(text) // max(1, len(start))
        return tokenizer.count(text, cancel)

    def forget_tokens(self, chat: str) -> None:
        """Remove a chat from the KV cache."""
        self.slots.discard(chat)
        if self.encoder:
            self.encoder.forget()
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

    def _layout(self, request: TurnRequest, cancel: Cancel) -> Layout:
        raise_if_set(cancel)
        renderer = self._for_window.renderer(request, cancel)
        return Layout(renderer, self._for_window.chats, request)

    def _follow_allocator(self) -> None:
        size, plan = self.context.size, self.allocator.current_plan
        self.info = replace(self.info, context=size, plan=plan, held=self.allocator.held)
        self._for_window.chats.context = self._for_clients.chats.context = size

    def _resources(self, is_for_clients: bool) -> ModelResources:
        images = self.encoder.tokenizer.tokenize if self.encoder else None
        chats = ChatTokenizer(self.table.vocabulary, self.info.context, images)
        needs_checkpoints = self.context.needs_checkpoints
        return ModelResources(
            self.info,
            self.table,
            chats,
            self._speculation,
            needs_checkpoints,
            is_for_clients,
            self.encoder,
        )


def _draft_model(
    planning: Planning, context: LlamaContext, stack: ExitStack, cancel: Cancel
) -> DraftModel | None:
    if (small := planning.draft) is None:
        return None
    # The plan has left room for it on the GPU that holds the output. Failing that, it is in RAM.
    gpus = [(name, small.outline.layers + 1) for name, _ in context.weights.placement.gpus[-1:]]
    try:
        own = _draft_context(planning, Placement(tuple(gpus)), context, stack, cancel)
    except ModelError:
        if not gpus:
            raise
        own = _draft_context(planning, Placement(), context, stack, cancel)
    weights = own.weights
    if weights.has_recurrent_state:
        raise ModelError(f"{small.name} cannot draft, since its memory cannot be rolled back.")
    if not weights.vocabulary.is_like(context.weights.vocabulary):
        large = planning.file.name
        raise ModelError(f"{small.name} cannot draft for {large}: their vocabularies differ.")
    return DraftModel(Slot(own, None), cost=small.size / planning.file.size)


def _draft_context(
    planning: Planning, placement: Placement, large: LlamaContext, stack: ExitStack, cancel: Cancel
) -> LlamaContext:
    assert planning.draft
    with ExitStack() as own:
        weights = Weights(planning.draft.shards, placement, cancel, lambda _fraction: None)
        own.callback(weights.close)
        context = LlamaContext(weights, planning.draft_engine(weights.gpu), large.size, large.cells)
        own.callback(context.close)
        stack.push(own.pop_all())
    return context


def _state_identity(planning: Planning, context: LlamaContext) -> dict[str, Any]:
    return {
        "long_rope": 0 < planning.file.long_rope_above < context.cells,
        "model": planning.identity,
        "adapters": [[identity_of(path), scale] for path, scale in planning.adapters],
        "engine": runtime.VERSION,
        **context.settings,
    }


def _describe(planning: Planning, allocator: Allocator) -> ModelInfo:
    file, context = planning.file, allocator.context
    markup = context.weights.vocabulary.markup
    template, is_guess = default_template(file.chat_template, markup)
    return ModelInfo(
        path=file.path,
        name=file.name,
        quantization=file.quantization,
        size=file.size,
        plan=allocator.plan,
        held=allocator.held,
        context=context.size,
        trained_context=context.weights.trained_context,
        gpu=context.weights.gpu,
        takes_every_core=allocator.plan.is_split and context.threads >= cpu.usable_processors(),
        template=template,
        template_is_guess=is_guess,
        sampling=sampling_from_file(file.metadata),
        markup=markup,
        tuning=allocator.tuning,
        projector=planning.projector.path if planning.projector else None,
    )
