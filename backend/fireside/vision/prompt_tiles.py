"""The tiles of one prompt, as its slot asks for them."""

import functools
from collections.abc import Generator, Sequence

from fireside.kv_cache.decode_request import EncodeRequest
from fireside.kv_cache.target import CLIENTS
from fireside.native.batch import TileRows
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.parts import Image
from fireside.vision.encoder import Encoder
from fireside.vision.image_tokenizer import Tile


class PromptTiles:
    """Finds a tile by its ids, and asks the scheduler for the time to encode it."""

    def __init__(
        self, encoder: Encoder, images: Sequence[Image], chat: str, *, is_client: bool
    ) -> None:
        self._encoder = encoder
        self._chat = CLIENTS if is_client else chat
        # Kept apart, or a quick answer would tell a client which pictures the window has seen.
        self._suffix = CLIENTS * is_client
        tiles = (tile for each in images for tile in encoder.tokenizer.tiles(each))
        self._by_ids = {tuple(tile.ids.tolist()): tile for tile in tiles}

    def encode(
        self, tiles: Sequence[list[int]], cells: int, cancel: Cancel
    ) -> Generator[Progress | EncodeRequest, None, None]:
        """Encode those of the tiles that never have been, unless cancelled."""
        cache, wanted = self._encoder.cache, dict.fromkeys(map(tuple, tiles))
        missing = [it for it in map(self._by_ids.__getitem__, wanted) if self._key(it) not in cache]
        done = 0
        try:
            while done < len(missing) and not cancel.is_set():
                yield Progress("encode", done, len(missing))
                done += (yield from self._rows(missing[done], cells, cancel)) is not None
        except Exception:
            yield Progress("encode", done, done)
            raise
        if missing:
            yield Progress("encode", done, done)

    def rows(
        self, ids: list[int], cells: int, cancel: Cancel
    ) -> Generator[EncodeRequest, None, TileRows | None]:
        """Return a whole tile's rows, or nothing if cancelled."""
        return self._rows(self._by_ids[tuple(ids)], cells, cancel)

    def _rows(
        self, tile: Tile, cells: int, cancel: Cancel
    ) -> Generator[EncodeRequest, None, TileRows | None]:
        encoder, key = self._encoder, self._key(tile)
        if (embeddings := encoder.cache.get(key)) is not None:
            encoder.cache.write_soon(key, embeddings, self._chat)
        while embeddings is None:
            if cancel.is_set():
                return None
            yield EncodeRequest(functools.partial(encoder.advance, tile, key, self._chat), cells)
            embeddings = encoder.cache.in_ram(key)
        return TileRows(embeddings, tile.shape.grid, encoder.tokenizer.projector.is_causal)

    def _key(self, tile: Tile) -> str:
        return tile.key + self._suffix
