"""The names of files and collections, made to fit in a line of other text."""

import unicodedata
from collections.abc import Sequence

_MOST_NAMED, _LONGEST_NAME = 3, 40
_RIGHT_TO_LEFT = ("R", "AL")


def one_line(text: str) -> str:
    """Join the lines, and leave out control characters, which could reorder what follows."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def shortened(name: str, length: int = _LONGEST_NAME) -> str:
    """Cut out the middle of a long name, since its end often tells it from its neighbours."""
    name = one_line(name)
    if len(name) > length:
        name = f"{name[: length // 2]}…{name[-(length // 2 - 1) :]}"
    is_backward = any(unicodedata.bidirectional(each) in _RIGHT_TO_LEFT for each in name)
    return f"\u2068{name}\u2069" if is_backward else name  # Or it would take in the next number.


def listed(names: Sequence[str]) -> str:
    """Quote the first few names, as in "“A”, “B”, “C” and 2 more"."""
    quoted = [f"“{shortened(name)}”" for name in names[:_MOST_NAMED]]
    if others := len(names[_MOST_NAMED:]):
        quoted.append(f"{others:,} more")
    return " and ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))
