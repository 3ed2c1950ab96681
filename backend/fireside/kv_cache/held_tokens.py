"""The tokens in one sequence of the KV cache, and the ways to go back in them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.kv_cache.checkpoints import Checkpoints
from fireside.kv_cache.decode_request import EncodeRequest
from fireside.kv_cache.prefill import Prefill
from fireside.kv_cache.snapshot import Snapshot
from fireside.kv_cache.target import SyncTarget
from fireside.native.batch import SequenceTokens
from fireside.native.context import LlamaContext
from fireside.values.cancel import Cancel
from fireside.values.tile_ids import tile_start
from fireside.values.timeline import Mask, Timeline, leading, runs


class HeldTokens:
    """A sequence, the tokens in it, and the checkpoints that it can go back to.

    `tokens` is at all times exactly what the sequence holds.
    """

    def __init__(self, context: LlamaContext) -> None:
        self.context = context
        self.sequence = context.open_sequence()
        self.tokens: list[int] = []
        self.target = SyncTarget(Timeline.of([]))
        """What it was last told to hold."""
        self._shifted_from: int | None = None
        self._checkpoints = Checkpoints()

    def prefix(self) -> CachedPrefix:
        exact = len(self.tokens) if self._shifted_from is None else self._shifted_from
        return CachedPrefix(
            self.target.timeline.held_as(self.tokens), exact, tuple(self._checkpoints)
        )

    def holds(self, target: SyncTarget) -> bool:
        return target.chat == self.target.chat and self.prefix().timeline.begins_with(
            target.timeline
        )

    def reusable(self, target: SyncTarget) -> int:
        """Return how many of its tokens a sync with the target would keep."""
        if self._is_ready_for(target):
            return len(self.tokens)
        count = int(self._survivors(target).sum())
        can_keep = count == len(self.tokens) or self.sequence.can_cut(count)
        return count if can_keep else self.prefix().checkpoint_before(count)

    def extend(self, tokens: list[int], cancel: Cancel, outputs: int = 1) -> bool:
        """Decode tokens at once, in a batch of their own. Return false if that was cancelled."""
        return decode_together([(self, SequenceTokens(self.sequence, tokens, outputs))], cancel)

    def record(self, tokens: Sequence[int] = ()) -> None:
        """Note the `tokens` that the sequence was to get, as far as it really holds them."""
        self.tokens += tokens
        if (length := len(self.sequence)) < len(self.tokens):
            self._forget_from(length)

    def retract(self, count: int) -> None:
        """Forget just the last `count` tokens."""
        kept = self.tokens[:-count]
        self._rewind(len(kept))
        if len(self.tokens) < len(kept):  # A sliding window may have had to go back further.
            self._refill(kept)

    def _is_ready_for(self, target: SyncTarget) -> bool:
        """Whether even the logits are there, as after reading ahead."""
        held, wanted = self.prefix().timeline, target.timeline
        is_same = len(held.history) == len(wanted.history) and held.begins_with(wanted)
        return (
            is_same
            and bool(self.sequence.logits)
            and (target.may_shift or self._shifted_from is None)
        )

    def _survivors(self, target: SyncTarget) -> Mask:
        prefix, may_shift = self.prefix(), target.may_shift and self.context.can_shift
        survivors = prefix.survivors(target.timeline, may_shift=may_shift)
        if survivors.all() or not self.sequence.is_shared:
            return survivors
        # Shared cells may have been shifted before, but must not be again.
        return prefix.survivors(target.timeline, may_shift=False)

    def _share(self, source: "HeldTokens", target: SyncTarget) -> None:
        """Come to hold what another can reuse of a target, in the same cells. It must be empty."""
        if not self.sequence.share(source.sequence):
            return
        self.tokens, self.target = source.tokens.copy(), source.target
        self._shifted_from = source._shifted_from
        self._checkpoints = Checkpoints(source._checkpoints)
        self._rewind(tile_start(self.tokens, self.reusable(target)))
        self.target = replace(target, timeline=self.prefix().timeline)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.prefix(), self.sequence.state(), dict(self._checkpoints))

    def _load_snapshot(self, snapshot: Snapshot, target: SyncTarget) -> bool:
        self._rewind(0)
        prefix, tokens = snapshot.prefix, snapshot.prefix.timeline.visible.tolist()
        self.sequence.note_tokens(0, tokens)
        if not self.sequence.restore(snapshot.state, len(tokens)):
            return False
        self.tokens, self.target = tokens, replace(target, timeline=prefix.timeline)
        self._shifted_from = prefix.exact if prefix.exact < len(tokens) else None
        self._checkpoints = Checkpoints(snapshot.checkpoints)
        return True

    def _shift(self, survivors: Mask) -> int:
        """Remove the tokens that do not survive by a context shift. Return how many are left."""
        first_gap = leading(survivors)
        self._shifted_from = min(first_gap, self.prefix().exact)
        self.tokens = np.array(self.tokens)[survivors].tolist()
        self.sequence.shift_out(runs(~survivors))
        # llama.cpp rotates the keys within the next batch, so that one cannot be left to the
        # scheduler, which may abort it.
        count = len(self.tokens)
        self.extend([int(self.target.timeline.visible[count])], Cancel())
        return count

    def _refill(self, tokens: list[int]) -> None:
        """Come to hold these tokens again at once, without the scheduler."""
        prefill = Prefill(tokens, self.target, Cancel())
        while (start := len(self.tokens)) < len(tokens):
            for step in prefill.request(start, start + self.context.batch_size):
                if isinstance(step, EncodeRequest):
                    step.advance()
                else:
                    added = SequenceTokens(self.sequence, step.tokens, step.outputs, step.rows)
                    decode_together([(self, added)], Cancel())

    def _rewind(self, keep: int) -> None:
        """Go back to `keep` tokens, or as near before that as this kind of KV cache allows."""
        if keep == len(self.tokens):
            return
        keep = tile_start(self.tokens, keep)
        if not (keep and self.sequence.cut(keep)):
            keep = self.prefix().checkpoint_before(keep)
            if not (keep and self.sequence.return_to(self._checkpoints[keep], keep)):
                keep = 0
                self.sequence.clear()
        self._forget_from(keep)

    def _forget_from(self, length: int) -> None:
        del self.tokens[length:]
        self._checkpoints.cut_to(length)
        if self._shifted_from is not None and length <= self._shifted_from:
            self._shifted_from = None

    def _take_checkpoint(self, still_wanted: Collection[int] = ()) -> None:
        length = len(self.tokens)
        if self.context.needs_checkpoints and tile_start(self.tokens, length) == length:
            self._checkpoints.take(self.sequence, self.context.open_sequences, still_wanted)


def decode_together(batch: Sequence[tuple[HeldTokens, SequenceTokens]], abort: Cancel) -> bool:
    """Add tokens to several slots of one context. Return false if the batch was aborted."""
    try:
        return batch[0][0].context.decode([tokens for _, tokens in batch], abort)
    finally:
        for held, added in batch:
            held.record(added.tokens)
