"""Gives a reply's tokens to the model, and with them any guesses at the next ones.

Every token is still sampled from its own logits, in order. A guess only decides whether the
logits after it are ready already, so drafts cannot change what is written.
"""

import time
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.draft_model import DraftModel
from fireside.decode.speculative.ngram import NgramDrafter
from fireside.kv_cache.slot import Slot
from fireside.values.cancel import Cancel


@dataclass(frozen=True)
class Speculation:
    """What a model keeps for its drafts, from one reply to the next."""

    budget: DraftBudget
    draft_model: DraftModel | None = None


class TokenFeeder:
    def __init__(self, context: Slot, drafting: Speculation | None, cancel: Cancel) -> None:
        self.unread: list[int] = []
        """Tokens of the reply that the model has yet to be given."""
        self._context, self.memory = context, context.memory
        self._drafting = drafting
        self._cancel = cancel
        self._matches: NgramDrafter | None = None
        self._guesses: deque[int] = deque()
        self._guesser: DraftModel | None = None

    def __len__(self) -> int:
        return len(self._context.tokens) - len(self._guesses) + len(self.unread)

    def add(self, token: int) -> None:
        if self._drafting:
            self._matches = self._matches or NgramDrafter(self._context.tokens)
            self._matches.add(token)
        is_guessed = bool(self._guesses) and self._guesses[0] == token
        if self._guesses and self._guesser:
            self._guesser.score(is_guessed)
        if is_guessed:
            self._guesses.popleft()
        else:
            self.drop_guesses()
            self.unread.append(token)

    def read(self, most_to_come: int) -> None:
        """Evaluate the unread tokens, unless cancelled."""
        room = min(self.memory.size - len(self), self.memory.batch_size - len(self.unread))
        guesses = self._guess(min(room, most_to_come - 1))
        batch, began = self.unread + guesses, time.perf_counter()
        if self._context.extend(batch, self._cancel, len(guesses) + 1):
            self.unread, self._guesses = [], deque(guesses)
            if self._drafting and (guesses or len(batch) == 1):
                self.logits()  # A GPU is still at work until these are asked for.
                self._drafting.budget.measure(len(batch), time.perf_counter() - began)

    def logits(self) -> NDArray[np.float32]:
        return self.memory.logits(before_last=len(self._guesses))

    def drop_guesses(self) -> None:
        if self._guesses:
            self._context.retract(len(self._guesses))
            self._guesses.clear()

    def _guess(self, longest: int) -> list[int]:
        if not (self._drafting and self._matches):
            return []
        budget, small = self._drafting.budget, self._drafting.draft_model
        plan, self._guesser = self._matches.plan(budget, longest), None
        if small and (better := small.plan(budget, longest)) > plan:
            self._guesser = small
            timeline = self._context.timeline_with(self.unread)
            size = self.memory.weights.vocabulary.size
            return small.guesses(timeline, better.length, size, self._cancel)
        return self._matches.guesses(plan.length) if plan.length else []
