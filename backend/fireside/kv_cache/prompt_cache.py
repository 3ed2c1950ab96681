"""The prompt cache: one model's states on disk. Whatever goes wrong here is a logged miss."""

import json
import logging
import os
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from fireside.files.cache_folder import CacheFolder
from fireside.files.disk import replacing
from fireside.files.space import STATE_SUFFIX, delete, evicting_when_full
from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.kv_cache.snapshot import Snapshot, SnapshotReader, UnusableError, write_snapshot

_MOST_UNWRITTEN = 3
_log = logging.getLogger(__name__)


class PromptCache:
    """Finds, reads and writes the states that share one identity."""

    def __init__(self, identity: dict[str, Any]) -> None:
        """`identity` is all that a state depends on, besides its tokens."""
        self._identity = identity
        self._prefix = xxhash.xxh3_64_hexdigest(json.dumps(identity, sort_keys=True).encode())
        self._folder = CacheFolder()
        self._index: dict[Path, CachedPrefix | None] = {}
        self._unwritten: dict[Path, Snapshot] = {}
        self._writer = ThreadPoolExecutor(1, "fireside-cache")
        self._last_write: Future[None] | None = None

    def prefixes(self, only_of: str = "") -> dict[Path, CachedPrefix]:
        """Return what each state holds. A file's name fixes that, so each is read once."""
        unwritten = {path: each.prefix for path, each in self._unwritten.copy().items()}
        self._index = {path: self._index.get(path) or self._peek(path) for path in self._paths()}
        found = {path: prefix for path, prefix in self._index.items() if prefix} | unwritten
        return {
            path: it for path, it in found.items() if not only_of or f"-{only_of}-" in path.name
        }

    def read(self, path: Path) -> Generator[float, None, Snapshot | None]:
        """Read and check a state, yielding the share that is done."""
        if snapshot := self._unwritten.get(path):
            return snapshot
        try:
            with path.open("rb") as file:
                snapshot = yield from SnapshotReader(file, self._identity).read()
        except (UnusableError, OSError, MemoryError) as error:
            self.reject(path, error)
            return None
        with suppress(OSError):
            os.utime(path)  # Marks it as recently used.
        return snapshot

    def reject(self, path: Path, reason: object) -> None:
        _log.info("Cache miss: %s: %s", path.name, reason)
        if not isinstance(reason, OSError | MemoryError):
            delete(path)

    def has_room_for(self, size: int) -> bool:
        return size < self._folder.cap()

    def store(self, snapshot: Snapshot, chat: str) -> None:
        """Return at once; another thread writes the file."""
        if self._last_write and len(self._unwritten) >= _MOST_UNWRITTEN:
            self._last_write.result()  # Or a slow disk would fill the RAM with unwritten states.
        prefix = snapshot.prefix
        content = prefix.timeline.history.tobytes() + prefix.timeline.kept.tobytes()
        key = xxhash.xxh3_64_hexdigest(content + repr((prefix.exact, prefix.checkpoints)).encode())
        path = self._folder.path / f"{self._prefix}-{chat or 'any'}-{key}{STATE_SUFFIX}"
        self._unwritten[path] = snapshot
        try:
            self._last_write = self._writer.submit(self._write, path, snapshot)
        except RuntimeError:  # The interpreter is exiting, and starts no more threads.
            self._write(path, snapshot)

    def wait(self) -> None:
        """Wait until every state is on the disk."""
        if self._last_write:
            self._last_write.result()

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, path: Path, snapshot: Snapshot) -> None:
        def write() -> None:
            with replacing(path) as file:
                write_snapshot(file, snapshot, self._identity)

        try:
            superseded = list(self._superseded_by(path, snapshot.prefix))
            if not self._folder.make_room_for(snapshot.size, superseded):
                _log.info("A prompt state was not saved: the disk is too full")
                return
            evicting_when_full(path.parent, write)  # A quota does not show in the free space.
            for older in superseded:
                delete(older)
            self._folder.trim()
        except OSError as error:
            _log.info("A prompt state was not saved: %s", error)
        finally:
            self._unwritten.pop(path, None)

    def _superseded_by(self, newest: Path, prefix: CachedPrefix) -> Iterator[Path]:
        """Yield the chat's earlier states that the newest one carries on from."""
        same_chat = newest.name.rpartition("-")[0]
        for path in self._paths():
            if path != newest and path.name.startswith(f"{same_chat}-"):
                older = self._index.get(path) or self._peek(path)
                if older and prefix.timeline.begins_with(older.timeline):
                    yield path

    def _paths(self) -> list[Path]:
        try:
            return list(self._folder.path.glob(f"{self._prefix}-*{STATE_SUFFIX}"))
        except OSError:
            return []

    def _peek(self, path: Path) -> CachedPrefix | None:
        try:
            with path.open("rb") as file:
                return SnapshotReader(file, self._identity).prefix
        except (UnusableError, OSError) as error:
            self.reject(path, error)
            return None
