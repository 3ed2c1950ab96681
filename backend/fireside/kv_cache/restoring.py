"""Finding the states in the prompt cache that would spare a slot some prefill, and reading one."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.held_tokens import HeldTokens
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.snapshot import Snapshot
from fireside.kv_cache.target import CLIENTS, SyncTarget
from fireside.values.cancel import Cancel
from fireside.values.events import Progress

WORTH_SAVING, WORTH_RESTORING = 256, 16
"""The fewest tokens that must be at stake."""


@dataclass(frozen=True)
class CachedState:
    """A file that holds so many `reusable` tokens of a slot's target."""

    cache: PromptCache
    path: Path
    reusable: int
    slot: HeldTokens
    target: SyncTarget

    def read(self, cancel: Cancel) -> Generator[Progress | DecodeRequest, None, Snapshot | None]:
        """Return the state once the KV cache has room for it, or nothing for a miss or a Stop."""
        if not (snapshot := (yield from self._read_file(cancel))):
            return None
        prefix, context = snapshot.prefix, self.slot.context
        if not _fits(prefix, self.slot, context.cells):
            yield DecodeRequest.pause(prefix.length)  # The scheduler grows the context.
        return snapshot if _fits(prefix, self.slot, context.cells) else None

    def _read_file(
        self, cancel: Cancel
    ) -> Generator[Progress | DecodeRequest, None, Snapshot | None]:
        with closing(self.cache.read(self.path)) as reading:
            while not cancel.is_set():
                try:
                    done = int(next(reading) * self.reusable)
                except StopIteration as finished:
                    snapshot: Snapshot | None = finished.value
                    return snapshot
                # Reading ahead does not pause, or each typed word would start the file again.
                if not self.target.is_read_ahead:
                    yield Progress("restore", done, self.reusable)
                    yield DecodeRequest.pause(self.target.length)
        return None


def better_states(cache: PromptCache, slot: HeldTokens, target: SyncTarget) -> list[CachedState]:
    """Return the states that hold more of the target than the slot does, from the best down."""
    to_beat, context = slot.reusable(target) + WORTH_RESTORING, slot.context
    if to_beat >= target.length:
        return []
    states = []
    for path, prefix in cache.prefixes(CLIENTS if target.is_client else "").items():
        may_shift = target.may_shift and context.can_shift
        count = int(prefix.survivors(target.timeline, may_shift=may_shift).sum())
        if context.needs_checkpoints and count < prefix.length:
            count = prefix.checkpoint_before(count)
        if count >= to_beat and _fits(prefix, slot, context.size):
            states.append(CachedState(cache, path, count, slot, target))
    return sorted(states, key=lambda each: each.reusable, reverse=True)


def _fits(prefix: CachedPrefix, slot: HeldTokens, cells: int) -> bool:
    return prefix.length <= cells - slot.context.cells_used_beside(slot.sequence)
