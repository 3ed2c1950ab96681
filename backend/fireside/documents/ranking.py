"""Ranking the passages of several stores as one: by words, and by vectors where there are any."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from fireside.documents.hits import Hit
from fireside.documents.meaning import Meaning
from fireside.documents.passage_arrays import PassageArrays
from fireside.documents.relevance import Flags, relevant
from fireside.documents.store import Store
from fireside.documents.terms import Query
from fireside.documents.vectors import Floats
from fireside.values.cancel import Cancel, raise_if_set

_K1, _B = 1.2, 0.75  # BM25's usual constants.
_NEIGHBOUR_WEIGHT = 0.25
_FUSION_DEPTH = 100
_MOST_COPIES = 100  # A log can repeat one passage without end.


class Searched(NamedTuple):
    """A store, and its arrays as of the transaction that it is in."""

    store: Store
    arrays: PassageArrays


def best_passages(
    searched: Sequence[Searched], query: Query, meaning: Meaning | None, limit: int, cancel: Cancel
) -> list[tuple[int, Hit]]:
    """Return the best passages, each with the index of its store. A text comes only once."""
    sizes = [len(arrays.ids) for _, arrays in searched]
    if not sum(sizes):
        return []
    by_words, held = _bm25(searched, query, cancel)
    scores, is_found = _scaled(by_words, 0), by_words > 0
    cosines = np.full_like(scores, np.nan)
    if meaning:
        cosines = np.concatenate(
            [arrays.cosines(store, meaning.vector, meaning.model) for store, arrays in searched]
        )
        scores = _fused(scores, cosines)
        is_found |= ~np.isnan(cosines)
    is_relevant = relevant(held, by_words, cosines, meaning)
    owners = np.repeat(np.arange(len(searched)), sizes)
    ids = np.concatenate([arrays.ids for _, arrays in searched])
    hits: dict[str, tuple[int, Hit]] = {}
    for at in islice(_best_first(scores, by_words, is_found), min(limit * _MOST_COPIES, len(ids))):
        if len(hits) >= limit:
            break
        owner = int(owners[at])
        passage = searched[owner].store.passage(int(ids[at]))
        hits.setdefault(
            passage.text, (owner, Hit(passage, float(scores[at]), bool(is_relevant[at])))
        )
    return list(hits.values())


def _best_first(scores: Floats, by_words: Floats, is_found: Flags) -> Iterator[int]:
    """Few passages score above 0. The rest are sorted only if those do not suffice."""
    for is_next in (scores > 0, is_found & (scores == 0)):
        at = np.flatnonzero(is_next)
        yield from at[np.lexsort((-by_words[at], -scores[at]))]


def _bm25(
    searched: Sequence[Searched], query: Query, cancel: Cancel
) -> tuple[Floats, dict[str, Flags]]:
    """Return each passage's score by words, and which passages hold each keyword.

    FTS5's own BM25 cannot span stores, and gives no weight to a word in half of a short file.
    A word in the passage before or after counts a little, since a cut can part a question's words.
    """
    lengths = np.concatenate([arrays.lengths for _, arrays in searched]).astype(np.float32)
    damping = _K1 * (1 - _B + _B * lengths / lengths.mean())
    is_continued = np.concatenate([np.diff(each.files, append=-1) == 0 for _, each in searched])
    links = is_continued[:-1] * np.float32(_NEIGHBOUR_WEIGHT)
    scores, held = np.zeros_like(lengths), {}
    is_matched = np.zeros(len(lengths), bool)
    for term in query.terms:
        raise_if_set(cancel)
        own = np.concatenate([arrays.frequencies(store, term) for store, arrays in searched])
        is_held = own > 0
        holders = np.count_nonzero(is_held)
        rarity = math.log(1 + (len(own) - holders + 0.5) / (holders + 0.5))
        frequencies = own.copy()
        frequencies[1:] += links * own[:-1]
        frequencies[:-1] += links * own[1:]
        scores += rarity * frequencies / (frequencies + damping)
        is_matched |= is_held
        if term in query.keywords:
            held[term] = is_held
    return scores * is_matched, held


def _fused(words: Floats, cosines: Floats) -> Floats:
    """Return the mean of the two scores, once all passages have vectors.

    Until then, a passage without one keeps its score by words, and so loses nothing. And the
    vectors count only by their share, since the nearest of a few need not be near.
    """
    is_embedded = ~np.isnan(cosines)
    if not is_embedded.any():
        return words
    nearness = words.copy()
    nearness[is_embedded] = _scaled(cosines[is_embedded], cosines[is_embedded].min())
    weight = float(is_embedded.mean()) / 2
    return (1 - weight) * words + weight * nearness


def _scaled(scores: Floats, lowest: float) -> Floats:
    """Scale so that the best is 1 and the hundredth is 0. In a short list, `lowest` is 0."""
    if len(scores) > _FUSION_DEPTH:
        lowest = np.partition(scores, -_FUSION_DEPTH)[-_FUSION_DEPTH]
    scaled: Floats = ((scores - lowest) / (scores.max() - lowest or 1)).clip(min=0)
    return scaled
