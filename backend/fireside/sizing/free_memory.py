"""How much memory a model could have."""

import sys

from fireside.native import cpu


def free_memory(*, asks_gpus: bool, weights_in_use: int = 0, need_in_use: int = 0) -> int:
    """Return the larger of the system's and the GPUs', once any model in use is unloaded."""
    # Linux counts mapped weights as available already.
    counted = weights_in_use if sys.platform == "linux" else 0
    on_gpus = _on_gpus() if asks_gpus else 0
    if on_gpus and need_in_use:
        return max(cpu.available_memory(), on_gpus + need_in_use)
    return max(cpu.available_memory() + need_in_use - counted, on_gpus)


def _on_gpus() -> int:
    from fireside.native import runtime

    return sum(device.free_bytes for device in runtime.devices() if device.is_gpu)
