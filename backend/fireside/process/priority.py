"""Lowering the priority of a child process."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

Priority = Literal["usual", "low", "lowest"]
"""The lowest gets only the time that no other program wants, which may be none."""
_NICEST = 19
_DARWIN_PROCESS, _DARWIN_BACKGROUND = 4, 0x1000  # Of sys/resource.h.
_AUTOGROUP_PAUSE_SECONDS = 0.11  # Linux allows one change in a tenth of a second.


def set_priority(pid: int, priority: Priority) -> None:
    """Lower a process that has just started a session of its own, as far as the system allows."""
    with suppress(psutil.Error, OSError):
        if priority != "usual":
            psutil.Process(pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", _NICEST))
        if priority != "lowest":
            return
        if sys.platform == "darwin":  # This also keeps it on the efficiency cores.
            os.setpriority(_DARWIN_PROCESS, pid, _DARWIN_BACKGROUND)
        elif sys.platform == "linux":
            os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
            _lower_session(pid)


def _lower_session(pid: int) -> None:
    """Linux may share time equally among sessions first, whatever their processes' priority."""
    autogroup = Path(f"/proc/{pid}/autogroup")
    try:
        autogroup.write_text(str(_NICEST))
    except BlockingIOError:
        time.sleep(_AUTOGROUP_PAUSE_SECONDS)
        autogroup.write_text(str(_NICEST))
