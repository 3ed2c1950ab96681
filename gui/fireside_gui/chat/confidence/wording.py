"""Tokens and probabilities as text, with nothing hidden."""

import math

from fireside.chats.probabilities import Token
from fireside.values.logprobs import Alternative
from fireside.values.text import spelled_out

_SIGNS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥"})
_NAMES = {" ": "space", "\n": "line break", "\t": "tab"}
_REMOVED = {"": "", "sampler": "removed by the sampler", "format": "removed by the format"}


def percent(probability: float | None) -> str:
    """Return a probability, which is never rounded to certain or impossible."""
    if probability is None:
        return ""
    if probability < 0.001:
        return "<0.1%"
    if probability >= 0.995:
        return ">99%"
    return f"{probability:.1%}" if probability < 0.0995 else f"{probability:.0%}"


def probability_of(logprob: float | None) -> float | None:
    """Return the probability for its logarithm. What the user has typed has neither."""
    return None if logprob is None else math.exp(logprob)


def visible(spelling: bytes) -> str:
    """Return a token with signs for its white space, and any part of a character as bytes."""
    return spelled_out(spelling.decode(errors="backslashreplace").translate(_SIGNS))


def title_of(option: Alternative, before: str) -> str:
    """Return an alternative as it would read, after the start of its word."""
    if option.is_end:
        return "End of the reply"
    if option.is_control:
        return f"Marker {visible(option.bytes)}".strip()
    return visible(before.encode() + option.bytes)


def spoken(option: Alternative, before: str) -> str:
    """Do the same for a screen reader, which would pass over white space, or name the signs."""
    if option.is_control or option.is_end:
        return title_of(option, before)
    return (before + option.token).strip() or ", ".join(_NAMES.get(it, it) for it in option.token)


def is_written(option: Alternative, token: Token) -> bool:
    """Return whether an alternative is the one in the reply."""
    return option.bytes == token.bytes and not option.is_control


def note_on(option: Alternative, token: Token) -> str:
    """Say whether an alternative is the one in the reply, or could not have been."""
    if is_written(option, token):
        return "your choice" if token.is_chosen else "written"
    return _REMOVED[option.removed_by]
