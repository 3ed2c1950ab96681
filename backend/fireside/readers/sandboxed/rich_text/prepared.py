"""A file as anydoc is to get it."""

from collections.abc import Sequence
from typing import NamedTuple

SPLIT_IT = "Split it, or save it as CSV or plain text."


class RefusedError(Exception):
    """Its text tells why, in words that follow the file's name."""


class Prepared(NamedTuple):
    data: bytes
    page_count: int = 0
    """How many pages the file says that it has. Page marks count only if they agree with it."""
    left_out: Sequence[str] = ()
    """What the file has and the text will lack, in the plural."""
    has_scripts_as_emphasis: bool = False
    """Whether bold stands for superscript, and italic for subscript."""
