"""Making room on a full disk. Prompt states can be computed again, so they give way to all else."""

import errno
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fireside.files.paths import cache_folder
from fireside.values.errors import DiskFullError

STATE_SUFFIX = ".state"
Result = TypeVar("Result")


def is_full(error: BaseException) -> bool:
    """Return whether an error says that the disk, or the user's quota of it, is used up."""
    code = error.errno if isinstance(error, OSError) else None
    return isinstance(error, DiskFullError) or code in (errno.ENOSPC, errno.EDQUOT)


def make_room(folder: Path, needed: int, *, first: Collection[Path] = ()) -> bool:
    """Delete states until the folder's disk has `needed` bytes free, and return whether it has.

    The states in `first` go before the least recently used. None goes if all would not be enough.
    """
    lacking = needed - shutil.disk_usage(folder).free
    states = _states_on_disk_of(folder) if lacking > 0 else {}
    if lacking > sum(states.values()):
        return False
    # Sizes are counted, since some file systems report freed space only later.
    for path in sorted(states, key=lambda path: path not in first):
        if lacking > 0 and delete(path):
            lacking -= states[path]
    return lacking <= 0


def evicting_when_full(folder: Path, write: Callable[[], Result]) -> Result:
    """Call `write` until it finds room, deleting the least recently used states in between."""
    count = 1
    while True:
        try:
            return write()
        except (OSError, DiskFullError) as error:
            oldest = list(_states_on_disk_of(folder))[:count] if is_full(error) else []
            if not sum(map(delete, oldest)):
                raise
        count *= 2  # Or a large write would be repeated for each of many small states.


def delete(path: Path) -> bool:
    """Delete a file if that is possible. A cache file that stays does no harm."""
    try:
        path.unlink()
    except OSError:
        return False
    return True


def _states_on_disk_of(folder: Path) -> dict[Path, int]:
    """Return the sizes of the states that share the folder's disk, least recently used first."""
    found: dict[Path, os.stat_result] = {}
    with suppress(OSError):
        disk = next(filter(os.path.isdir, (folder, *folder.parents)), folder).stat().st_dev
        if cache_folder().stat().st_dev == disk:
            for path in cache_folder().glob(f"*{STATE_SUFFIX}"):
                with suppress(OSError):  # Another process has just deleted it.
                    found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda it: found[it].st_mtime)}
