"""This process's share of the computer."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_LOW_PRIORITY = 10


def usable_cores() -> int:
    """Return the physical cores, or fewer under a limit: surplus threads spin and slow the rest."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    try:
        quota, period = _CGROUP_QUOTA.read_text().split()
        limits.append(int(quota) // int(period))
    except (OSError, ValueError):
        pass  # No container limit.
    return max(1, min(limits))


def available_memory() -> int:
    return psutil.virtual_memory().available


def lower_priority() -> None:
    """Lower it for good: only an administrator may raise a priority again."""
    process = psutil.Process()
    if sys.platform == "win32":
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        return
    # Linux keeps a priority for each thread, which new threads inherit.
    for id_ in [thread.id for thread in process.threads()] if sys.platform == "linux" else [0]:
        with suppress(OSError):  # It has ended, or is lower already.
            os.setpriority(
                os.PRIO_PROCESS, id_, max(_LOW_PRIORITY, os.getpriority(os.PRIO_PROCESS, id_))
            )
