"""Loading a model by its plan, and keeping its context as large as the chats need and no larger."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from fireside.engine.flash_prefill import FlashPrefill
from fireside.engine.planning import Planning
from fireside.engine.tuning import tune
from fireside.native import cpu, runtime
from fireside.native.context import ContextLostError, LlamaContext
from fireside.native.parked import remove_leftovers
from fireside.native.weights import Weights
from fireside.sizing.defaults import flash_batch_size
from fireside.sizing.explain import explained, where
from fireside.sizing.free_memory import FreeMemory, free_memory
from fireside.sizing.model_sizes import padded
from fireside.sizing.planner import SHORT_CHAT, Planner
from fireside.sizing.projector_plan import gpu_for_projector, left_beside, moved_to, projector_use
from fireside.values.cancel import Cancel
from fireside.values.errors import GpuError, ModelChangedError, ModelError
from fireside.values.events import OnProgress, Progress
from fireside.values.plan import LoadPlan, MemoryUse, Placement
from fireside.values.tuning import Tuning

FIRST_CELLS = 2048
_ROOM_TO_REPLY = 256
_SPARE_RAM = 128 << 20
_SECOND_BATCH = 32  # Short, since a batch on a GPU cannot be aborted.
_DEVICE_TROUBLE = re.compile(r"alloc|memory|buffer|device|CUDA|Vulkan|Metal|HIP", re.IGNORECASE)
_SHARE_AFTER_FAILURE = 0.75

_log = logging.getLogger(__name__)


class Allocator:
    """Owns a model's weights and its context. Whenever memory is short, it plans again."""

    planner: Planner
    plan: LoadPlan
    context: LlamaContext

    def __init__(
        self, planning: Planning, cancel: Cancel, progress: OnProgress, *, tunes: bool = False
    ) -> None:
        about_gpu = runtime.gpu_notice() if planning.engine.gpu_layers != 0 else ""
        self.notices = list(filter(None, [about_gpu, planning.projector_problem]))
        """What the user has yet to be told."""
        self.on_change: Callable[[], object] = lambda: None
        self.tuning: Tuning | None = None
        self.projector_loaded_on: str | None = None
        """The GPU's name, or "" for the CPU. Until it is loaded, a chat may take its room."""
        self._planning = planning
        self._gpu_ceilings: dict[str, int] = {}
        """The most that each GPU is trusted to give, since an allocation failed on it."""
        remove_leftovers()
        while not self._try_to_load(cancel, progress, tunes):
            pass
        self.flash_prefill = self._flash_prefill()
        if self._gpu_ceilings:
            self._tell("The GPU had less memory to give than it reported", self.plan.placement)

    @property
    def held(self) -> MemoryUse:
        """What unloading the model would add to the free memory."""
        gpu, held = self.projector_loaded_on, self._held_for_text
        return held if gpu is None else held + projector_use(self.planner, gpu)

    @property
    def projector_gpu(self) -> str:
        """Where the projector is, or where it has room beside the context as it is now."""
        if self.projector_loaded_on is not None:
            return self.projector_loaded_on
        context = self.context
        cells = max(context.cells, self.planner.short_chat(self.plan.longest_context))
        now = context.weights.placement, cells, self._allocated(context.capacity)
        return gpu_for_projector(self.planner, *now) if self.plan.projector_gpu else ""

    @property
    def current_plan(self) -> LoadPlan:
        """The plan, but with the placement and the limit as they have come to be."""
        context, placement = self.context, self.context.weights.placement
        in_place = self.plan.context if placement == self.plan.placement else context.cells
        now = replace(
            self.plan,
            placement=placement,
            is_split=self.planner.is_split(placement),
            context=min(in_place, context.size),
            longest_context=context.size,
        )
        now = moved_to(now, self.projector_gpu)
        return self.plan if now == self.plan else explained(self.planner, now)

    def grow(self, cells: int) -> None:
        """Make room for so many tokens or, failing that, lower the context's `size`."""
        context, before = self.context, self.context.weights.placement
        wanted = self._step_above(cells)
        reached = next(filter(self._try_to_grow, self._sizes_up_to(wanted)), context.cells)
        if reached < wanted:
            self._lower_limit()
        elif (placement := context.weights.placement) != before:
            is_foreseen = cells > self._longest_in_place
            cause = "The chat needs more room" if is_foreseen else "Other programs took GPU memory"
            self._tell(cause, placement)

    def set_capacity(self, sequences: int) -> None:
        """Make room for more or fewer sequences, if the weights need not move for that."""
        context, placement = self.context, self.context.weights.placement
        is_fewer = sequences < context.capacity
        if is_fewer or self._has_room(self._planner_now(), placement, context.cells, sequences):
            self._resize(context.cells, sequences, placement)

    def shrink(self, cells: int) -> None:
        """Give back what a longer chat took, so that its memory can hold layers again."""
        context, placement = self.context, self.context.weights.placement
        if (wanted := self._step_above(2 * cells)) >= context.cells:
            return
        context.size = self.plan.longest_context  # The next long chat may find more memory.
        if context.weights.can_move and placement != self.plan.placement:
            room = min(max(wanted, SHORT_CHAT), context.size)
            placement = self._planner_now().place(room, self._allocated(context.capacity))
        self._resize(wanted, context.capacity, placement)

    def second_context(self, cells: int) -> LlamaContext:
        """Return a small context on the same weights. Close it before the first is used again."""
        first, cells = self.context, padded(cells)
        both = first.cells + cells, self._allocated(first.capacity + 1)
        if not self._has_room(self._planner_now(), first.weights.placement, *both):
            raise ModelError("There is no memory to spare for a second context.")
        engine = replace(self.planner.engine, parallel=1, batch_size=_SECOND_BATCH)
        return LlamaContext(first.weights, engine, cells, adapters=self._planning.adapters)

    def close(self) -> None:
        self.context.close()
        self.context.weights.close()

    def _try_to_load(self, cancel: Cancel, progress: OnProgress, tunes: bool) -> bool:
        planning, file = self._planning, self._planning.file

        def on_fraction(fraction: float) -> None:
            progress(Progress("load", round(fraction * file.size), file.size))

        free = self._trusted(free_memory(asks_gpus=planning.engine.gpu_layers != 0))
        self._adopt(planning.planner(free))
        with ExitStack() as stack:
            try:
                weights = Weights(file.shards, self.plan.placement, cancel, on_fraction)
                stack.callback(weights.close)
                if tunes and not self.tuning:
                    subject = planning.tuning_subject(weights.gpu)
                    self.tuning = tune(subject, weights, cancel, progress)
                    self._adopt(planning.planner(free))
                    if self.plan.placement != weights.placement:
                        return False
                self.context = LlamaContext(
                    weights,
                    self.planner.engine,
                    self.plan.longest_context,
                    self._step_above(0),
                    planning.adapters,
                )
            except ModelError as error:
                if not self._is_gpu_trouble(error, self.plan.placement):
                    raise
                if planning.engine.gpu_layers is not None:
                    raise GpuError(str(error), self.plan.placement.gpu_layers // 2) from error
                self._distrust(self.planner.use(self.plan.placement, self._step_above(0)))
                return False
            stack.pop_all()
        return True

    def _flash_prefill(self) -> FlashPrefill | None:
        """Other kinds of memory than plain attention spend little of a prefill on attention."""
        is_chosen_off = self._planning.engine.flash_attn != self.planner.engine.flash_attn == "off"
        context = self.context
        if not is_chosen_off or context.needs_checkpoints or context.weights.gpu:
            return None
        per_token = int(self.planner.sizes.cache(context.cells).sum()) // context.cells
        batch_size = self._planning.engine.batch_size or flash_batch_size(self.plan.weights_bytes)
        return FlashPrefill(context, per_token, batch_size)

    def _adopt(self, planner: Planner) -> None:
        self.planner, self.plan = planner, explained(planner)

    def _step_above(self, cells: int) -> int:
        """Return the size to allocate for so many tokens. Sizes double, so resizing is rare."""
        plan = self.plan
        if self._planning.engine.context:
            return plan.longest_context
        # A model with two sets of rope factors must keep to one, or its KV cache would be wrong.
        long_rope = self._planning.file.long_rope_above
        least = max(FIRST_CELLS, padded(long_rope + 1), self.planner.engine.batch_size or 0)
        step = max(least, 1 << (cells + _ROOM_TO_REPLY - 1).bit_length())
        is_in_place = max(cells, least) <= (in_place := self._longest_in_place)
        return min(step, in_place if is_in_place else plan.longest_context)

    def _sizes_up_to(self, wanted: int) -> list[int]:
        """Return the sizes to try, from the largest down."""
        now = self.context.cells
        between = (padded(now + (wanted - now) * eighths // 8) for eighths in (1, 2, 4, 6))
        sizes = {wanted, self._longest_in_place, *between}
        return sorted((each for each in sizes if now < each <= wanted), reverse=True)

    def _try_to_grow(self, cells: int) -> bool:
        """Each failure on a GPU lowers its ceiling, so the next try there asks for less."""
        context, tried = self.context, set[Placement]()
        sequences = self._allocated(context.capacity)
        while True:
            planner, placement = self._planner_now(), context.weights.placement
            if context.weights.can_move and not planner.fits_gpus(placement, cells, sequences):
                placement = planner.place(cells, sequences)
            if placement in tried or not self._has_room(planner, placement, cells, sequences):
                return False
            if self._resize(cells, context.capacity, placement):
                return True
            tried.add(placement)

    def _has_room(self, planner: Planner, placement: Placement, cells: int, sequences: int) -> bool:
        """In RAM, only what is added must be free: a dip in it is no reason to stop a chat."""
        uses = planner.use(placement, cells, sequences), self._use
        after, before = map(planner.free.ram_taken_by, uses)
        is_all_on_gpu = bool(placement.gpus) and after <= before
        has_ram = is_all_on_gpu or after - before + _SPARE_RAM <= cpu.available_memory()
        # Layers that the user has set may use up the margin. Only the driver can refuse them.
        is_set = self._planning.engine.gpu_layers is not None and cells <= self._longest_in_place
        return has_ram and (is_set or planner.fits_gpus(placement, cells, sequences))

    def _lower_limit(self) -> None:
        context = self.context
        context.size = context.cells
        cause, remedy = "Memory has run short", "close other programs and load the model again"
        if context.weights.gpu and not context.weights.can_move:
            cause, remedy = "The model's files have moved or changed", "load it again"
        self.notices.append(
            f"{cause}, so a chat can now reach only {context.size:,} tokens. For more, {remedy}."
        )
        self.on_change()

    @property
    def _longest_in_place(self) -> int:
        """The longest chat for which no layer has to move."""
        return self.plan.context_with_pictures if self.projector_loaded_on else self.plan.context

    @property
    def _held_for_text(self) -> MemoryUse:
        use = self._use
        return replace(use, ram=max(0, use.ram - self.context.weights.reclaimable_bytes))

    @property
    def _use(self) -> MemoryUse:
        context = self.context
        sequences = self._allocated(context.capacity)
        return self.planner.use(context.weights.placement, context.cells, sequences)

    def _resize(self, cells: int, sequences: int, placement: Placement) -> bool:
        context, began = self.context, time.perf_counter()
        before = context.cells, context.capacity, context.weights.placement.gpu_layers
        failure: Exception | None = None
        try:
            context.resize(cells, sequences, placement)
        except (ContextLostError, ModelChangedError):
            raise
        except (ModelError, MemoryError) as error:
            failure = error
            if self._is_gpu_trouble(error, placement):
                self._distrust(self.planner.use(placement, cells, self._allocated(sequences)))
        _log.info(
            "resize: %d cells, %d sequences and %d GPU layers to %d, %d and %d, in %.2f s%s",
            *(*before, cells, sequences, placement.gpu_layers, time.perf_counter() - began),
            f", failed: {failure}" if failure else "",
        )
        self.on_change()
        return not failure

    def _planner_now(self) -> Planner:
        now = free_memory(asks_gpus=self.context.weights.gpu).plus(self._held_for_text)
        free = self._trusted(self.planner.unless_changed(now))
        return replace(self.planner, free=left_beside(self.planner, self.projector_loaded_on, free))

    def _allocated(self, sequences: int) -> int:
        return sequences if self.context.needs_checkpoints else 1

    def _is_gpu_trouble(self, error: Exception, placement: Placement) -> bool:
        cause = str(error).replace(self._planning.file.path.name, "")
        return bool(
            placement.gpus and isinstance(error, ModelError) and _DEVICE_TROUBLE.search(cause)
        )

    def _distrust(self, failed: MemoryUse) -> None:
        for name, use in failed.gpus.items():
            self._gpu_ceilings[name] = Planner.free_for(round(use * _SHARE_AFTER_FAILURE))

    def _trusted(self, free: FreeMemory) -> FreeMemory:
        return free.with_gpus(lambda it: min(it.free, self._gpu_ceilings.get(it.name, it.free)))

    def _tell(self, cause: str, placement: Placement) -> None:
        self.notices.append(f"{cause}, so the model now runs {where(self.planner, placement)}.")
