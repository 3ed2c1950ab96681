"""A log of what this process is doing, which outlives a crash. It never holds chat text.

A process can crash only once, so there is one journal. Until `begin`, notes go nowhere.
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
    """The last value of each fact in a journal that was never ended."""

    began: int = 0
    """When the process began its journal, in nanoseconds."""
    phase: str = ""
    """One of start, run and close."""
    doing: str = ""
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
    def is_news(self) -> bool:
        """An idle window that ended along with the whole computer has not crashed."""
        return self.phase != "close" and bool(self.doing or self.status or self.fault)


def crash_log() -> Path:
    return data_folder() / "crash.log"


def begin() -> Crash | None:
    """Start a journal. If the last one was never ended, return what it says."""
    global _file
    crash = _left_behind()
    with suppress(OSError):  # A full disk must not keep the window shut.
        if crash and crash.is_news:
            _path().replace(crash_log())
        _path().unlink(missing_ok=True)
        _path().parent.mkdir(parents=True, exist_ok=True)
        _file = io.FileIO(_path(), "a")
        faulthandler.enable(_file)
    note(version=_FORMAT_VERSION, fireside=VERSION, system=sys.platform)
    note(began=time.time_ns(), phase="start")
    return crash if crash and crash.is_news else None


def note(**facts: str | int) -> None:
    """Record facts that have changed. Any thread may: each line is one appending write."""
    if file := _file:
        with suppress(OSError, ValueError):
            file.write(_line(facts))


def end() -> None:
    global _file
    file, _file = _file, None
    if file:
        faulthandler.disable()
        file.close()
        with suppress(OSError):
            _path().unlink()


def note_death(status: int, launched: int) -> Crash | None:
    """Add to the journal of a process that has died, if it left one, and return that."""
    crash = _left_behind()
    if crash is None or crash.began < launched:  # Any journal is an earlier process's.
        return None
    with suppress(OSError):
        with _path().open("ab") as file:
            file.write(b"\n" + _line({"status": status}))
        shutil.copyfile(_path(), crash_log())
    return crash


def _left_behind() -> Crash | None:
    try:
        lines = _path().read_bytes().splitlines()
    except OSError:
        return None
    facts: dict[str, Any] = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # Between the facts stands Python's stack.
            facts |= json.loads(line)
    blank = vars(Crash())
    known = {key: facts[key] for key in blank if type(facts.get(key)) is type(blank[key])}
    return Crash(**blank | known)


def _line(facts: dict[str, str | int]) -> bytes:
    return json.dumps(facts).encode() + b"\n"


def _path() -> Path:
    return data_folder() / "running.log"
