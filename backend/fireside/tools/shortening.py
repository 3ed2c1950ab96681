"""Shortening a result to what the model's context can take. A remote model has no tokenizer."""

import itertools
import re

MOST_TOKENS = 32_000
_FEWEST_TOKENS = 100
# About one token each, and rather less: English has longer ones.
_PIECE = re.compile(r" ?[A-Za-z]{1,4}|\s{1,8}|.")


def shortened(text: str, room: int) -> str:
    """Keep the start of a text, up to half of `room` tokens, and say what is left out.

    The other half is for the reply, and for further results.
    """
    allowed = max(_FEWEST_TOKENS, min(room // 2, MOST_TOKENS))
    pieces = list(itertools.islice(_PIECE.finditer(text), allowed + 1))
    totals = itertools.accumulate(_tokens(each[0]) for each in pieces)
    end = next(
        (it.start() for it, total in zip(pieces, totals, strict=True) if total > allowed), None
    )
    if end is None:
        return text
    return (
        f"{text[:end]}\n\n[Shortened to fit the context: "
        f"these are the first {end:,} of {len(text):,} characters.]"
    )


def _tokens(piece: str) -> int:
    """A small vocabulary spells other scripts almost byte by byte."""
    return 1 if piece.isascii() else len(piece.encode()) - 1
