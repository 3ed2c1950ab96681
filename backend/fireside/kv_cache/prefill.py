"""Cutting a prompt into the requests that prefill it."""

import bisect
from collections.abc import Generator

from fireside.kv_cache.decode_request import DecodeRequest, EncodeRequest
from fireside.kv_cache.target import SyncTarget
from fireside.values.cancel import Cancel
from fireside.values.events import Progress, Stage
from fireside.values.tile_ids import tile_start, tiles_in
from fireside.values.timeline import runs


def plan_prefill(target: SyncTarget, reused: int) -> tuple[set[int], Stage]:
    """Return the lengths at which a checkpoint is due, and what the wait is called."""
    visible, kept = target.timeline.visible, target.timeline.kept
    marks = {tile_start(visible, int(kept[:at].sum())) for at in target.resume_points}
    last_gap = max((int(kept[: gap.start].sum()) for gap in runs(~kept)), default=-1)
    return marks, "recalculate" if reused <= last_gap else "read"


class Prefill:
    """Makes the requests for `tokens`. Each holds either text, or rows of one tile."""

    def __init__(self, tokens: list[int], target: SyncTarget, cancel: Cancel) -> None:
        self._tokens, self._pictures, self._cancel = tokens, target.tiles, cancel
        self._tiles = tiles_in(tokens) if target.tiles else []

    def encode(self, start: int) -> Generator[Progress | EncodeRequest, None, None]:
        """Encode the tiles from `start` on, so that the wait for them is one stage."""
        if self._pictures:
            tiles = [self._tokens[it.start : it.stop] for it in self._tiles if it.stop > start]
            yield from self._pictures.encode(tiles, len(self._tokens), self._cancel)

    def request(self, start: int, end: int) -> Generator[EncodeRequest | DecodeRequest, None, None]:
        """Ask for the tokens from `start` to about `end` to be decoded, unless cancelled."""
        tokens, rows = self._tokens, None
        at = bisect.bisect(self._tiles, start, key=lambda tile: tile.stop)
        tile = self._tiles[at] if at < len(self._tiles) else range(end, end)
        if self._pictures and start in tile:
            ids = tokens[tile.start : tile.stop]
            if not (whole := (yield from self._pictures.rows(ids, len(tokens), self._cancel))):
                return
            end = min(end, tile.stop) if whole.is_causal else tile.stop
            rows = whole.cut(start - tile.start, end - tile.start)
        else:
            end = min(end, tile.start)
        outputs = int(end >= len(tokens))
        yield DecodeRequest(tokens[start:end], outputs, len(tokens), is_prefill=True, rows=rows)
