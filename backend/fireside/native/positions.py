"""The positions of a sequence's tokens, in a model with M-RoPE.

There the rows of a picture's tile share their positions, so the text after it stands at a lower
position than its index. llama.cpp knows only positions, and a slot only indexes.
"""

import bisect
from typing import NamedTuple

from fireside.values.tile_ids import advance, tiles_in
from fireside.values.timeline import Tokens


class _Tile(NamedTuple):
    start: int
    stop: int
    position: int
    advance: int
    """How many positions it takes, or 0 while only a part of it is held."""


class Positions:
    """Maps indexes to positions and back. Without a tile, the two are the same."""

    def __init__(self) -> None:
        self.tiles: list[_Tile] = []
        """Those past the sequence's end are left until more is added."""

    def add(self, at: int, tokens: Tokens) -> None:
        """Note that the sequence has these tokens from the index `at` on."""
        while self.tiles and self.tiles[-1].start >= at:
            self.tiles.pop()
        for span in tiles_in(tokens) if min(tokens, default=0) < 0 else ():
            start, position = at + span.start, self.of(at + span.start)
            if self.is_inside_tile(start):
                start = self.tiles.pop().start
            self.tiles.append(_Tile(start, at + span.stop, position, advance(tokens[span[-1]])))

    def of(self, index: int) -> int:
        """Return a token's position. For a row of a tile, return the tile's first."""
        if not (tile := self._tile_before(index)):
            return index
        return tile.position + (tile.advance + index - tile.stop if index >= tile.stop else 0)

    def is_inside_tile(self, index: int) -> bool:
        tile = self._tile_before(index)
        return tile is not None and (index < tile.stop or not tile.advance)

    def tile_start(self, index: int) -> int:
        """Return where the last tile that begins before `index` does."""
        return tile.start if (tile := self._tile_before(index)) else 0

    def length(self, last_position: int) -> int:
        """Return how many tokens a sequence holds, given the highest position in it."""
        if not (count := bisect.bisect(self.tiles, last_position, key=lambda it: it.position)):
            return last_position + 1
        _, stop, position, taken = self.tiles[count - 1]
        return stop + max(0, last_position + 1 - position - taken) if taken else stop

    def _tile_before(self, index: int) -> _Tile | None:
        count = bisect.bisect_left(self.tiles, index, key=lambda it: it.start)
        return self.tiles[count - 1] if count else None
