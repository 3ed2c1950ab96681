"""How many cores this process really has."""

import os
from pathlib import Path

import psutil

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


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
