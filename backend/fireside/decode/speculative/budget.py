"""How many speculated tokens are worth what they add to a batch."""

import statistics
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from fireside.native.parameters import LONGEST_DRAFT_BATCH

# A CPU multiplies in tiles, so a batch of 4 costs less than one of 3, and 8 less than 7.
BATCH_SIZES = (2, 4, 8, 12, 16, LONGEST_DRAFT_BATCH)
_CPU_COST, _GPU_COST = 0.31, 0.04
"""What each token of a batch adds, in the time of a lone token, until that has been measured."""
_WORTHWHILE = 1.08
_MEASUREMENTS = 9
_TOLERANCE = 1.4


class DraftPlan(NamedTuple):
    """How many tokens to guess, and the speed that this promises."""

    speed: float
    """Expected, against a token at a time."""
    length: int


class DraftBudget:
    """Knows what batches cost with one model on this computer."""

    def __init__(self, *, is_gpu: bool) -> None:
        self.per_token = _GPU_COST if is_gpu else _CPU_COST
        self._lone_seconds: deque[float] = deque(maxlen=_MEASUREMENTS)
        self._measured: list[float] = []

    @property
    def lone_seconds(self) -> float:
        """The time of a lone token, or 0 until that is known."""
        is_known = len(self._lone_seconds) > _MEASUREMENTS // 3
        return statistics.median(self._lone_seconds) if is_known else 0

    def plan(
        self, chance: Callable[[int], float], longest: int, guess_cost: float = 0
    ) -> DraftPlan:
        """`chance(n)` is that of guess `n` being right, given that those before it are."""
        best, expected, all_right = DraftPlan(_WORTHWHILE, 0), 1.0, 1.0
        for length in range(1, min(longest + 1, BATCH_SIZES[-1])):
            all_right *= chance(length - 1)
            expected += all_right
            if length + 1 in BATCH_SIZES:
                speed = expected / (1 + self.per_token * (length + 1) + guess_cost * length)
                best = max(best, DraftPlan(speed, length))
            if all_right < self.per_token / 2:  # No further guess can pay for itself.
                break
        return best

    def measure(self, size: int, seconds: float) -> None:
        if size == 1:
            self._lone_seconds.append(seconds)
        elif lone := self.lone_seconds:
            self._measured.append((seconds / lone - 1) / size)
        if len(self._measured) == _MEASUREMENTS:
            measured, self._measured = max(0.005, statistics.median(self._measured)), []
            # A batch's shape changes rounding. Following noise would change seeded replies.
            if not 1 / _TOLERANCE < measured / self.per_token < _TOLERANCE:
                self.per_token = measured
