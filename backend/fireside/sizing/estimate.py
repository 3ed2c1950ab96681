"""Rough figures for a model that is not downloaded, so that the engine cannot be asked."""

from enum import Enum

from fireside.sizing.free_memory import FreeMemory
from fireside.values.plan import Fit

_COMFORTABLE_SHARE = 0.9
# The engine's buffers and a KV cache of 8,192 tokens, which is 0.3 to 2 GB in today's models.
_WORKING_BYTES, _WORKING_SHARE = 500_000_000, 0.07
# Writing is bound by the memory's bandwidth. These are the bytes that can be read for each token
# at about ten tokens a second, by a laptop's CPU and by the GPU of the slowest Apple chip.
_CPU_BYTES_PER_TOKEN, _APPLE_BYTES_PER_TOKEN = 3_000_000_000, 7_500_000_000


class Placement(Enum):
    """Where a model would run. The value says it to the user."""

    GPU = "Fits the GPU"
    SPLIT = "Fits GPU + RAM"
    RAM = "Fits"
    SLOW = "Slow here"
    TOO_LARGE = "May not fit"

    @property
    def runs_well(self) -> bool:
        return self not in (Placement.SLOW, Placement.TOO_LARGE)


def rough_need(weights: int) -> int:
    """Estimate the peak memory from the file's size alone."""
    return round(weights * (1 + _WORKING_SHARE)) + _WORKING_BYTES


def fit(need: int, free: int) -> Fit:
    """Say how an estimated need compares with the free memory."""
    return "fits" if need <= free * _COMFORTABLE_SHARE else "tight" if need <= free else "too large"


def rough_placement(weights: int, active_share: float, free: FreeMemory) -> Placement:
    """Estimate where a model would run, if it reads this share of its weights for each token."""
    need, read = rough_need(weights), weights * active_share
    dedicated = free.total - free.ram
    if need <= dedicated:
        return Placement.GPU
    in_ram = need - dedicated
    if fit(in_ram, free.ram) != "fits":
        return Placement.TOO_LARGE
    # Any other integrated GPU reads the RAM no faster than the CPU does.
    if not dedicated and need <= free.gpu and free.gpus[0].name.startswith("MTL"):
        return Placement.GPU if read <= _APPLE_BYTES_PER_TOKEN else Placement.SLOW
    if read * in_ram / need > _CPU_BYTES_PER_TOKEN:
        return Placement.SLOW
    return Placement.SPLIT if dedicated else Placement.RAM
