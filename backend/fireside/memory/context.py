"""The central rule: text is the truth, and the model's memory is a cache of it."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fireside.files import journal
from fireside.memory.prompt_cache import PromptCache
from fireside.memory.reuse import Holding
from fireside.memory.snapshot import Snapshot
from fireside.native.memory import Memory, State
from fireside.values.cancel import Cancel
from fireside.values.events import Progress, Stage
from fireside.values.timeline import Mask, Timeline, common_prefix, leading, runs

_MAX_CHECKPOINTS = 6
_WORTH_SAVING = 256
_WORTH_RESTORING = 16
_REGENERATION_MARGIN = 16


@dataclass(frozen=True)
class Aim:
    """What the memory is to hold."""

    timeline: Timeline
    may_shift: bool = False
    resume_points: Collection[int] = ()
    """Lengths of the history that a later aim is likely to share."""
    chat: str = ""


class Context:
    """`tokens` is at all times exactly what the memory holds."""

    def __init__(self, memory: Memory, cache: PromptCache | None) -> None:
        self.memory = memory
        self.cache = cache
        self.tokens: list[int] = []
        self._aim = Aim(Timeline.of([]))
        self._shifted_from: int | None = None
        self._checkpoints: dict[int, State] = {}
        self._is_saved = True

    def sync(self, aim: Aim, cancel: Cancel) -> Generator[Progress, None, int]:
        """Make the memory hold the aim, unless cancelled. Return how many tokens were reused."""
        if self._leaves_chat(aim):
            self.save()
        yield from self._restore_if_better(aim, cancel)
        if cancel.is_set():
            return 0
        survivors = self._survivors(self.holding(), aim)
        self._rewind(len(survivors))
        self._aim = aim
        reused = len(self.tokens) if survivors.all() else self._shift(survivors)
        yield from self._read(reused, cancel)
        return reused

    def extend(self, batch: Sequence[int], cancel: Cancel) -> bool:
        """Evaluate one batch more. Return false if it was cancelled."""
        self._is_saved = False
        try:
            self.tokens += batch
            if self.memory.evaluate(batch, cancel):
                return True
        except BaseException:
            self._forget_from(len(self.memory))
            raise
        self._forget_from(len(self.memory))
        return False

    def holding(self) -> Holding:
        exact = len(self.tokens) if self._shifted_from is None else self._shifted_from
        return Holding(self._aim.timeline.held_as(self.tokens), exact, tuple(self._checkpoints))

    def save(self) -> None:
        """Hand a copy of the memory to the cache, if it is worth keeping."""
        if not self.cache or self._is_saved or len(self.tokens) < _WORTH_SAVING:
            return
        self._is_saved = True
        size = self.memory.state_size() + sum(each.size for each in self._checkpoints.values())
        if self.cache.has_room_for(size):
            snapshot = Snapshot(self.holding(), self.memory.state(), dict(self._checkpoints))
            self.cache.store(snapshot, self._aim.chat)

    def discard(self, chat: str) -> None:
        """Forget a chat if it is the one held, and see that no write of it is under way."""
        if self._aim.chat == chat:
            self._rewind(0)
        if self.cache:
            self.cache.wait()

    def _leaves_chat(self, aim: Aim) -> bool:
        if aim.chat or self._aim.chat:
            return aim.chat != self._aim.chat
        before = self._aim.timeline.history
        return common_prefix(before, aim.timeline.history) < len(before) - _REGENERATION_MARGIN

    def _survivors(self, holding: Holding, aim: Aim) -> Mask:
        return holding.survivors(aim.timeline, may_shift=aim.may_shift and self.memory.can_shift)

    def _reusable(self, holding: Holding, aim: Aim, *, is_live: bool = False) -> int:
        count, length = int(self._survivors(holding, aim).sum()), int(holding.timeline.kept.sum())
        can_cut = self.memory.can_cut(count) if is_live else not self.memory.needs_checkpoints
        return count if count == length or can_cut else holding.checkpoint_before(count)

    def _restore_if_better(self, aim: Aim, cancel: Cancel) -> Generator[Progress, None, None]:
        to_beat = self._reusable(self.holding(), aim, is_live=True) + _WORTH_RESTORING
        if not self.cache or to_beat >= aim.timeline.kept.sum():
            return
        gains = {
            path: self._reusable(holding, aim)
            for path, holding in self.cache.holdings().items()
            if holding.timeline.kept.sum() <= self.memory.size
        }
        for path in sorted(gains, key=gains.__getitem__, reverse=True):
            if gains[path] < to_beat or (yield from self._restore(path, gains[path], cancel)):
                return

    def _restore(self, path: Path, count: int, cancel: Cancel) -> Generator[Progress, None, bool]:
        """Return false if the file turns out to be a miss."""
        assert self.cache
        reading = self.cache.read(path)
        try:
            while not cancel.is_set():
                yield Progress("restore", int(next(reading) * count), count)
            return True
        except StopIteration as finished:
            snapshot: Snapshot | None = finished.value
        finally:
            reading.close()
        if snapshot is None:
            return False
        self._rewind(0)
        holding, tokens = snapshot.holding, snapshot.holding.timeline.visible.tolist()
        journal.note(state=path.name, restoring=True)
        is_restored = self.memory.restore(snapshot.state, len(tokens))
        journal.note(restoring=False)
        if not is_restored:
            self.cache.reject(path, "refused by the engine")
            return False
        self.tokens, self._aim = tokens, Aim(holding.timeline)
        self._shifted_from = holding.exact if holding.exact < len(tokens) else None
        self._checkpoints, self._is_saved = dict(snapshot.checkpoints), True
        yield Progress("restore", count, count)
        return True

    def _shift(self, survivors: Mask) -> int:
        """Close the gaps among the survivors, and return how many those are."""
        first_gap = leading(survivors)
        self._shifted_from = min(first_gap, self.holding().exact)
        self.tokens = np.array(self.tokens)[survivors].tolist()
        self.memory.shift_out(runs(~survivors))
        # The engine moves the keys within the next evaluation, which must not be aborted.
        count = len(self.tokens)
        self.extend([int(self._aim.timeline.visible[count])], Cancel())
        return count

    def _read(self, reused: int, cancel: Cancel) -> Generator[Progress, None, None]:
        timeline = self._aim.timeline
        tokens = timeline.visible.tolist()
        marks = {int(timeline.kept[:at].sum()) for at in self._aim.resume_points}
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
            keep = self.holding().checkpoint_before(keep)
            if not (keep and self.memory.return_to(self._checkpoints[keep], keep)):
                keep = 0
                self.memory.clear()
        self._forget_from(keep)

    def _forget_from(self, length: int) -> None:
        del self.tokens[length:]
        self._checkpoints = {at: it for at, it in self._checkpoints.items() if at <= length}
        if self._shifted_from is not None and length <= self._shifted_from:
            self._shifted_from = None

    def _take_checkpoint(self) -> None:
        if self.tokens and len(self.tokens) not in self._checkpoints:
            self._checkpoints[len(self.tokens)] = self.memory.checkpoint()
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            del self._checkpoints[sorted(self._checkpoints)[1]]  # The first ends the system prompt.
