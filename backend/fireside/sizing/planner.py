"""Placing a model's layers, its experts and its context so that each device's memory suffices."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fireside.sizing.free_memory import FreeMemory, Gpu
from fireside.sizing.model_sizes import SHORTEST_CONTEXT, Bytes, ModelSizes
from fireside.values.engine import Engine
from fireside.values.plan import Fit, LoadPlan, MemoryUse, Placement

SHORT_CHAT = 4096
"""Layers go to a GPU as long as a chat of this many tokens has room beside them."""
_LEAST_RAM_MARGIN, _LEAST_GPU_MARGIN, _MOST_MARGIN = 64 << 20, 256 << 20, 1 << 30
_COMFORTABLE_SHARE = 0.9


@dataclass(frozen=True)
class Correction:
    """By how much each GPU's compute buffer exceeded the assumed one, in a dry load there."""

    bytes_by_gpu: Mapping[str, int] = field(default_factory=dict)
    is_split: bool = False


@dataclass(frozen=True)
class Planner:
    """Answers for one model with its settings, and one reading of the free memory.

    What the user has set in `engine` is kept, whether it fits or not.
    """

    sizes: ModelSizes
    engine: Engine
    free: FreeMemory
    draft: ModelSizes | None = None
    adapter_bytes: int = 0
    projector_bytes: int = 0
    """No placement makes room for these. `with_projector` adds them to a plan."""
    may_use_gpus: bool = True
    correction: Correction = field(default_factory=Correction)
    largest_tensor: float = math.inf
    """The bytes of the largest tensor that every GPU takes."""

    def plan(self) -> LoadPlan:
        longest = self._longest_context()
        short = self.short_chat(longest)
        context = self._longest_as_fast_as(short, longest)
        placement = self.place(context)
        return LoadPlan(
            placement=placement,
            is_split=self.is_split(placement),
            context=context,
            longest_context=longest,
            weights_bytes=self.sizes.weights,
            kv_cache_bytes=int(self.sizes.cache(context).sum()),
            compute_bytes=self.sizes.compute(context),
            use=self.use(placement, context),
            need=self.use(placement, short).total,
            fit=self._fit(placement, short),
        )

    def short_chat(self, longest: int) -> int:
        return self.engine.context or min(SHORT_CHAT, longest)

    def context_lengths(self) -> list[int]:
        """The steps are coarse, so that a little more or less free memory gives the same one."""
        if self.engine.context:
            return [self.engine.context]
        trained = self.sizes.trained_context
        steps = (SHORTEST_CONTEXT * each << power >> 1 for power in range(20) for each in (2, 3))
        return [*(each for each in steps if each < trained), trained]

    def place(self, cells: int, sequences: int = 1) -> Placement:
        """Return the fastest placement that the GPUs have room for. The rest goes to RAM.

        Experts leave a GPU before any layer does, since a token reads only a few of them.
        """
        layers, asked = len(self.sizes.dense), self.engine.gpu_layers
        wanted = layers if asked is None or asked < 0 else min(asked, layers)
        if not (wanted and self.free.gpus and self.may_use_gpus):
            return Placement()
        if self._has_too_large_a_tensor(cells):
            return Placement()
        cache = self.sizes.cache(cells, sequences)
        for cpu_experts in self._expert_choices():
            counts = self._fill(self._on_gpu(cpu_experts) + cache, wanted, cells, cpu_experts)
            if sum(counts) == wanted:
                break
        if asked is not None:
            counts[0] += wanted - sum(counts)
        gpus = [(gpu.name, it) for gpu, it in zip(self.free.gpus, counts, strict=True) if it]
        return Placement(tuple(reversed(gpus)), cpu_experts) if gpus else Placement()

    def use(self, placement: Placement, cells: int, sequences: int = 1) -> MemoryUse:
        sizes, cache = self.sizes, self.sizes.cache(cells, sequences)
        layers = self._on_gpu(placement.cpu_experts) + cache
        end, gpus = len(layers), dict[str, int]()
        is_split = self.is_split(placement)
        for name, count in reversed(placement.gpus):
            beside = self._beside_layers(name, cells, is_split, has_output=not gpus)
            gpus[name] = int(layers[end - count : end].sum()) + beside
            end -= count
        ram = sizes.weights + int(cache.sum()) - int(layers[end:].sum())
        ram += sizes.tied_output if gpus else self._companions(cells)
        ram += is_split * sizes.compute(cells)
        return MemoryUse(ram, gpus)

    def fits(self, placement: Placement, cells: int, sequences: int = 1) -> bool:
        use = self.use(placement, cells, sequences)
        return self.fits_gpus(placement, cells, sequences) and self.ram_needed(use) <= self.free.ram

    def fits_gpus(self, placement: Placement, cells: int, sequences: int = 1) -> bool:
        use = self.use(placement, cells, sequences).gpus
        has_room = all(use.get(each.name, 0) <= max(0, _room(each)) for each in self.free.gpus)
        return has_room and not (use and self._has_too_large_a_tensor(cells))

    def spare(self, placement: Placement, cells: int, sequences: int = 1) -> dict[str, int]:
        """Return the bytes that each GPU could take besides."""
        use = self.use(placement, cells, sequences).gpus
        return {each.name: _room(each) - use.get(each.name, 0) for each in self.free.gpus}

    def is_tight(self, use: MemoryUse) -> bool:
        return self.ram_needed(use) > _COMFORTABLE_SHARE * self.free.ram

    def ram_needed(self, use: MemoryUse) -> int:
        """Add what else is taken from RAM: integrated GPUs' share, a checkpoint, and a margin."""
        return self.free.ram_taken_by(use) + self._ram_margin

    def gpu_shortfall(self, cells: int) -> int:
        """Return how much more the GPUs would need free, to hold the whole model."""
        if not (gpus := self.free.gpus) or self.engine.gpu_layers == 0:
            return 0
        if not self.is_split(self.place(cells)):
            return 0
        whole = Placement(((gpus[0].name, len(self.sizes.dense)),))
        need = sum(self.use(whole, cells).gpus.values()) - sum(map(_room, gpus[1:]))
        return max(0, self.free_for(need) - gpus[0].free)

    def unless_changed(self, now: FreeMemory) -> FreeMemory:
        """Return a later reading, but ignore losses within the margins: they were left for that."""
        then = {each.name: each for each in self.free.gpus}

        def of_gpu(gpu: Gpu) -> int:
            before = then.get(gpu.name, gpu)
            return before.free if _room(before) <= gpu.free < before.free else gpu.free

        is_same = self.free.ram - self._ram_margin <= now.ram < self.free.ram
        return replace(now.with_gpus(of_gpu), ram=self.free.ram if is_same else now.ram)

    def is_split(self, placement: Placement) -> bool:
        """Whether any of the layers' weights are in RAM."""
        return placement.gpu_layers < len(self.sizes.dense) or placement.cpu_experts > 0

    def assumed_compute(self, cells: int, is_split: bool) -> int:
        """A GPU prefills with the weights in RAM too, which it copies a layer at a time."""
        largest = max(np.add(self.sizes.dense, self.sizes.experts)[:-1], default=0)
        return self.sizes.compute(cells) + is_split * int(largest)

    @staticmethod
    def free_for(use: int) -> int:
        """Return how much a GPU must have free for a model to be given `use` bytes of it."""
        return use + min(max(use // 7, _LEAST_GPU_MARGIN), _MOST_MARGIN)

    @property
    def _ram_margin(self) -> int:
        checkpoint = sum(self.sizes.per_sequence)
        return checkpoint + min(max(self.free.ram // 16, _LEAST_RAM_MARGIN), _MOST_MARGIN)

    def _longest_context(self) -> int:
        """Return the longest that fits. A short chat is allowed even if the weights do not."""
        lengths = self.context_lengths()
        least = self.ram_needed(self.use(self.place(lengths[0]), lengths[0]))

        def is_too_long(cells: int) -> bool:
            placement = self.place(cells)
            # The system can page the weights in, but not a KV cache that takes much of the RAM.
            allowed = max(self.free.ram, least + (cells <= SHORT_CHAT) * self.free.ram // 4)
            has_ram = self.ram_needed(self.use(placement, cells)) <= allowed
            return not (has_ram and (cells <= SHORT_CHAT or self.fits_gpus(placement, cells)))

        return lengths[max(1, bisect.bisect(lengths, False, key=is_too_long)) - 1]

    def _longest_as_fast_as(self, short: int, longest: int) -> int:
        def speed(cells: int) -> tuple[int, int]:
            """How several GPUs share their layers makes no difference."""
            placement = self.place(cells)
            return placement.gpu_layers, placement.cpu_experts

        fastest, longer = (
            speed(short),
            (it for it in self.context_lengths() if short < it <= longest),
        )
        return max([short, *itertools.takewhile(lambda it: speed(it) == fastest, longer)])

    def _fit(self, placement: Placement, short: int) -> Fit:
        if not self.fits(placement, self.context_lengths()[0]):
            return "too large"
        return "tight" if self.is_tight(self.use(placement, short)) else "fits"

    def _has_too_large_a_tensor(self, cells: int) -> bool:
        return bool(self.sizes.cache(cells).max() > self.largest_tensor)

    def _expert_choices(self) -> Iterator[int]:
        most = len(np.trim_zeros(self.sizes.experts, "b"))
        if self.engine.cpu_moe:
            yield most
        elif self.engine.n_cpu_moe is not None:
            yield min(self.engine.n_cpu_moe, most)
        else:
            yield from range(most + 1)

    def _on_gpu(self, cpu_experts: int) -> Bytes:
        """Return the weights that each layer would have on a GPU."""
        weights = np.array(self.sizes.dense, np.int64)
        weights[cpu_experts:] += np.array(self.sizes.experts[cpu_experts:], np.int64)
        weights[-1] += self.sizes.tied_output
        return weights

    def _fill(self, layers: Bytes, wanted: int, cells: int, cpu_experts: int) -> list[int]:
        """Return how many of the last layers each GPU takes, the largest GPU first."""
        counts: list[int] = []
        # If not all layers fit, the room for a split is missing. So they are placed again.
        for is_split in (wanted < len(layers) or cpu_experts > 0, True):
            counts, left = [], layers[::-1][:wanted]
            for gpu in self.free.gpus:
                beside = self._beside_layers(gpu.name, cells, is_split, has_output=not any(counts))
                counts.append(int(np.searchsorted(left.cumsum(), _room(gpu) - beside, "right")))
                left = left[counts[-1] :]
            if not len(left):
                break
        return counts

    def _beside_layers(self, gpu: str, cells: int, is_split: bool, *, has_output: bool) -> int:
        """Return what a GPU holds besides its layers."""
        extra = self.correction.bytes_by_gpu.get(gpu, 0)
        if is_split != self.correction.is_split:  # It may stand for room that only a split takes.
            extra = max(0, extra)
        compute = max(0, self.assumed_compute(cells, is_split) + extra)
        return compute + has_output * self._companions(cells)

    def _companions(self, cells: int) -> int:
        """Return the bytes of the adapters, and of the draft model with its context."""
        if not (draft := self.draft):
            return self.adapter_bytes
        own = draft.weights + int(draft.cache(cells).sum()) + draft.compute(cells)
        return self.adapter_bytes + own


def planner_for(on: Callable[[bool], Planner], engine: Engine, free: FreeMemory) -> Planner:
    """Return `on(True)`, which has a GPU's settings, unless no layer would go to a GPU."""
    if free.gpus and engine.gpu_layers != 0 and (planner := on(True)).plan().placement.gpus:
        return planner
    return replace(on(False), may_use_gpus=False)


def _room(gpu: Gpu) -> int:
    """The driver allocates more as it works, and so does the desktop."""
    return gpu.free - min(max(gpu.free // 8, _LEAST_GPU_MARGIN), _MOST_MARGIN)
