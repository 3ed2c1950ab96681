"""The cores, RAM and priority that this process has, and whether it runs on battery."""

import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from fireside.values.errors import ModelError

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_LOW_PRIORITY = 10
_BUNDLE_FEATURES = ("AVX2", "BMI2", "F16C", "FMA3")  # As packaging/portable.cmake builds it.


def require_bundle_features() -> None:
    """Refuse a processor on which the bundle's engine would die of an illegal instruction."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return
    features = _features()
    if lacking := [name for name in _BUNDLE_FEATURES if not features.get(name)]:
        raise ModelError(
            f"This processor lacks {', '.join(lacking)}, which this download of Fireside needs to "
            "run a model. Installed from source, Fireside is built for the processor it finds."
        )


def usable_cores() -> int:
    """Return the physical cores, or fewer under a limit: surplus threads spin and slow the rest."""
    return min(psutil.cpu_count(logical=False) or usable_processors(), usable_processors())


def usable_processors() -> int:
    """Return how many threads can run at once."""
    limits = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    try:
        quota, period = _CGROUP_QUOTA.read_text().split()
        limits.append(int(quota) // int(period))
    except (OSError, ValueError):
        pass  # No container limit.
    return max(1, min(limits))


def is_on_battery() -> bool:
    with suppress(AttributeError, OSError, ValueError):  # Not every system can tell.
        battery = psutil.sensors_battery()
        return battery is not None and battery.power_plugged is False
    return False


def available_memory() -> int:
    return psutil.virtual_memory().available


def lower_priority() -> None:
    """Lower this process's priority until it ends: only an administrator may raise it again."""
    process = psutil.Process()
    if sys.platform == "win32":
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        return
    # Linux keeps a priority for each thread, which new threads inherit.
    for id_ in [thread.id for thread in process.threads()] if sys.platform == "linux" else [0]:
        with suppress(OSError):  # The thread has ended, or is lower already.
            os.setpriority(
                os.PRIO_PROCESS, id_, max(_LOW_PRIORITY, os.getpriority(os.PRIO_PROCESS, id_))
            )


def _features() -> dict[str, bool]:
    """NumPy asks the processor itself, and knows what the system has enabled."""
    try:
        from numpy._core._multiarray_umath import __cpu_features__
    except RuntimeError:  # The processor is too old even for NumPy.
        return {}
    return __cpu_features__
