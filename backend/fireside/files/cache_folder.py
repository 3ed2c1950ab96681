"""The prompt cache's folder of saved KV cache states: its size, its cap and its clearing."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fireside.files.disk import TEMPORARY_SUFFIX
from fireside.files.paths import cache_folder, data_folder
from fireside.files.record import Record
from fireside.files.space import STATE_SUFFIX, delete, make_room
from fireside.values.errors import StorageError

DEFAULT_CAP = 5_000_000_000
_FORMAT_VERSION = 1
_MOST_LEFT_FREE, _SHARE_LEFT_FREE = 1_000_000_000, 0.05
_ABANDONED_AFTER_SECONDS = 3600


class CacheFolder:
    """The files of the prompt cache. Several processes may use the folder at once."""

    def __init__(self) -> None:
        self.path = cache_folder()
        self._record = Record(data_folder() / "cache.json", _FORMAT_VERSION)

    def cap(self) -> int:
        """Return the most bytes that the folder may hold."""
        try:
            cap = self._record.read().get("cap")
        except StorageError:
            return DEFAULT_CAP
        return cap if type(cap) is int and cap >= 0 else DEFAULT_CAP

    def set_cap(self, cap: int) -> None:
        self._record.update(lambda data: data.update(cap=cap))
        self.trim()

    def size(self) -> int:
        return sum(status.st_size for status in self._files().values())

    def make_room_for(self, size: int, superseded: Collection[Path]) -> bool:
        """Return whether a new state can be saved and still leave room on the disk for others.

        To that end, delete the states that it supersedes, and then the least recently used.
        """
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        reserve = min(_MOST_LEFT_FREE, int(shutil.disk_usage(self.path).total * _SHARE_LEFT_FREE))
        return make_room(self.path, size + reserve, first=superseded)

    def trim(self) -> None:
        """Delete the least recently used states over the cap, and stale temporary files."""
        bytes_left, abandoned = self.cap(), time.time() - _ABANDONED_AFTER_SECONDS
        newest_first = sorted(self._files().items(), key=lambda file: -file[1].st_mtime_ns)
        for path, status in newest_first:
            if path.suffix != STATE_SUFFIX:
                if status.st_mtime < abandoned:
                    delete(path)
            elif status.st_size <= bytes_left:
                bytes_left -= status.st_size
            else:
                delete(path)

    def clear(self, pattern: str = "*") -> None:
        for path in self._files(pattern):
            delete(path)

    def forget_chat(self, chat: str) -> None:
        """Delete the states that were saved for the chat with this id."""
        self.clear(f"*-{chat}-*")

    def forget_picture(self, chat: str, digest: str) -> None:
        """Delete a chat's encoded tiles of the picture with this digest."""
        self.clear(f"tile-{chat}-{digest}-*")

    def forget_state(self, name: str) -> None:
        """Delete the state file of this name."""
        delete(self.path / Path(name).with_suffix(STATE_SUFFIX).name)

    def _files(self, pattern: str = "*") -> dict[Path, os.stat_result]:
        files = {}
        with suppress(OSError):
            for path in self.path.glob(pattern):
                if path.suffix in (STATE_SUFFIX, TEMPORARY_SUFFIX):
                    with suppress(OSError):  # Another process has just deleted it.
                        files[path] = path.stat()
        return files
