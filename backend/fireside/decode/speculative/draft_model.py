"""Speculative decoding with a draft model: a small one that shares the vocabulary."""

import time
from collections import deque
from collections.abc import Generator

from fireside.decode.speculative.budget import DraftBudget, DraftPlan
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError
from fireside.values.timeline import Timeline

_FIRST_CHANCE, _RATE, _RECOVERY = 0.75, 0.05, 0.002


class DraftModel:
    """Guesses greedily, and keeps score of how often it is right and what it costs."""

    def __init__(self, slot: Slot, cost: float) -> None:
        """`cost` is a first guess at its time for a token, against the large model's."""
        self.slot = slot
        self._cost = cost
        self._chance = _FIRST_CHANCE
        self._seconds_per_guess = 0.0

    def plan(self, budget: DraftBudget, longest: int) -> DraftPlan:
        # It is scored only when used. So a low score recovers by itself, until it is tried again.
        self._chance += _RECOVERY * max(0, _FIRST_CHANCE - self._chance)
        if self._seconds_per_guess and budget.lone_seconds:
            self._cost += _RATE * (self._seconds_per_guess / budget.lone_seconds - self._cost)
            self._seconds_per_guess = 0
        return budget.plan(lambda _ahead: self._chance, longest, self._cost)

    def catch_up(self, timeline: Timeline, cancel: Cancel) -> Generator[DecodeRequest, None, None]:
        """Sync the slot, yielding after each batch. It has a context to itself: no scheduler."""
        timeline = timeline.without_pictures()
        if not self._make_room(len(timeline.visible)):
            return
        for step in self.slot.sync(SyncTarget(timeline, may_shift=True), cancel):
            if isinstance(step, DecodeRequest):
                self.slot.extend(step.tokens, cancel, step.outputs)
                yield step

    def guesses(
        self, timeline: Timeline, count: int, vocabulary_size: int, cancel: Cancel
    ) -> list[int]:
        timeline = timeline.without_pictures()
        if timeline.history.max() >= self.slot.context.weights.vocabulary.size:
            return []
        if not self._make_room(len(timeline.visible) + count):
            return []
        deque(self.catch_up(timeline, cancel), maxlen=0)
        guesses: list[int] = []
        while len(guesses) < count and not cancel.is_set():
            began = time.perf_counter()
            if guesses:
                if not self.slot.extend(guesses[-1:], cancel):
                    break
                self._seconds_per_guess = time.perf_counter() - began
            guesses.append(int(self.slot.sequence.logits[-1][:vocabulary_size].argmax()))
        return guesses

    def score(self, was_right: bool) -> None:
        self._chance += _RATE * (was_right - self._chance)

    def _make_room(self, cells: int) -> bool:
        """Grow the context for so many tokens. If that fails, the model drafts no longer chats."""
        context = self.slot.context
        if context.cells < cells <= context.size:
            try:
                context.resize(min(context.size, 1 << (cells - 1).bit_length()), context.capacity)
            except (ModelError, MemoryError):
                context.size = context.cells
                self.slot.record()
        return cells <= context.cells
