"""Encoded tiles, in RAM and among the prompt cache's files. Whatever goes wrong is a miss."""

import logging
import os
import struct
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import xxhash

from fireside.files.cache_folder import CacheFolder
from fireside.files.disk import replacing
from fireside.files.space import STATE_SUFFIX, delete
from fireside.native.batch import Embeddings

_HEADER = struct.Struct("<8sII16s")  # The magic, the version, the rows, and a checksum of the rest.
_MAGIC, _FORMAT_VERSION = b"FIRETILE", 1
_MOST_IN_RAM = 256_000_000
_log = logging.getLogger(__name__)


class TileCache:
    """Keeps embeddings by their tile's key. Only `write` may be called off the engine's thread."""

    def __init__(self, *, uses_disk: bool) -> None:
        self._folder = CacheFolder() if uses_disk else None
        self._in_ram = OrderedDict[str, Embeddings]()
        self._writer = ThreadPoolExecutor(1, "fireside-tiles")
        self._last_write: Future[None] | None = None

    def __contains__(self, key: str) -> bool:
        return key in self._in_ram or bool(self._paths(key))

    def in_ram(self, key: str) -> Embeddings | None:
        return self._in_ram.get(key)

    def get(self, key: str) -> Embeddings | None:
        embeddings = self.in_ram(key)
        if embeddings is None:
            embeddings = next((it for it in map(_read, self._paths(key)) if it is not None), None)
        if embeddings is not None:
            self.keep(key, embeddings)
        return embeddings

    def keep(self, key: str, embeddings: Embeddings) -> None:
        """Hold a tile in RAM, at the cost of those that were used longest ago."""
        tiles = self._in_ram
        tiles[key] = embeddings
        tiles.move_to_end(key)
        while len(tiles) > 1 and sum(each.nbytes for each in tiles.values()) > _MOST_IN_RAM:
            tiles.popitem(last=False)

    def write(self, key: str, embeddings: Embeddings, chat: str) -> None:
        """Save a tile under its chat's name, so that it is deleted with the chat."""
        if not (folder := self._folder) or embeddings.nbytes > folder.cap():
            return
        path = folder.path / f"tile-{chat or 'any'}-{key}{STATE_SUFFIX}"
        try:
            if not path.exists() and folder.make_room_for(embeddings.nbytes, ()):
                checksum = xxhash.xxh3_128_digest(embeddings.data)
                with replacing(path) as file:
                    file.write(_HEADER.pack(_MAGIC, _FORMAT_VERSION, len(embeddings), checksum))
                    file.write(embeddings.data)
                folder.trim()
        except OSError as error:
            _log.info("An encoded picture was not saved: %s", error)

    def write_soon(self, key: str, embeddings: Embeddings, chat: str) -> None:
        """Give a chat its own file of a tile, which may have been encoded for another."""
        if self._folder:
            self._last_write = self._writer.submit(self.write, key, embeddings, chat)

    def wait(self) -> None:
        wait([self._last_write] if self._last_write else [])

    def close(self) -> None:
        self._writer.shutdown()

    def clear_ram(self) -> None:
        self._in_ram.clear()

    def _paths(self, key: str) -> list[Path]:
        try:
            pattern = f"tile-*-{key}{STATE_SUFFIX}"
            return list(self._folder.path.glob(pattern)) if self._folder else []
        except OSError:
            return []


def _read(path: Path) -> Embeddings | None:
    try:
        data = path.read_bytes()
        magic, version, rows, checksum = _HEADER.unpack_from(data)
        body = memoryview(data)[_HEADER.size :]
        if (magic, version, checksum) != (_MAGIC, _FORMAT_VERSION, xxhash.xxh3_128_digest(body)):
            raise ValueError("damaged, or of another version")
        os.utime(path)  # Marks it as recently used.
        return np.frombuffer(body, np.float32).reshape(rows, -1)
    except (OSError, ValueError, struct.error) as error:
        _log.info("Cache miss: %s: %s", path.name, error)
        delete(path)
        return None
