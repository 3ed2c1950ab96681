"""The cores, RAM and priority that this process has, and whether it runs on battery."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_LOW_PRIORITY = 10
_LINUX_DEVICES = Path("/sys/devices")


def usable_cores() -> int:
    """Return the fast physical cores, or fewer under a limit: all wait for the slowest thread."""
    cores = _performance_cores() or psutil.cpu_count(logical=False) or usable_processors()
    return min(cores, usable_processors())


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


def _performance_cores() -> int:
    """Return how many cores are not efficiency cores, or 0 where the system does not say."""
    if sys.platform == "darwin":
        count = ctypes.c_int(0)
        size = ctypes.c_size_t(ctypes.sizeof(count))
        name = b"hw.perflevel0.physicalcpu"
        ctypes.CDLL(None).sysctlbyname(
            name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0)
        )
        return count.value
    if sys.platform == "linux":
        with suppress(OSError, ValueError):  # Only Intel's hybrid processors have cpu_core.
            fast = _numbers((_LINUX_DEVICES / "cpu_core/cpus").read_text())
            siblings = "system/cpu/cpu{}/topology/thread_siblings_list"
            allowed = fast & os.sched_getaffinity(0)
            return len({(_LINUX_DEVICES / siblings.format(each)).read_text() for each in allowed})
    return 0


def _numbers(ranges: str) -> set[int]:
    """Read a list such as `0-3,8`."""
    ends = (part.split("-") for part in ranges.split(","))
    return {number for each in ends for number in range(int(each[0]), int(each[-1]) + 1)}
