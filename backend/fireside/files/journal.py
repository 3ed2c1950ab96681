"""The crash journal: a log of what the window is doing, which the next start reads.

A clean exit deletes the journal, so one that is left over means a crash. It never holds chat text.
Each process has one journal, and `note` does nothing until `begin` has been called.
"""

import faulthandler
import io
import json
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fireside.files.paths import data_folder
from fireside.values.version import VERSION

_FORMAT_VERSION = 1
_file: io.FileIO | None = None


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
    """The exit status, if the launcher lived to see it."""

    @property
    def is_worth_reporting(self) -> bool:
        """False for a crash on closing, and for an idle window that a power cut ended."""
        return self.phase != "close" and bool(self.doing or self.status or self.fault)


def crash_log() -> Path:
    """Return the path at which the journal of the last crash is kept."""
    return data_folder() / "crash.log"


def begin() -> Crash | None:
    """Start this process's journal. Return the crash that the previous one records, if any."""
    global _file
    crash = _read_journal()
    with suppress(OSError):  # The window must open even if the disk is full.
        if crash and crash.is_worth_reporting:
            _path().replace(crash_log())
        _path().unlink(missing_ok=True)
        _path().parent.mkdir(parents=True, exist_ok=True)
        _file = io.FileIO(_path(), "a")
        faulthandler.enable(_file)
    note(version=_FORMAT_VERSION, fireside=VERSION, system=sys.platform)
    note(began=time.time_ns(), phase="start")
    return crash if crash and crash.is_worth_reporting else None


def note(**facts: str | int) -> None:
    """Record facts that have changed. Any thread may: each line is one appending write."""
    if file := _file:
        with suppress(OSError, ValueError):
            file.write(_line(facts))


def end() -> None:
    """Delete the journal, which marks a clean exit."""
    global _file
    file, _file = _file, None
    if file:
        faulthandler.disable()
        file.close()
        with suppress(OSError):
            _path().unlink()


def note_death(status: int, launched: int) -> Crash | None:
    """Add the exit status to the journal of a child that crashed, and return its facts.

    `launched` is when the child was started, in nanoseconds. Return `None` if it crashed before it
    had begun a journal.
    """
    crash = _read_journal()
    if crash is None or crash.began < launched:  # A journal this old is an earlier run's.
        return None
    with suppress(OSError):
        with _path().open("ab") as file:
            file.write(b"\n" + _line({"status": status}))
        shutil.copyfile(_path(), crash_log())
    return crash


def _read_journal() -> Crash | None:
    try:
        lines = _path().read_bytes().splitlines()
    except OSError:
        return None
    facts: dict[str, Any] = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # Skips faulthandler's stack trace.
            facts |= json.loads(line)
    blank = vars(Crash())
    known = {key: facts[key] for key in blank if type(facts.get(key)) is type(blank[key])}
    return Crash(**blank | known)


def _line(facts: dict[str, str | int]) -> bytes:
    return json.dumps(facts).encode() + b"\n"


def _path() -> Path:
    return data_folder() / "running.log"
