"""Whether a passage bears on a query at all. A score cannot say, since one is always the best."""

import math

import numpy as np
from numpy.typing import NDArray

from fireside.documents.meaning import Meaning
from fireside.documents.terms import is_gram
from fireside.documents.vectors import Floats

Flags = NDArray[np.bool_]

_ENOUGH_SHARE, _ENOUGH_WORDS, _ENOUGH_GRAMS = 1 / 3, 3, 7
# As parts of the way from the cosine of unrelated texts to 1.
_NEAR, _FAR = 1 / 3, 1 / 6


def relevant(held: dict[str, Flags], cosines: Floats, meaning: Meaning | None) -> Flags:
    """Return which passages hold enough of the keywords, or are near in meaning.

    `held` says which passages hold each keyword. A passage without a vector has NaN as its cosine.
    """
    counts = sum(held.values(), np.zeros(len(cosines)))
    weight = sum(_weight(keyword, holders) for keyword, holders in held.items())
    most = _ENOUGH_GRAMS if any(map(is_gram, held)) else _ENOUGH_WORDS
    by_words: Flags = counts >= np.clip(_ENOUGH_SHARE * weight, 1, most)
    if meaning is None:
        return by_words
    nearness = (cosines - meaning.unrelated) / (1 - meaning.unrelated)
    is_by_chance = (nearness < _FAR) & (counts == 1) & (len(held) > 1)
    either: Flags = (by_words & ~is_by_chance) | (nearness >= _NEAR)
    return either


def _weight(keyword: str, holders: Flags) -> float:
    """That a short file lacks a word says little. That a long book does suggests another topic."""
    if holders.any():
        return 1
    return min(math.log10(len(holders)) * 2 / 3, 1 if is_gram(keyword) else 2)
