"""Getting the embeddings of tiles: from the cache if they have ever been encoded."""

import functools
import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from fireside.native.batch import Embeddings
from fireside.values.errors import CancelledError, InputError, ModelError
from fireside.values.parts import Image
from fireside.vision.encoding import Encoding
from fireside.vision.image_tokenizer import ImageTokenizer, Tile, encoded_size
from fireside.vision.tile_cache import TileCache

if TYPE_CHECKING:
    from fireside.native.projector import Chunks


class Encoder:
    """Encodes one tile at a time. Use it on the engine's thread only."""

    def __init__(self, tokenizer: ImageTokenizer, *, uses_disk: bool) -> None:
        self.tokenizer, self.cache = tokenizer, TileCache(uses_disk=uses_disk)
        self._encoding: Encoding | None = None
        self._preprocessed: tuple[Image, Chunks] | None = None
        """Kept from one tile of a picture to the next."""

    def advance(self, tile: Tile, key: str, chat: str) -> None:
        """Work for a moment on a tile, until the `cache` has it under `key`."""
        if self._encoding is None:
            self._encoding = Encoding(key, functools.partial(self._encode, tile, key, chat))
        elif self._encoding.key != key:
            self._encoding.abandon()
        encoding = self._encoding
        encoding.advance()
        if encoding.outcome.done():
            self._encoding, error = None, encoding.outcome.exception()
            if error is None:
                self.cache.keep(encoding.key, encoding.outcome.result())
            elif encoding.key == key and not isinstance(error, CancelledError):
                raise error

    def stop(self, digest: str = "") -> None:
        """End the encoding of the picture with this digest, or of any, and wait for the disk."""
        if self._encoding and self._encoding.key.startswith(digest):
            self._encoding.close()
            self._encoding = None
        if not self._encoding:
            self._drop_preprocessed()
        self.cache.wait()

    def forget(self) -> None:
        """End any encoding, and drop all that is held in RAM."""
        self.stop()
        self.cache.clear_ram()

    def close(self) -> None:
        self.forget()
        self.cache.close()
        self.tokenizer.close()

    def _encode(self, tile: Tile, key: str, chat: str, may_go_on: Callable[[], bool]) -> Embeddings:
        image, projector = tile.image, self.tokenizer.projector
        if not self._preprocessed or self._preprocessed[0] != image:
            self._drop_preprocessed()
            try:
                chunks = projector.preprocess(*encoded_size(image), _pixels(image))
            except ModelError as error:
                raise InputError(f"{image.name}: {error}") from error
            self._preprocessed = image, chunks
        embeddings = projector.encode(self._preprocessed[1], tile.number, may_go_on)
        if tile.number == len(self.tokenizer.tiles(image)) - 1:
            self._drop_preprocessed()
        self.cache.write(key, embeddings, chat)
        return embeddings

    def _drop_preprocessed(self) -> None:
        preprocessed, self._preprocessed = self._preprocessed, None
        if preprocessed:
            preprocessed[1].close()


def _pixels(image: Image) -> bytes:
    import PIL.Image  # Here, since it is slow to import and most chats have no picture.

    try:
        with PIL.Image.open(io.BytesIO(image.data), formats=["PNG", "JPEG"]) as file:
            if file.size != (image.width, image.height):
                raise InputError(f"{image.name} is not {image.width} by {image.height} pixels.")
            return file.convert("RGB").resize(encoded_size(image)).tobytes()
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{image.name} is damaged, or neither a PNG nor a JPEG file.") from error
