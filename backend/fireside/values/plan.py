"""How a model is loaded: where its layers go, how long a chat can be, and the memory that takes."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Fit = Literal["fits", "tight", "too large"]


@dataclass(frozen=True)
class Placement:
    """Where the weights and the KV cache are. As in llama.cpp, the output counts as a last layer.

    The default has everything in RAM.
    """

    gpus: tuple[tuple[str, int], ...] = ()
    """Each GPU's name and number of layers. In this order, they hold the model's last layers."""
    cpu_experts: int = 0
    """How many layers, from the first on, keep their experts in RAM."""

    @property
    def gpu_layers(self) -> int:
        return sum(layers for _, layers in self.gpus)


@dataclass(frozen=True)
class MemoryUse:
    """The bytes that a model takes of the RAM, and of each GPU by its name."""

    ram: int = 0
    gpus: Mapping[str, int] = field(default_factory=dict, hash=False)

    @property
    def total(self) -> int:
        return self.ram + sum(self.gpus.values())

    def __add__(self, other: "MemoryUse") -> "MemoryUse":
        return self._combined(other, operator.add)

    def or_more(self, other: "MemoryUse") -> "MemoryUse":
        """Return the larger of the two on each device."""
        return self._combined(other, max)

    def _combined(self, other: "MemoryUse", combine: Callable[[int, int], int]) -> "MemoryUse":
        names = [*self.gpus, *other.gpus]
        gpus = {it: combine(self.gpus.get(it, 0), other.gpus.get(it, 0)) for it in names}
        return MemoryUse(combine(self.ram, other.ram), gpus)


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    """The fastest placement that fits. The sizes are bytes, for a chat of `context` tokens."""

    placement: Placement
    is_split: bool
    """Whether any of the layers' weights are in RAM."""
    context: int
    """The longest chat that fits with this placement."""
    longest_context: int
    """The longest that fits once layers have moved from the GPUs to RAM to make room."""
    weights_bytes: int
    kv_cache_bytes: int
    compute_bytes: int
    use: MemoryUse
    """The most that is taken of each device, by a chat with pictures or without."""
    need: int
    """All the memory that a short chat takes, or a context of the size that the user has set."""
    fit: Fit
    projector_bytes: int = 0
    """Its weights and its compute buffer. They are allocated at the first picture."""
    projector_gpu: str = ""
    """The name of the GPU that encodes pictures. With none, the CPU does."""
    context_with_pictures: int = 0
    """Like `context`, with the projector loaded."""
    summary: tuple[str, ...] = ()
    """All this in plain sentences."""
    advice: tuple[str, ...] = ()
    """What would make it better."""
