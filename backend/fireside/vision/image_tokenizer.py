"""What a picture is in a prompt: the ids of its tiles, and the tokens that go around them."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from fireside.kv_cache.fingerprint import fingerprint
from fireside.native import runtime
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError, ModelError
from fireside.values.parts import Image
from fireside.values.tile_ids import tile_ids

if TYPE_CHECKING:
    from fireside.native.projector import Projector, TileShape

_MOST_SIZES = 256
_MOST_ASPECT = 64
_POLL_SECONDS = 0.02


class Tile(NamedTuple):
    """A part of a picture that is encoded at once."""

    image: Image
    number: int
    shape: "TileShape"
    key: str
    """The picture's digest, and a hash of all that the tile's embeddings depend on."""

    @property
    def ids(self) -> NDArray[np.int32]:
        return tile_ids(self.key, self.shape.rows, self.shape.positions)


class ImageTokenizer:
    """Any thread may use it. The first picture loads the projector, so text costs nothing more."""

    projector: "Projector"

    def __init__(self, path: Path, load: "Callable[[Cancel], Projector]") -> None:
        self._path, self._load = path, load
        self._identity = ""
        self._lock, self._closing = threading.Lock(), Cancel()
        self._loader = ThreadPoolExecutor(1, "fireside-projector")
        self._loading: Future[None] | None = None

    def load_soon(self) -> Future[None]:
        """Begin to load the projector, unless that has begun. No turn's Stop undoes it."""
        with self._lock:
            if not self._loading or (self._loading.done() and not self._identity):
                self._loading = self._loader.submit(self._start)
            return self._loading

    def tokenize(self, image: Image, cancel: Cancel) -> NDArray[np.int32]:
        """This needs only the picture's size and digest, and so takes no time."""
        loading = self.load_soon()
        while wait([loading], _POLL_SECONDS).not_done:
            raise_if_set(cancel)
        loading.result()
        pieces = [it.ids if isinstance(it, Tile) else it for it in self._pieces(image)]
        return np.concatenate(pieces, dtype=np.int32)

    def tiles(self, image: Image) -> list[Tile]:
        """Some picture must have been tokenized."""
        return [each for each in self._pieces(image) if isinstance(each, Tile)]

    def close(self) -> None:
        self._closing.set()
        self._loader.shutdown()
        if self._identity:
            self.projector.close()

    def _start(self) -> None:
        try:
            identity = f"{fingerprint([self._path])} {runtime.VERSION}"
        except OSError as error:
            raise ModelError(
                f"Cannot read the projector {self._path}: {error.strerror}."
            ) from error
        self.projector = self._load(self._closing)
        self._layout = functools.lru_cache(_MOST_SIZES)(self.projector.layout)
        self._identity = identity

    def _pieces(self, image: Image) -> list[list[int] | Tile]:
        pieces: list[list[int] | Tile] = []
        number = 0
        try:
            layout = self._layout(*encoded_size(image))
        except ModelError as error:
            raise InputError(f"{image.name}: {error}") from error
        for each in layout:
            if isinstance(each, list):
                pieces.append(each)
                continue
            described = f"{self._identity} {image.digest} {number} {each.rows}"
            key = f"{image.digest}-{xxhash.xxh3_64_hexdigest(described.encode())}"
            pieces.append(Tile(image, number, each, key))
            number += 1
        return pieces


def encoded_size(image: Image) -> tuple[int, int]:
    """Return a picture's size, with a very thin one stretched: mtmd would scale it to no pixels."""
    if min(image.width, image.height) <= 0:
        return 0, 0  # mtmd would take a negative size for a vast one, but it refuses 0.
    least = math.ceil(max(image.width, image.height) / _MOST_ASPECT)
    return max(image.width, least), max(image.height, least)
