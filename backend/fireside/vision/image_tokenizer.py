"""What a picture is in a prompt: the ids of its tiles, and the tokens that go around them."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from fireside.kv_cache.fingerprint import fingerprint
from fireside.native import runtime
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, ModelError
from fireside.values.parts import Image
from fireside.values.tile_ids import tile_ids

if TYPE_CHECKING:
    from fireside.native.projector import Projector, TileShape

_MOST_SIZES = 256


class Tile(NamedTuple):
    """A part of a picture that is encoded at once."""

    image: Image
    number: int
    shape: "TileShape"
    key: str
    """A hash of all that its embeddings depend on."""

    @property
    def ids(self) -> NDArray[np.int32]:
        return tile_ids(self.key, self.shape.rows, self.shape.positions)


class ImageTokenizer:
    """Any thread may use it. The first picture loads the projector, so text costs nothing more."""

    projector: "Projector"

    def __init__(self, path: Path, load: "Callable[[Cancel], Projector]") -> None:
        self._path, self._load = path, load
        self._identity = ""
        self._loading = threading.Lock()

    def tokenize(self, image: Image, cancel: Cancel) -> NDArray[np.int32]:
        """This needs only the picture's size and digest, and so takes no time."""
        with self._loading:
            if not self._identity:
                self._start(cancel)
        pieces = [it.ids if isinstance(it, Tile) else it for it in self._pieces(image)]
        return np.concatenate(pieces, dtype=np.int32)

    def tiles(self, image: Image) -> list[Tile]:
        """Some picture must have been tokenized."""
        return [each for each in self._pieces(image) if isinstance(each, Tile)]

    def close(self) -> None:
        if self._identity:
            self.projector.close()

    def _start(self, cancel: Cancel) -> None:
        try:
            identity = f"{fingerprint([self._path])} {runtime.VERSION}"
        except OSError as error:
            raise ModelError(
                f"Cannot read the projector {self._path}: {error.strerror}."
            ) from error
        self.projector = self._load(cancel)
        self._layout = functools.lru_cache(_MOST_SIZES)(self.projector.layout)
        self._identity = identity

    def _pieces(self, image: Image) -> list[list[int] | Tile]:
        pieces: list[list[int] | Tile] = []
        number = 0
        try:
            # mtmd would take a negative size for a vast one, but it refuses 0.
            layout = self._layout(max(0, image.width), max(0, image.height))
        except ModelError as error:
            raise InputError(f"{image.name}: {error}") from error
        for each in layout:
            if isinstance(each, list):
                pieces.append(each)
                continue
            described = f"{self._identity} {image.digest} {number} {each.rows}"
            pieces.append(Tile(image, number, each, xxhash.xxh3_128_hexdigest(described.encode())))
            number += 1
        return pieces
