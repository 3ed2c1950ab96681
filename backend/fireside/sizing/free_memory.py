"""How much of the RAM and of each GPU is free for a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from fireside.native import cpu
from fireside.values.plan import MemoryUse


@dataclass(frozen=True)
class Gpu:
    """A GPU that a model may use. `name` is llama.cpp's, such as `Vulkan0`."""

    name: str
    description: str
    free: int
    is_integrated: bool = False
    """Whether its memory is a part of the RAM."""


@dataclass(frozen=True)
class FreeMemory:
    """The free bytes of RAM, and the GPUs from the one with the most to the one with the least."""

    ram: int = 0
    gpus: tuple[Gpu, ...] = ()

    @property
    def gpu(self) -> int:
        return sum(each.free for each in self.gpus)

    @property
    def total(self) -> int:
        return self.ram + sum(each.free for each in self.gpus if not each.is_integrated)

    def plus(self, held: MemoryUse) -> Self:
        """Return what would be free if a model that holds this much were unloaded."""
        more = self.with_gpus(lambda each: each.free + held.gpus.get(each.name, 0))
        return replace(more, ram=self.ram + self.ram_taken_by(held))

    def ram_taken_by(self, use: MemoryUse) -> int:
        return use.ram + sum(use.gpus.get(it.name, 0) for it in self.gpus if it.is_integrated)

    def with_gpus(self, free: Callable[[Gpu], int]) -> Self:
        """Return this with another amount free on each GPU."""
        gpus = (replace(each, free=free(each)) for each in self.gpus)
        return replace(self, gpus=_by_size(*gpus))


def free_memory(*, asks_gpus: bool = True) -> FreeMemory:
    """Return what is free now. Asking the GPUs starts the engine and their drivers."""
    return FreeMemory(cpu.available_memory(), _gpus() if asks_gpus else ())


def _gpus() -> tuple[Gpu, ...]:
    from fireside.native import runtime

    found = [each for each in runtime.devices() if each.is_gpu]
    # Beside a dedicated GPU, an integrated one would only slow it down.
    usable = [each for each in found if not each.is_integrated] or found[:1]
    # A build with both CUDA and Vulkan lists one card twice: keep the first backend's devices.
    backend = usable[0].name.rstrip("0123456789") if usable else ""
    return _by_size(
        *(
            Gpu(each.name, each.description, each.free_bytes, each.is_integrated)
            for each in usable
            if each.name.startswith(backend)
        )
    )


def _by_size(*gpus: Gpu) -> tuple[Gpu, ...]:
    return tuple(sorted(gpus, key=lambda each: -each.free))
