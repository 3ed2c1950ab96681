"""Whether a passage bears on a query at all. A score cannot say, since one is always the best."""

import math

import numpy as np
from numpy.typing import NDArray

from fireside.documents.meaning import Meaning
from fireside.documents.terms import is_gram
from fireside.documents.vectors import Floats

Flags = NDArray[np.bool_]

_ENOUGH_SHARE, _ENOUGH_WORDS, _ENOUGH_GRAMS = 1 / 3, 3, 7
_ALIKE = 2 / 3
# Nearness is 0 at the cosine of unrelated texts, and 1 for the same text.
_FAR, _NEAR = 0.15, 0.35
_CHANCE_PER_TENFOLD = 0.07  # The more passages there are, the nearer one comes by chance.


def relevant(
    held: dict[str, Flags], by_words: Floats, cosines: Floats, meaning: Meaning | None
) -> Flags:
    """Return which passages hold enough keywords, score like one that does, or are near in meaning.

    `held` says which passages hold each keyword. A passage without a vector has NaN as its cosine.
    """
    counts = sum(held.values(), np.zeros(len(cosines)))
    weight = sum(_weight(keyword, holders) for keyword, holders in held.items())
    most = _ENOUGH_GRAMS if any(map(is_gram, held)) else _ENOUGH_WORDS
    passes: Flags = counts >= np.clip(_ENOUGH_SHARE * weight, 1, most)
    passes &= (counts > 1) | ~_holds_half_a_word(held)
    nearness = (cosines - meaning.unrelated) / (1 - meaning.unrelated) if meaning else cosines
    if len(held) > 1:  # One word of several, in a text that is far in meaning, is there by chance.
        passes &= (counts > 1) | ~(nearness < _FAR)
    if passes.any():
        passes |= by_words >= _ALIKE * by_words[passes].max()
    passes |= nearness >= min(_FAR + _CHANCE_PER_TENFOLD * math.log10(len(cosines)), _NEAR)
    return passes


def _holds_half_a_word(held: dict[str, Flags]) -> Flags:
    """Return which passages hold a character of a pair that some passage holds whole.

    Such a pair is likely a word, as 押金 is a deposit, while 金 is also in 金曜日, Friday.
    """
    pairs = [term for term, holders in held.items() if is_gram(term) and holders.any()]
    halves = {character for pair in pairs if len(pair) == 2 for character in pair} & held.keys()
    holds_half: Flags = np.any([held[half] for half in halves], axis=0)
    return holds_half


def _weight(keyword: str, holders: Flags) -> float:
    """That a short file lacks a word says little. That a long book does suggests another topic."""
    if holders.any():
        return 1
    return min(math.log10(len(holders)) * 2 / 3, 1 if is_gram(keyword) else 2)
