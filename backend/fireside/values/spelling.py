"""Suggesting the name that a mistyped one was meant to be."""

import difflib
from collections.abc import Iterable

_LONGEST_COMPARED = 200


def nearest(typed: str, names: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """Return the name that is most like `typed`, or whose start is, if any is like enough."""

    def likeness(name: str) -> tuple[float, float]:
        name = name.lower()
        whole = _ratio(wanted, name)
        if len(wanted) < 3:  # Too short to be told from the start of any name.
            return whole, whole
        return 1.0 if wanted in name else max(whole, _ratio(wanted, name[: len(wanted)])), whole

    wanted = typed.lower()[:_LONGEST_COMPARED]
    best = max(names, key=likeness, default=None)
    return best if best and likeness(best)[0] >= cutoff else None


def did_you_mean(typed: str, names: Iterable[str], *, cutoff: float = 0.6) -> str:
    """Return a question to follow an error message, with its leading space, or nothing."""
    name = nearest(typed, names, cutoff=cutoff)
    return f" Did you mean {name}?" if name else ""


def _ratio(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()
