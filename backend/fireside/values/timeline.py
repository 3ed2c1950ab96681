"""A whole conversation in tokens, and which of them the model still sees."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Tokens = Sequence[int] | NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Timeline:
    """`history` includes the tokens dropped from a full context. `kept` marks the others."""

    history: NDArray[np.int32]
    kept: Mask

    @classmethod
    def of(cls, tokens: Tokens, dropped: Iterable[range] = ()) -> Self:
        kept = np.ones(len(tokens), np.bool_)
        for span in dropped:
            kept[span.start : span.stop] = False
        return cls(np.asarray(tokens, np.int32), kept)

    @functools.cached_property
    def visible(self) -> NDArray[np.int32]:
        return self.history[self._places]

    @functools.cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.kept)

    def without_pictures(self) -> "Timeline":
        """Return the text alone, for penalties and drafts. A picture's ids are negative."""
        is_text = self.history >= 0
        return self if is_text.all() else Timeline(self.history[is_text], self.kept[is_text])

    def begins_with(self, other: "Timeline") -> bool:
        end = len(other.history)
        return np.array_equal(self.history[:end], other.history) and np.array_equal(
            self.kept[:end], other.kept
        )

    def held_as(self, tokens: Sequence[int]) -> "Timeline":
        """Return the timeline of a slot that holds a part of this one, or has gone on from it."""
        if len(tokens) <= len(self._places):
            end = self._places[len(tokens) - 1] + 1 if tokens else 0
            return Timeline(self.history[:end], self.kept[:end])
        more = Timeline.of(tokens[len(self._places) :])
        return Timeline(np.append(self.history, more.history), np.append(self.kept, more.kept))


def common_prefix(first: Tokens, second: Tokens) -> int:
    """Return how many leading tokens the two share."""
    length = min(len(first), len(second))
    return leading(np.equal(first[:length], second[:length]))


def leading(mask: Mask) -> int:
    """Return how many values are true before the first false one."""
    return len(mask) if mask.all() else int(mask.argmin())


def runs(mask: Mask) -> list[range]:
    """Return the stretches of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [range(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
