"""Shortening a result to what the model's context can take. A remote model has no tokenizer."""

import itertools
import re

from fireside.tools.outcome import Outcome

MOST_TOKENS = 32_000
MOST_IMAGES = 8
_FEWEST_TOKENS = 100
_IMAGE_TOKENS = 1000  # About what most models spend on a screenshot.
# About one token each, and rather less: English has longer ones.
_PIECE = re.compile(r" ?[A-Za-z]{1,4}|\s{1,8}|.")


def shortened(outcome: Outcome, room: int) -> Outcome:
    """Keep the start of a result, up to half of `room` tokens, and say what is left out.

    The other half is for the reply, and for further results. The first picture is always kept.
    """
    allowed = min(room // 2, MOST_TOKENS)
    images = outcome.images[: max(1, allowed // _IMAGE_TOKENS)]
    for_text = max(_FEWEST_TOKENS, allowed - len(images) * _IMAGE_TOKENS, allowed // 4)
    text = _start_of(outcome.text, for_text)
    if len(images) < len(outcome.images):
        text += (
            f"\n\n[Shortened to fit the context: "
            f"only the first {len(images)} of {len(outcome.images)} pictures can be shown.]"
        )
    return Outcome(text, outcome.status, images)


def _start_of(text: str, allowed: int) -> str:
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
