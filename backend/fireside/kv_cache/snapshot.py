"""The file that holds a slot's saved state. docs/long-chats.md describes the format."""

import json
import struct
from collections.abc import Generator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import xxhash

from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.native.sequence import State
from fireside.values.timeline import Timeline

FORMAT_VERSION = 1
_MAGIC = b"FIRESIDE"
_PREAMBLE = struct.Struct("<8sII")
_CHECKSUM_SIZE = 16
_CHUNK = 1 << 24


class UnusableError(Exception):
    """A state file cannot be used. The message says why."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A copy of all that a slot holds."""

    prefix: CachedPrefix
    state: State
    checkpoints: dict[int, State]

    @property
    def size(self) -> int:
        """The bytes of its states, which are nearly all of its file."""
        return sum(state.size for state in (self.state, *self.checkpoints.values()))


def write_snapshot(file: IO[bytes], snapshot: Snapshot, identity: dict[str, Any]) -> None:
    """Write a state file, with its checksum at the end."""
    timeline = snapshot.prefix.timeline
    header = {
        "identity": identity,
        "history": len(timeline.history),
        "exact": snapshot.prefix.exact,
        "state": snapshot.state.size,
        "checkpoints": [[at, state.size] for at, state in snapshot.checkpoints.items()],
    }
    encoded = json.dumps(header).encode()
    checksum = xxhash.xxh3_128()
    parts: tuple[Any, ...] = (
        _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(encoded)) + encoded,
        timeline.history.astype("<i4").tobytes() + timeline.kept.tobytes(),
        snapshot.state.data,
        *(state.data for state in snapshot.checkpoints.values()),
    )
    for part in parts:
        checksum.update(part)
        file.write(part)
    file.write(checksum.digest())


class SnapshotReader:
    """Reads a state file in two stages: its tokens, then the state.

    Making one reads only the small start of the file, whose checksum is not yet known.
    """

    def __init__(self, file: IO[bytes], identity: dict[str, Any]) -> None:
        self._file = file
        self._checksum = xxhash.xxh3_128()
        self._left = file.seek(0, 2) - _CHECKSUM_SIZE
        file.seek(0)
        magic, version, header_size = _PREAMBLE.unpack(self._take(_PREAMBLE.size))
        if magic != _MAGIC:
            raise UnusableError("wrong magic")
        if version != FORMAT_VERSION:
            raise UnusableError(f"format version {version}")
        try:
            self.prefix = self._read_header(json.loads(self._take(header_size)), identity)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UnusableError("damaged header") from error

    def read(self) -> Generator[float, None, Snapshot]:
        """Read the rest, yielding the share that is done."""
        body = np.empty(self._left, np.uint8)
        for start in range(0, len(body), _CHUNK):
            yield start / len(body)
            chunk = body[start : start + _CHUNK].data
            self._file.readinto(chunk)  # type: ignore[attr-defined]
            self._checksum.update(chunk)
        if self._file.read() != self._checksum.digest():
            raise UnusableError("bad checksum")
        state, *others = np.split(body, np.cumsum(self._sizes[:-1], dtype=np.int64))
        # Copies, or each checkpoint would keep the whole file in memory.
        checkpoints = zip(self.prefix.checkpoints, map(np.copy, others), strict=True)
        return Snapshot(self.prefix, state, dict(checkpoints))

    def _read_header(self, header: dict[str, Any], identity: dict[str, Any]) -> CachedPrefix:
        if header["identity"] != identity:
            raise UnusableError("another model, or other settings")
        history = np.frombuffer(self._take(4 * header["history"]), "<i4")
        kept = np.frombuffer(self._take(len(history)), np.uint8) != 0
        self._sizes = [header["state"], *(size for _, size in header["checkpoints"])]
        if sum(self._sizes) != self._left:
            raise UnusableError("wrong size")
        checkpoints = tuple(int(at) for at, _ in header["checkpoints"])
        return CachedPrefix(Timeline(history, kept), int(header["exact"]), checkpoints)

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= self._left:
            raise UnusableError("too short")
        data = self._file.read(size)
        self._left -= size
        self._checksum.update(data)
        return data
