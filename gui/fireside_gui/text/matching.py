"""Finding a phrase in display parts, whatever its case and accents."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fireside.chats import words
from fireside_gui.text.parts import CONTROLS, Part, Spans

FORMULA = "\ufffc"
"""Stands for a formula, which is a picture and holds no match."""
_folded_character = functools.lru_cache(maxsize=16_384)(words.folded)


class Found(NamedTuple):
    """A match, in characters of one of a part's `contents`. It may go on in the next piece."""

    block: int
    start: int
    end: int


def folded(text: str) -> str:
    """Fold each character alone, so that a place in the result leads back to one in `text`."""
    text = text.replace("\u2028", " ")
    return text.lower() if text.isascii() else "".join(map(_folded_character, text))


def searchable(parts: Sequence[Part]) -> str:
    """Return the folded text of parts, with a line for each paragraph, cell or line of code."""
    return "".join(
        ("" if part.continues else "\n") + folded(_text(spans))
        for part in parts
        if part.kind not in CONTROLS
        for spans in part.contents
    )


def matches(part: Part, following: Part | None, phrase: str) -> Iterator[Found]:
    """Yield the matches of a folded phrase that begin in `part`."""
    rest = _text(following.spans) if following and following.continues else ""
    for block, spans in enumerate(() if part.kind in CONTROLS else part.contents):
        own = _text(spans)
        haystack, limit = folded(own + rest), len(folded(own))
        start = haystack.find(phrase)
        if not 0 <= start < limit:
            continue
        ends = list(itertools.accumulate(len(_folded_character(each)) for each in own + rest))
        while 0 <= start < limit:
            end = start + len(phrase)
            last = max(bisect.bisect(ends, end), bisect.bisect_left(ends, end) + 1)
            yield Found(block, bisect.bisect(ends, start), last)
            start = haystack.find(phrase, end)


def _text(spans: Spans) -> str:
    return "".join(FORMULA if span.latex else span.text for span in spans if span.link != "fold")
