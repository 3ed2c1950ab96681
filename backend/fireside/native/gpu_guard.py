"""Deciding whether the GPU's driver may be started, since its crash would end this process."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

from fireside.files import gpu_record, journal
from fireside.native import graphics_cards
from fireside.process import own_module
from fireside.values.version import VERSION

TRIAL_SECONDS = 30
_DRIVER_VARIABLES = ("VK_", "GGML_", "CUDA_", "LD_")
_NAMING_A_GPU = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "GGML_VK_VISIBLE_DEVICES")
# On Linux, installing a driver changes at least one of these.
_DRIVER_LISTS = ("/etc/ld.so.cache", "/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d")
_TO_RETRY = (
    'To try it again, choose "Try the GPU again" in the Help menu, '
    "or run: fireside doctor --retry-gpu"
)


def is_turned_off() -> bool:
    return bool(os.environ.get("FIRESIDE_NO_GPU"))


def is_worth_trying() -> bool:
    return _is_named() or graphics_cards.may_have_gpu()


def objection(backends: list[Path]) -> str:
    """Say why the driver must not be started. Empty if it may be."""
    journal.review_commands()
    if gpu := gpu_record.crash():
        return f"The GPU is not in use, because Fireside crashed while using {gpu}. {_TO_RETRY}"
    if sys.platform == "darwin":  # Metal is part of the system, and slow to start the first time.
        return ""
    conditions = _conditions(backends)
    if (failure := gpu_record.trial(conditions)) is None:
        failure = _try_in_child()
        gpu_record.note_trial(conditions, failure)
    return failure and (
        f"The GPU is not in use, because its driver {failure} when it was started. "
        f"A newer driver may help. {_TO_RETRY}"
    )


def explain_absence(missing_library: str) -> str:
    """Say why a backend found no GPU. Empty if this computer shows no sign of having one."""
    makers = graphics_cards.makers()
    if not makers and not _is_named():
        return ""
    gpu = f"The {makers[0]} GPU" if makers else "The GPU"
    if missing_library:
        cause = f"a library of its driver is missing ({missing_library})"
    else:
        cause = "no driver for it was found that the engine can use"
    return f"{gpu} is not in use, because {cause}. Install or update the graphics driver."


def _is_named() -> bool:
    return any(map(os.environ.get, _NAMING_A_GPU))


def _conditions(backends: list[Path]) -> str:
    """Return a digest of all that may change the driver. A trial holds until it differs."""
    variables = sorted(each for each in os.environ.items() if each[0].startswith(_DRIVER_VARIABLES))
    files = [path for path in (*backends, *map(Path, _DRIVER_LISTS)) if os.path.exists(path)]
    changes = [(str(path), path.stat().st_mtime_ns) for path in files]
    booted = psutil.boot_time() // 60  # It is worked out from the clock, and wavers.
    return hashlib.sha256(ascii((VERSION, booted, variables, changes)).encode()).hexdigest()


def _try_in_child() -> str:
    """Start the driver in a process that may die of it. Return what went wrong, if anything."""
    child = subprocess.Popen(
        own_module.command("fireside.native.gpu_trial"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=own_module.environment(),
        start_new_session=True,  # Ctrl-C must not pass for a crash.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        return "crashed" if child.wait(TRIAL_SECONDS) else ""
    except subprocess.TimeoutExpired:
        return "did not answer"
    finally:
        child.kill()  # With no wait, because a process that is stuck in a driver may never end.
