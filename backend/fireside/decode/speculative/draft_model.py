"""Drafts from a small model that shares the vocabulary."""

import time
from collections import deque
from collections.abc import Iterator

from fireside.decode.speculative.budget import DraftBudget, DraftPlan
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.timeline import Timeline

_FIRST_CHANCE, _RATE, _RECOVERY = 0.75, 0.05, 0.002


class DraftModel:
    def __init__(self, context: Slot, cost: float) -> None:
        """`cost` is a first guess at its time for a token, against the large model's."""
        self.context = context
        self._cost = cost
        self._chance = _FIRST_CHANCE
        self._seconds_per_guess = 0.0

    def plan(self, budget: DraftBudget, longest: int) -> DraftPlan:
        # Unused, it is never scored. So its doubt fades, until it gets another try.
        self._chance += _RECOVERY * max(0, _FIRST_CHANCE - self._chance)
        if self._seconds_per_guess and budget.lone_seconds:
            self._cost += _RATE * (self._seconds_per_guess / budget.lone_seconds - self._cost)
            self._seconds_per_guess = 0
        return budget.plan(lambda _ahead: self._chance, longest, self._cost)

    def catch_up(self, timeline: Timeline, cancel: Cancel) -> Iterator[Progress]:
        return self.context.sync(SyncTarget(timeline, may_shift=True), cancel)

    def guesses(
        self, timeline: Timeline, count: int, vocabulary_size: int, cancel: Cancel
    ) -> list[int]:
        if timeline.history.max() >= self.context.memory.weights.vocabulary.size:
            return []
        deque(self.catch_up(timeline, cancel), maxlen=0)
        guesses: list[int] = []
        while len(guesses) < count and not cancel.is_set():
            began = time.perf_counter()
            if guesses:
                if not self.context.extend(guesses[-1:], cancel):
                    break
                self._seconds_per_guess = time.perf_counter() - began
            guesses.append(int(self.context.memory.logits()[:vocabulary_size].argmax()))
        return guesses

    def score(self, was_right: bool) -> None:
        self._chance += _RATE * (was_right - self._chance)
