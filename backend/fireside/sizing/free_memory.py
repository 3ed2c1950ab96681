"""How much RAM or GPU memory is available for loading a model."""

import sys

from fireside.native import cpu


def free_memory(*, asks_gpus: bool, weights_in_use: int = 0, need_in_use: int = 0) -> int:
    """Return the free bytes of RAM or of the GPUs, whichever is more.

    The model in use is counted as unloaded: `weights_in_use` is its file's size, and `need_in_use`
    its estimated memory. Asking the GPUs starts their drivers.
    """
    # Linux counts mapped weights as available already.
    counted = weights_in_use if sys.platform == "linux" else 0
    on_gpus = _on_gpus() if asks_gpus else 0
    if on_gpus and need_in_use:
        return max(cpu.available_memory(), on_gpus + need_in_use)
    return max(cpu.available_memory() + need_in_use - counted, on_gpus)


def _on_gpus() -> int:
    from fireside.native import runtime

    return sum(device.free_bytes for device in runtime.devices() if device.is_gpu)
