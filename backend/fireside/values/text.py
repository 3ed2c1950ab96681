"""Text as it comes in: cleaned so that all later code can encode it, and perhaps still typed."""

import json
import re

from fireside.values.errors import InputError

# Without spaces, as in Chinese, all but the last characters are taken as settled.
_UNFINISHED_WORD = re.compile(r"\s+\S{0,12}\Z|\S{0,4}\Z")
_LONGEST_TAIL = 64
# `str.isprintable` passes these, but they leave no mark: fillers, variation selectors and the like.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)


def well_formed(text: str) -> str:
    """Replace half of a surrogate pair, as a bad paste, JSON escape or file name can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def checked_text(value: object, what: str) -> str:
    """Return a string without lone surrogates. Any other type is an `InputError` about `what`."""
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {type(value).__name__}.")
    return well_formed(value)


def is_visible(text: str) -> bool:
    """Return whether each character shows, and none moves other text."""
    return text.isprintable() and not _BLANK.search(text)


def spelled_out(text: str) -> str:
    """Return text on one line, with each character that cannot be seen as its JSON escape."""
    if is_visible(text):
        return text
    return "".join(each if is_visible(each) else json.dumps(each)[1:-1] for each in text)


def finished_words(text: str) -> str:
    """Return the part of a draft that the next key will not change."""
    unfinished = _UNFINISHED_WORD.search(text, max(0, len(text) - _LONGEST_TAIL))
    return text[: unfinished.start()] if unfinished else text
