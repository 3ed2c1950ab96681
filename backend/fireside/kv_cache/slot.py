"""A slot: one sequence of the KV cache, kept in step with a conversation's tokens.

Text is the truth, and a slot is a cache of it.
"""

from collections.abc import Collection, Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fireside.files import journal
from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.kv_cache.checkpoints import Checkpoints
from fireside.kv_cache.decode_request import DecodeRequest, EncodeRequest
from fireside.kv_cache.prefill import Prefill
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.snapshot import Snapshot
from fireside.kv_cache.target import CLIENTS, ReadAheadChanges, StateBeforeDrop, SyncTarget
from fireside.native import cpu
from fireside.native.batch import SequenceTokens
from fireside.native.context import LlamaContext
from fireside.values.cancel import Cancel
from fireside.values.events import Progress, Stage
from fireside.values.tile_ids import tile_start
from fireside.values.timeline import Mask, Timeline, common_prefix, leading, runs

SyncStep = Progress | DecodeRequest | EncodeRequest
_MORE_THAN_TYPING = 64
_WORTH_SAVING = 256
_WORTH_RESTORING = 16
_REGENERATION_MARGIN = 16


class Slot:
    """A sequence, the tokens in it, and the checkpoints that it can go back to.

    `tokens` is at all times exactly what the sequence holds.
    """

    def __init__(self, context: LlamaContext, cache: PromptCache | None) -> None:
        self.context = context
        self.sequence = context.open_sequence()
        self.cache = cache
        self.tokens: list[int] = []
        self.target = SyncTarget(Timeline.of([]))
        """What it was last told to hold."""
        self._shifted_from: int | None = None
        self._checkpoints = Checkpoints()
        self._is_saved = True
        self._saved_length = 0
        """How many of its first tokens the prompt cache has been given."""
        self._ahead = ReadAheadChanges()
        self.is_dropped = False
        """Whether a new context has had no room for its shared cells, since it was last synced."""
        self.sequence.on_dropped = self._on_dropped

    @property
    def cells(self) -> int:
        """Its share of the KV cache, with room to bring back what reading ahead has dropped."""
        before = self._ahead.before_drop
        return max(len(self.tokens), before.length if before else 0)

    def sync(self, target: SyncTarget, cancel: Cancel) -> Generator[SyncStep, None, int]:
        """Come to hold the target, unless cancelled. Return how many tokens were reused.

        It keeps what matches, restores from the prompt cache if that has more, and asks for the
        rest to be prefilled.
        """
        self.is_dropped = False
        if self._leaves_chat(target) or self._would_lose_unsaved_state(target):
            self.save()
        # What it holds of its own group was read for this very prompt.
        may_keep = target.may_reuse or (target.group and target.group == self.target.group)
        if not may_keep or (target.is_client and not self.target.is_client):
            self.clear()
        if target.cuts != self.target.cuts:
            self._undo_drop()
        if self._is_ready_for(target):
            self._adopt(target)
            return len(self.tokens)
        if target.may_reuse:
            yield from self._restore_if_better(target, cancel)
        if cancel.is_set() or not self._prepare_to_drop(target):
            return 0
        survivors = self._survivors(self.prefix(), target)
        self._rewind(len(survivors))
        self._adopt(target)
        reused = len(self.tokens) if survivors.all() else self._shift(survivors)
        yield from self._prefill(reused, cancel)
        # Typing takes no checkpoint. But deleting a word must not cost a pasted document.
        if target.is_read_ahead and len(self.tokens) - reused >= _MORE_THAN_TYPING:
            self._take_checkpoint()
        return reused

    def reusable(self, target: SyncTarget) -> int:
        """Return how many of its tokens a sync with the target would keep."""
        return self._reusable(self.prefix(), target, is_live=True)

    def share(self, source: "Slot") -> None:
        """Become a copy of another slot, at no cost in cells."""
        if self._leaves_chat(source.target):
            self.save()
        self.clear()
        self.sequence.share(source.sequence)
        self.tokens, self.target = source.tokens.copy(), source.target
        self._shifted_from, self._ahead = source._shifted_from, ReadAheadChanges()
        self._checkpoints = Checkpoints(source._checkpoints)
        self._is_saved, self._saved_length = True, len(self.tokens)  # That is left to the source.
        self.is_dropped = False
        self.record()

    def extend(self, tokens: list[int], cancel: Cancel, outputs: int = 1) -> bool:
        """Decode tokens at once, in a batch of their own. Return false if that was cancelled."""
        return decode_together([(self, SequenceTokens(self.sequence, tokens, outputs))], cancel)

    def record(self, tokens: Sequence[int] = ()) -> None:
        """Note the `tokens` that the sequence was to get, as far as it really holds them."""
        self._is_saved &= self.target.is_read_ahead or not tokens
        self.tokens += tokens
        if (length := len(self.sequence)) < len(self.tokens):
            self._forget_from(length)

    def retract(self, count: int) -> None:
        """Forget just the last `count` tokens."""
        kept = self.tokens[:-count]
        self._rewind(len(kept))
        if len(self.tokens) < len(kept):  # A sliding window may have had to go back further.
            self._refill(kept)

    def holds(self, target: SyncTarget) -> bool:
        return target.chat == self.target.chat and self.prefix().timeline.begins_with(
            target.timeline
        )

    def prefix(self) -> CachedPrefix:
        exact = len(self.tokens) if self._shifted_from is None else self._shifted_from
        return CachedPrefix(
            self.target.timeline.held_as(self.tokens), exact, tuple(self._checkpoints)
        )

    def save(self) -> None:
        """Hand a copy of the state to the prompt cache, if it is worth keeping."""
        if not self.cache or self._is_saved:
            return
        if not self._ahead.before_drop and self._asked_for < _WORTH_SAVING:
            return
        self._undo_read_ahead()
        self._store()
        self._is_saved, self._saved_length = True, len(self.tokens)

    def save_long_prompt(self) -> None:
        """Save what took long to read, so that a kill does not lose it.

        The longer a chat is, the more its copy costs, and the more must be new.
        """
        length = self.target.length
        if length - self._saved_length >= max(_WORTH_SAVING, length // 4):
            self.save()

    def clear(self) -> None:
        self._ahead.before_drop = None
        self._rewind(0)

    @property
    def _asked_for(self) -> int:
        return self._ahead.asked_for(len(self.tokens))

    def _on_dropped(self) -> None:
        self._forget_from(0)
        self.is_dropped = True

    def _store(self) -> None:
        if not self.cache or len(self.tokens) < _WORTH_SAVING:
            return
        size = self.sequence.state_size() + self._checkpoints.size
        if self.cache.has_room_for(size) and size < cpu.available_memory():
            with suppress(MemoryError):  # Then the chat is only read again.
                self.cache.store(
                    self._snapshot(), CLIENTS if self.target.is_client else self.target.chat
                )

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.prefix(), self.sequence.state(), dict(self._checkpoints))

    def _is_ready_for(self, target: SyncTarget) -> bool:
        """Whether even the logits are there, as after reading ahead."""
        held, wanted = self.prefix().timeline, target.timeline
        is_same = len(held.history) == len(wanted.history) and held.begins_with(wanted)
        return (
            is_same
            and bool(self.sequence.logits)
            and (target.may_shift or self._shifted_from is None)
        )

    def _adopt(self, target: SyncTarget) -> None:
        if not target.is_read_ahead:
            self._is_saved &= self._asked_for == len(self.tokens)
            self._ahead = ReadAheadChanges()
        elif self._ahead.start is None:
            self._ahead.start = len(self.tokens)
            if self.context.weights.has_recurrent_state:  # Else the draft could not be taken back.
                self._take_checkpoint()
        self.target = target

    def _prepare_to_drop(self, target: SyncTarget) -> bool:
        """Return false if a draft would drop history that could not be brought back."""
        held = self.prefix().timeline
        shared = common_prefix(held.history, target.timeline.history)
        if not (held.kept[:shared] & ~target.timeline.kept[:shared]).any():
            return True
        before = None
        if target.is_read_ahead:
            if cpu.available_memory() < 2 * self.sequence.state_size():
                return False
            before = StateBeforeDrop(
                self._snapshot(), self.target, self._ahead.start, len(self.tokens)
            )
        # The draft was read with the dropped turns in view. It is read again without them, so
        # that reading ahead does not change the reply.
        self._undo_read_ahead()
        self._ahead.before_drop = before
        return True

    def _would_lose_unsaved_state(self, target: SyncTarget) -> bool:
        """Whether reading ahead would overwrite most of a state that has not been saved."""
        if not target.is_read_ahead or self._is_saved:
            return False
        shared = common_prefix(self.prefix().timeline.history, target.timeline.history)
        return shared < self._asked_for // 2

    def _undo_drop(self) -> None:
        before, self._ahead.before_drop = self._ahead.before_drop, None
        if before and self._load_snapshot(before.snapshot, before.target):
            self._ahead.start = before.start

    def _undo_read_ahead(self) -> None:
        self._undo_drop()
        self._rewind(self._asked_for)

    def _load_snapshot(self, snapshot: Snapshot, target: SyncTarget) -> bool:
        self._rewind(0)
        prefix, tokens = snapshot.prefix, snapshot.prefix.timeline.visible.tolist()
        self.sequence.note_tokens(0, tokens)
        if not self.sequence.restore(snapshot.state, len(tokens)):
            return False
        self.tokens, self.target = tokens, replace(target, timeline=prefix.timeline)
        self._shifted_from = prefix.exact if prefix.exact < len(tokens) else None
        self._checkpoints, self._ahead.start = Checkpoints(snapshot.checkpoints), None
        return True

    def _leaves_chat(self, target: SyncTarget) -> bool:
        if target.is_client != self.target.is_client or target.chat != self.target.chat:
            return True
        if target.chat:
            return False
        before = self.target.timeline.history
        return common_prefix(before, target.timeline.history) < len(before) - _REGENERATION_MARGIN

    def _survivors(self, prefix: CachedPrefix, target: SyncTarget) -> Mask:
        can_shift = self.context.can_shift and not self.sequence.is_shared
        return prefix.survivors(target.timeline, may_shift=target.may_shift and can_shift)

    def _reusable(self, prefix: CachedPrefix, target: SyncTarget, *, is_live: bool = False) -> int:
        count, length = int(self._survivors(prefix, target).sum()), prefix.length
        can_cut = self.sequence.can_cut(count) if is_live else not self.context.needs_checkpoints
        return count if count == length or can_cut else prefix.checkpoint_before(count)

    def _restore_if_better(
        self, target: SyncTarget, cancel: Cancel
    ) -> Generator[SyncStep, None, None]:
        to_beat = self.reusable(target) + _WORTH_RESTORING
        if not self.cache or to_beat >= target.length:
            return
        gains = {
            path: self._reusable(prefix, target)
            for path, prefix in self.cache.prefixes(CLIENTS if target.is_client else "").items()
            if self._has_room_for(prefix, self.context.size)
        }
        for path in sorted(gains, key=gains.__getitem__, reverse=True):
            if gains[path] < to_beat or (
                yield from self._restore(path, gains[path], target, cancel)
            ):
                return

    def _restore(
        self, path: Path, count: int, target: SyncTarget, cancel: Cancel
    ) -> Generator[SyncStep, None, bool]:
        """Return false if the file turns out to be a miss."""
        assert self.cache
        reading = self.cache.read(path)
        try:
            while not cancel.is_set():
                done = int(next(reading) * count)
                # Reading ahead does not pause, or each typed word would start the file again.
                if not target.is_read_ahead:
                    yield Progress("restore", done, count)
                    yield DecodeRequest.pause(target.length)
            return True
        except StopIteration as finished:
            snapshot: Snapshot | None = finished.value
        finally:
            reading.close()
        if snapshot is None:
            return False
        if not self._has_room_for(snapshot.prefix, self.context.cells):
            yield DecodeRequest.pause(snapshot.prefix.length)  # The scheduler grows the context.
        if not self._has_room_for(snapshot.prefix, self.context.cells):
            return False
        journal.note(state=path.name, restoring=True)
        is_restored = self._load_snapshot(
            snapshot,
            SyncTarget(snapshot.prefix.timeline, chat=target.chat, is_client=target.is_client),
        )
        journal.note(restoring=False)
        if not is_restored:
            self.cache.reject(path, "refused by the engine")
            return False
        self._is_saved, self._saved_length = True, len(self.tokens)
        self._ahead.before_drop = None
        yield Progress("restore", count, count)
        return True

    def _has_room_for(self, prefix: CachedPrefix, cells: int) -> bool:
        return prefix.length <= cells - self.context.used_cells + len(self.tokens)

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

    def _prefill(self, reused: int, cancel: Cancel) -> Generator[SyncStep, None, None]:
        timeline = self.target.timeline
        tokens = timeline.visible.tolist()
        lengths = (int(timeline.kept[:at].sum()) for at in self.target.resume_points)
        marks = {tile_start(tokens, each) for each in lengths}
        point = self.target.save_point
        is_worth_saving = (
            self.cache and point >= _WORTH_SAVING and point - reused > _WORTH_RESTORING
        )
        ends = {*marks, point} if is_worth_saving else marks
        last_gap = max(
            (int(timeline.kept[: gap.start].sum()) for gap in runs(~timeline.kept)), default=-1
        )
        stage: Stage = "recalculate" if reused <= last_gap else "read"
        prefill = Prefill(tokens, self.target, cancel)
        yield from prefill.encode(len(self.tokens))
        done, total = len(self.tokens) - reused, len(tokens) - reused
        yield Progress(stage, done, total)
        try:
            while (start := len(self.tokens)) < len(tokens) and not cancel.is_set():
                if start in marks:
                    self._take_checkpoint(marks)
                end = min([start + self.context.batch_size, *(at for at in ends if at > start)])
                yield from prefill.request(start, end)
                if len(self.tokens) > start:
                    if is_worth_saving and len(self.tokens) == point:
                        self._store()
                        self._saved_length = point
                    done = len(self.tokens) - reused
                    yield Progress(stage, done, total)
        except Exception:
            yield Progress(stage, done, done)
            raise
        if done < total:
            yield Progress(stage, done, done)  # Even a cancelled wait reports its end.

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
        self._ahead.cut_to(length)
        self._checkpoints.cut_to(length)
        self._saved_length = min(self._saved_length, length)
        if self._shifted_from is not None and length <= self._shifted_from:
            self._shifted_from = None

    def _take_checkpoint(self, still_wanted: Collection[int] = ()) -> None:
        length = len(self.tokens)
        if self.context.needs_checkpoints and tile_start(self.tokens, length) == length:
            self._checkpoints.take(self.sequence, self.context.open_sequences, still_wanted)


def decode_together(batch: list[tuple[Slot, SequenceTokens]], abort: Cancel) -> bool:
    """Add tokens to several slots of one context. Return false if the batch was aborted."""
    try:
        return batch[0][0].context.decode([tokens for _, tokens in batch], abort)
    finally:
        for slot, added in batch:
            slot.record(added.tokens)
