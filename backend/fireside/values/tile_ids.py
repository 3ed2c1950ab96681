"""The negative ids that stand for a picture among a prompt's tokens.

A projector turns a picture into one or more tiles, and a tile into rows of embeddings. Each row has
an id, so a KV cache is compared, cut and saved by its ids whether it holds pictures or not. An id
is 15 bits of the tile's hash and 16 bits of advance. That is 0 but for a tile's last row, which
says how many positions the tile takes. With M-RoPE, those are fewer than its rows.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fireside.values.timeline import Tokens, runs

_ADVANCE_BITS = 16


def tile_ids(key: str, rows: int, positions: int) -> NDArray[np.int32]:
    """Return the ids of the tile that `key` names."""
    hashes = np.frombuffer(hashlib.shake_128(key.encode()).digest(2 * rows), "<u2") >> 1
    ids: NDArray[np.int32] = hashes.astype(np.int32) << _ADVANCE_BITS
    ids[-1] |= positions
    return ~ids


def advance(id_: int) -> int:
    """Return the positions that a tile takes, if this is its last id, and else 0."""
    return ~int(id_) % (1 << _ADVANCE_BITS)


def tile_start(tokens: Tokens, length: int) -> int:
    """Return `length` or, if that would part a tile, where the tile begins."""
    while length and tokens[length - 1] < 0 and not advance(tokens[length - 1]):
        length -= 1
    return length


def tiles_in(tokens: Tokens) -> list[range]:
    """Return where each tile lies. The first and the last may be parts of one."""
    ids, tiles = np.asarray(tokens, np.int32), list[range]()
    for run in runs(ids < 0):
        is_last = ~ids[run.start : run.stop - 1] % (1 << _ADVANCE_BITS) > 0
        edges = (run.start + 1 + np.flatnonzero(is_last)).tolist()
        tiles += map(range, [run.start, *edges], [*edges, run.stop])
    return tiles


def text_tokens(tokens: Iterable[int]) -> list[int]:
    """Return the tokens without the pictures."""
    return [each for each in tokens if each >= 0]
