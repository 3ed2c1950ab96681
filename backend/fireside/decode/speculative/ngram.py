"""Speculative decoding by n-gram lookup: what followed the longest earlier match of the end."""

from collections.abc import Sequence

import numpy as np

from fireside.decode.speculative.budget import DraftBudget, DraftPlan

# For each class of match length: where it begins, and how often such a match goes on, at a guess.
_CLASSES = ((1, 0.15), (2, 0.3), (3, 0.45), (4, 0.6), (6, 0.72), (10, 0.85), (20, 0.93))
_CLASS_OF = [sum(start <= length for start, _ in _CLASSES[1:]) for length in range(21)]
_FIRST_WEIGHT, _LAST_WEIGHT = 6, 40
_SURE = 4


class NgramDrafter:
    """Guesses that the text goes on as it did after its longest earlier match.

    It scores its guess at every token, used or not, so it learns at no cost when not to guess.
    """

    def __init__(self, history: Sequence[int]) -> None:
        self._tokens = np.zeros(2 * len(history) + 256, np.int32)
        self._tokens[: len(history)] = history
        self._count = len(history)
        self._lengths = np.zeros(len(self._tokens) + 1, np.int32)
        """For each place, how many tokens before it match the end."""
        self._places = np.zeros(0, np.intp)
        self._source = self._length = self._copied_up_to = 0
        self._chances = [chance for _, chance in _CLASSES]
        self._weights = [_FIRST_WEIGHT] * len(_CLASSES)

    def add(self, token: int) -> None:
        if self._length:
            self._score(bool(self._tokens[self._source] == token))
        if self._count == len(self._tokens):
            self._tokens = np.pad(self._tokens, (0, self._count))
            self._lengths = np.pad(self._lengths, (0, self._count))
        found = (self._tokens[: self._count] == token).nonzero()[0]
        lengths = self._lengths[found] + 1
        self._lengths[self._places] = 0
        self._places = found + 1
        self._lengths[self._places] = lengths
        self._tokens[self._count] = token
        self._count += 1
        self._length = int(lengths.max()) if len(found) else 0
        if self._length:
            # Among equals, a rewrite most likely goes on just after what it last copied.
            best = self._places[lengths == self._length]
            self._source = int(best[min(best.searchsorted(self._copied_up_to), len(best) - 1)])
        if self._length >= _SURE:
            self._copied_up_to = self._source

    def plan(self, budget: DraftBudget, longest: int) -> DraftPlan:
        def chance(ahead: int) -> float:
            return self._chances[_class_of(self._length + ahead)]

        return budget.plan(chance, longest if self._length else 0)

    def guesses(self, count: int) -> list[int]:
        """A match that runs into the end is a repetition, and goes round again."""
        following = self._tokens[self._source : min(self._count, self._source + count)].tolist()
        return [following[at % len(following)] for at in range(count)]

    def _score(self, was_right: bool) -> None:
        kind = _class_of(self._length)
        self._weights[kind] = min(self._weights[kind] + 1, _LAST_WEIGHT)
        self._chances[kind] += (was_right - self._chances[kind]) / self._weights[kind]


def _class_of(length: int) -> int:
    return _CLASS_OF[min(length, len(_CLASS_OF) - 1)]
