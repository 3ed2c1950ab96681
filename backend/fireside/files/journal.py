"""The crash journal: a log of what the window is doing, which the next start reads.

A clean exit deletes the journal, so one that is left over means a crash. It never holds chat text.
Each process has one journal. The window begins its own at once, and a command only if it uses a
GPU, so that the next command can stay clear of a driver that crashed.
"""

import faulthandler
import io
import json
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fireside.files import gpu_record
from fireside.files.disk import rename
from fireside.files.paths import data_folder
from fireside.values.version import VERSION

MOST_RESTARTS = 2
"""After this many crashes in a row, the next one waits for the user, so that none can loop."""
_FORMAT_VERSION = 1
# How faulthandler begins a trace, and the signal that it then dies of.
_TRACES = {
    b"Fatal Python error: Segmentation fault": "SIGSEGV",
    b"Fatal Python error: Aborted": "SIGABRT",
    b"Fatal Python error: Illegal instruction": "SIGILL",
    b"Fatal Python error: Floating": "SIGFPE",
    b"Fatal Python error: Bus error": "SIGBUS",
    b"Windows fatal exception: access violation": "SIGSEGV",
}
# Not a kill, which is for memory, nor SIGBUS, which is for a file that changed.
_FAULTS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)
_GPU_SOURCE = re.compile(r"vulkan|cuda|metal|\.cuh?:", re.IGNORECASE)

_file: io.FileIO | None = None
_command_facts: dict[str, str | int] | None = None
"""What a command has noted, kept in case it begins a journal."""


@dataclass(frozen=True)
class Crash:
    """What a crashed process was doing: the last value of each fact in its journal."""

    began: int = 0
    """When the process began its journal, in nanoseconds."""
    phase: str = ""
    """One of start, run and close."""
    doing: str = ""
    """What the engine was doing: load, reply, read (a prefill), save, or nothing."""
    model: str = ""
    state: str = ""
    """The name of the cache file that was last restored."""
    restoring: bool = False
    chat: str = ""
    fault: str = ""
    """What llama.cpp said as it aborted."""
    status: int = 0
    """The exit status, if the launcher lived to see it or a trace shows it."""
    gpu: str = ""
    """The name of the GPU whose driver was loaded."""
    starting_gpu: bool = False
    in_a_row: int = 1
    """Which crash this is of a series, with the window restarted after each."""

    @property
    def may_be_the_gpus(self) -> bool:
        """Whether the engine faulted at work with a GPU, and nothing names another cause."""
        is_fault = -self.status in _FAULTS or self.status > 0  # Windows's statuses are positive.
        was_working = self.starting_gpu or (self.doing and not self.restoring)
        is_another_cause = self.fault and not _GPU_SOURCE.search(self.fault)
        was_closing = self.phase == "close"
        return bool(self.gpu and is_fault and was_working and not (is_another_cause or was_closing))

    @property
    def may_be_the_chats(self) -> bool:
        """Whether the engine was idle, and the window crashed as it started, or keeps crashing."""
        return not self.doing and (self.phase == "start" or self.in_a_row > MOST_RESTARTS)

    @property
    def is_worth_reporting(self) -> bool:
        """False for a crash on closing, and for an idle window that a power cut ended."""
        return self.phase != "close" and bool(self.doing or self.status or self.fault)


def crash_log() -> Path:
    """Return the path at which the journal of the last crash is kept."""
    return data_folder() / "crash.log"


def begin() -> Crash | None:
    """Start this process's journal. Return the crash that the previous one records, if any."""
    crash = _read_journal(_path())
    crash = crash if crash and crash.is_worth_reporting else None
    if crash:
        with suppress(OSError):
            rename(_path(), crash_log())
    _open(_path())
    return crash


@contextmanager
def for_command() -> Iterator[None]:
    """Within the block, this process begins a journal of its own if it starts a GPU."""
    global _command_facts
    _command_facts = {}
    try:
        yield
    finally:
        _command_facts = None
        end()


def note_gpu(name: str, *, is_starting: bool) -> None:
    """Record which GPU is in use, or is about to be."""
    if _command_facts is not None and not _file:
        _open(_commands_folder() / f"{os.getpid()}.log")
        note(**_command_facts)
    note(gpu=name, starting_gpu=is_starting)


def review_commands() -> None:
    """Delete the journals that commands have left, and record a crash that may be the GPU's."""
    import psutil

    for path in _commands_folder().glob("*.log"):
        with suppress(OSError, ValueError):
            if psutil.pid_exists(int(path.stem)):
                continue
            if (crash := _read_journal(path)) and crash.may_be_the_gpus:
                gpu_record.note_crash(crash.gpu)
                rename(path, crash_log())
            path.unlink(missing_ok=True)


def note(**facts: str | int) -> None:
    """Record facts that have changed. Any thread may: each line is one appending write."""
    if file := _file:
        with suppress(OSError, ValueError):
            file.write(_line(facts))
    elif _command_facts is not None:
        _command_facts.update(facts)


def end() -> None:
    """Delete the journal, which marks a clean exit."""
    global _file
    file, _file = _file, None
    if file:
        faulthandler.disable()
        file.close()
        with suppress(OSError):
            Path(file.name).unlink()


def last_crash() -> Crash | None:
    """Return what `crash_log` records."""
    return _read_journal(crash_log())


def note_death(status: int, launched: int, in_a_row: int = 1) -> Crash | None:
    """Add the exit status to the journal of a child that crashed, and return its facts.

    `status` is 0 if it is not known. `launched` is when the child was started, in nanoseconds.
    Return `None` if it crashed before it had begun a journal.
    """
    crash = _read_journal(_path())
    if crash is None or crash.began < launched:  # A journal this old is an earlier run's.
        return None
    crash = replace(crash, status=status or crash.status, in_a_row=in_a_row)
    if crash.may_be_the_gpus:
        gpu_record.note_crash(crash.gpu)
    with suppress(OSError):
        with _path().open("ab") as file:
            file.write(b"\n" + _line({"status": crash.status, "in_a_row": in_a_row}))
        shutil.copyfile(_path(), crash_log())
    return crash


def _open(path: Path) -> None:
    global _file
    with suppress(OSError):  # Fireside must start even if the disk is full.
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        _file = io.FileIO(path, "a")
        faulthandler.enable(_file)
    note(version=_FORMAT_VERSION, fireside=VERSION, system=sys.platform)
    note(began=time.time_ns(), phase="start")


def _read_journal(path: Path) -> Crash | None:
    try:
        lines = path.read_bytes().splitlines()
    except OSError:
        return None
    facts: dict[str, Any] = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # Skips faulthandler's stack trace.
            facts |= json.loads(line)
        for start, name in _TRACES.items():
            if line.startswith(start):
                facts["status"] = -int(getattr(signal, name, 0))
    blank = vars(Crash())
    known = {key: facts[key] for key in blank if type(facts.get(key)) is type(blank[key])}
    return Crash(**blank | known)


def _line(facts: dict[str, str | int]) -> bytes:
    return json.dumps(facts).encode() + b"\n"


def _path() -> Path:
    return data_folder() / "running.log"


def _commands_folder() -> Path:
    return data_folder() / "commands"
