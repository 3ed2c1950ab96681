"""A file as anydoc is to get it."""

from collections.abc import Sequence
from typing import NamedTuple

SUPERSCRIPTS = "superscript marks (so 10^6 reads as 106)"


class TooLargeError(Exception):
    """Its text is the limit that the file is over."""


class Prepared(NamedTuple):
    data: bytes
    page_count: int = 0
    """How many pages the file says that it has. Page marks count only if they agree with it."""
    left_out: Sequence[str] = ()
    """What the file has and the text will lack, in the plural."""
    has_scripts_as_emphasis: bool = False
    """Whether bold stands for superscript, and italic for subscript."""
