"""The central rule: text is the truth, and the model's memory is a cache of it."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fireside.files import journal
from fireside.kv_cache.cached_prefix import CachedPrefix
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.snapshot import Snapshot
from fireside.kv_cache.target import SyncTarget, Tentative, Undo
from fireside.native import cpu
from fireside.native.context import LlamaContext, State
from fireside.values.cancel import Cancel
from fireside.values.events import Progress, Stage
from fireside.values.timeline import Mask, Timeline, common_prefix, leading, runs

_MAX_CHECKPOINTS, _MAX_AHEAD = 6, 4
_WORTH_SAVING = 256
_WORTH_RESTORING = 16
_REGENERATION_MARGIN = 16
_GUESTS = "_guests"  # Their states go under this name, which no chat can have.


class Slot:
    """`tokens` is at all times exactly what the memory holds."""

    def __init__(self, memory: LlamaContext, cache: PromptCache | None) -> None:
        self.memory = memory
        self.cache = cache
        self.tokens: list[int] = []
        self._target = SyncTarget(Timeline.of([]))
        self._shifted_from: int | None = None
        self._checkpoints: dict[int, State] = {}
        self._is_saved = True
        self._tentative = Tentative()

    def sync(self, target: SyncTarget, cancel: Cancel) -> Generator[Progress, None, int]:
        """Make the memory hold the aim, unless cancelled. Return how many tokens were reused."""
        if self._leaves_chat(target) or self._would_spoil(target):
            self.save()
        if target.is_guest and not self._target.is_guest:
            self._clear()
        if target.cuts != self._target.cuts:
            self._undo_drop()
        if self._is_ready_for(target):
            self._adopt(target)
            return len(self.tokens)
        yield from self._restore_if_better(target, cancel)
        if cancel.is_set() or not self._prepare_to_drop(target):
            return 0
        survivors = self._survivors(self.prefix(), target)
        self._rewind(len(survivors))
        self._adopt(target)
        reused = len(self.tokens) if survivors.all() else self._shift(survivors)
        yield from self._read(reused, cancel)
        return reused

    def extend(self, batch: Sequence[int], cancel: Cancel, scored: int = 1) -> bool:
        """Evaluate one batch more. Return false if it was cancelled."""
        self._is_saved &= self._target.is_tentative
        try:
            self.tokens += batch
            if self.memory.evaluate(batch, cancel, scored):
                return True
        except BaseException:
            self._forget_from(len(self.memory))
            raise
        self._forget_from(len(self.memory))
        return False

    def retract(self, count: int) -> None:
        """Forget just the last `count` tokens."""
        kept = self.tokens[:-count]
        self._rewind(len(kept))
        while len(self.tokens) < len(kept):  # A sliding window may have had to go back further.
            self.extend(kept[len(self.tokens) :][: self.memory.batch_size], Cancel())

    def holds(self, target: SyncTarget) -> bool:
        return target.chat == self._target.chat and self.prefix().timeline.begins_with(
            target.timeline
        )

    def timeline_with(self, more: Sequence[int]) -> Timeline:
        return self._target.timeline.held_as([*self.tokens, *more])

    def prefix(self) -> CachedPrefix:
        exact = len(self.tokens) if self._shifted_from is None else self._shifted_from
        return CachedPrefix(
            self._target.timeline.held_as(self.tokens), exact, tuple(self._checkpoints)
        )

    def save(self) -> None:
        """Hand a copy of the memory to the cache, if it is worth keeping."""
        if not self.cache or self._is_saved:
            return
        if not self._tentative.undo and self._asked_for < _WORTH_SAVING:
            return
        self._take_back()
        size = self.memory.state_size() + sum(each.size for each in self._checkpoints.values())
        has_room = self.cache.has_room_for(size) and size < cpu.available_memory()
        if len(self.tokens) >= _WORTH_SAVING and has_room:
            self.cache.store(
                self._snapshot(), _GUESTS if self._target.is_guest else self._target.chat
            )
        self._is_saved = True

    def discard(self, chat: str) -> None:
        """Forget a chat if it is the one held, and see that no write of it is under way."""
        if self._target.chat == chat:
            self._clear()
        if self.cache:
            self.cache.wait()

    @property
    def _asked_for(self) -> int:
        return self._tentative.asked_for(len(self.tokens))

    def _clear(self) -> None:
        self._tentative.undo = None
        self._rewind(0)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.prefix(), self.memory.state(), dict(self._checkpoints))

    def _is_ready_for(self, target: SyncTarget) -> bool:
        """Whether even the logits are there, as after reading ahead."""
        held, wanted = self.prefix().timeline, target.timeline
        is_same = len(held.history) == len(wanted.history) and held.begins_with(wanted)
        return (
            is_same and self.memory.has_logits and (target.may_shift or self._shifted_from is None)
        )

    def _adopt(self, target: SyncTarget) -> None:
        if not target.is_tentative:
            self._is_saved &= self._asked_for == len(self.tokens)
            self._tentative = Tentative()
        else:
            self._tentative.start = self._asked_for
        self._target = target
        if (
            target.is_tentative and self.memory.needs_checkpoints
        ):  # The draft will change from here.
            self._take_checkpoint()

    def _prepare_to_drop(self, target: SyncTarget) -> bool:
        """Return false if a draft would drop history that could not be brought back."""
        held = self.prefix().timeline
        shared = common_prefix(held.history, target.timeline.history)
        if not (held.kept[:shared] & ~target.timeline.kept[:shared]).any():
            return True
        undo = None
        if target.is_tentative:
            if cpu.available_memory() < 2 * self.memory.state_size():
                return False
            undo = Undo(self._snapshot(), self._target, self._tentative.start)
        # What was read ahead has seen the text that now goes; read on Enter, it would not have.
        self._take_back()
        self._tentative.undo = undo
        return True

    def _would_spoil(self, target: SyncTarget) -> bool:
        """Whether reading ahead would cost most of an unsaved state."""
        if not target.is_tentative or self._is_saved:
            return False
        shared = common_prefix(self.prefix().timeline.history, target.timeline.history)
        return shared < self._asked_for // 2

    def _undo_drop(self) -> None:
        undo, self._tentative.undo = self._tentative.undo, None
        if undo and self._take_on(undo.snapshot, undo.target):
            self._tentative.start = undo.start

    def _take_back(self) -> None:
        """Undo all reading ahead."""
        self._undo_drop()
        self._rewind(self._asked_for)

    def _take_on(self, snapshot: Snapshot, target: SyncTarget) -> bool:
        self._rewind(0)
        prefix, tokens = snapshot.prefix, snapshot.prefix.timeline.visible.tolist()
        if not self.memory.restore(snapshot.state, len(tokens)):
            return False
        self.tokens, self._target = tokens, replace(target, timeline=prefix.timeline)
        self._shifted_from = prefix.exact if prefix.exact < len(tokens) else None
        self._checkpoints, self._tentative.start = dict(snapshot.checkpoints), None
        return True

    def _leaves_chat(self, target: SyncTarget) -> bool:
        if target.is_guest != self._target.is_guest or target.chat != self._target.chat:
            return True
        if target.chat:
            return False
        before = self._target.timeline.history
        return common_prefix(before, target.timeline.history) < len(before) - _REGENERATION_MARGIN

    def _survivors(self, prefix: CachedPrefix, target: SyncTarget) -> Mask:
        return prefix.survivors(
            target.timeline, may_shift=target.may_shift and self.memory.can_shift
        )

    def _reusable(self, prefix: CachedPrefix, target: SyncTarget, *, is_live: bool = False) -> int:
        count, length = int(self._survivors(prefix, target).sum()), int(prefix.timeline.kept.sum())
        can_cut = self.memory.can_cut(count) if is_live else not self.memory.needs_checkpoints
        return count if count == length or can_cut else prefix.checkpoint_before(count)

    def _restore_if_better(
        self, target: SyncTarget, cancel: Cancel
    ) -> Generator[Progress, None, None]:
        to_beat = self._reusable(self.prefix(), target, is_live=True) + _WORTH_RESTORING
        if not self.cache or to_beat >= target.timeline.kept.sum():
            return
        gains = {
            path: self._reusable(prefix, target)
            for path, prefix in self.cache.prefixes(_GUESTS if target.is_guest else "").items()
            if prefix.timeline.kept.sum() <= self.memory.size
        }
        for path in sorted(gains, key=gains.__getitem__, reverse=True):
            if gains[path] < to_beat or (
                yield from self._restore(path, gains[path], target, cancel)
            ):
                return

    def _restore(
        self, path: Path, count: int, target: SyncTarget, cancel: Cancel
    ) -> Generator[Progress, None, bool]:
        """Return false if the file turns out to be a miss."""
        assert self.cache
        reading = self.cache.read(path)
        try:
            while not cancel.is_set():
                done = int(next(reading) * count)
                if not target.is_tentative:  # Each typed word would begin the file anew.
                    yield Progress("restore", done, count)
            return True
        except StopIteration as finished:
            snapshot: Snapshot | None = finished.value
        finally:
            reading.close()
        if snapshot is None:
            return False
        journal.note(state=path.name, restoring=True)
        is_restored = self._take_on(
            snapshot,
            SyncTarget(snapshot.prefix.timeline, chat=target.chat, is_guest=target.is_guest),
        )
        journal.note(restoring=False)
        if not is_restored:
            self.cache.reject(path, "refused by the engine")
            return False
        self._is_saved, self._tentative.undo = True, None
        yield Progress("restore", count, count)
        return True

    def _shift(self, survivors: Mask) -> int:
        """Close the gaps among the survivors, and return how many those are."""
        first_gap = leading(survivors)
        self._shifted_from = min(first_gap, self.prefix().exact)
        self.tokens = np.array(self.tokens)[survivors].tolist()
        self.memory.shift_out(runs(~survivors))
        # The engine moves the keys within the next evaluation, which must not be aborted.
        count = len(self.tokens)
        self.extend([int(self._target.timeline.visible[count])], Cancel())
        return count

    def _read(self, reused: int, cancel: Cancel) -> Generator[Progress, None, None]:
        timeline = self._target.timeline
        tokens = timeline.visible.tolist()
        marks = {int(timeline.kept[:at].sum()) for at in self._target.resume_points}
        last_gap = max(
            (int(timeline.kept[: gap.start].sum()) for gap in runs(~timeline.kept)), default=-1
        )
        stage: Stage = "recalculate" if reused <= last_gap else "read"
        done, total = len(self.tokens) - reused, len(tokens) - reused
        yield Progress(stage, done, total)
        try:
            while (start := len(self.tokens)) < len(tokens) and not cancel.is_set():
                if start in marks:
                    self._take_checkpoint()
                end = min([start + self.memory.batch_size, *(at for at in marks if at > start)])
                if self.extend(tokens[start:end], cancel):
                    done = len(self.tokens) - reused
                    yield Progress(stage, done, total)
        except Exception:
            yield Progress(stage, done, done)
            raise
        if done < total:
            yield Progress(stage, done, done)  # Even a cancelled wait reports its end.

    def _rewind(self, keep: int) -> None:
        """Go back to `keep` tokens, or as near before that as this kind of memory allows."""
        if keep == len(self.tokens):
            return
        if not (keep and self.memory.cut(keep)):
            keep = self.prefix().checkpoint_before(keep)
            if not (keep and self.memory.return_to(self._checkpoints[keep], keep)):
                keep = 0
                self.memory.clear()
        self._forget_from(keep)

    def _forget_from(self, length: int) -> None:
        del self.tokens[length:]
        self._tentative.cut_to(length)
        self._checkpoints = {at: it for at, it in self._checkpoints.items() if at <= length}
        if self._shifted_from is not None and length <= self._shifted_from:
            self._shifted_from = None

    def _take_checkpoint(self) -> None:
        if self.tokens and len(self.tokens) not in self._checkpoints:
            self._checkpoints[len(self.tokens)] = self.memory.checkpoint()
        places = sorted(self._checkpoints)[1:]  # The first ends the system prompt.
        surplus = [at for at in places if at <= self._asked_for][: 1 - _MAX_CHECKPOINTS]
        for at in surplus + [at for at in places if at > self._asked_for][:-_MAX_AHEAD]:
            del self._checkpoints[at]
