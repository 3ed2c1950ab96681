"""What a search returns."""

from dataclasses import dataclass

from fireside.values.sources import Passage


@dataclass(frozen=True)
class Hit:
    """A passage that was found. Its `score`, up to 1, only compares it within one search."""

    passage: Passage
    score: float
    is_relevant: bool
    """Whether it holds enough of the query's words, or is near the query in meaning."""
