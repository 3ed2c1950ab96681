"""Finding strings in text that arrives in pieces."""

from collections.abc import Iterable
from typing import NamedTuple


class Scan(NamedTuple):
    """Text split at its first match."""

    clear: str
    """Text that no match can touch any more."""
    match: str = ""
    rest: str = ""
    """What follows the match."""


class StringMatcher:
    """Finds the earliest of `targets`, and holds back only text that could still begin one.

    The result does not depend on how the text is cut into pieces.
    """

    def __init__(self, targets: Iterable[str]) -> None:
        self._targets = sorted(targets, key=len)
        self._initials = {target[0] for target in self._targets}
        self._held = ""

    def ignores(self, piece: str) -> bool:
        """Return whether `piece` would pass straight through, as nearly every one does."""
        return not self._held and self._initials.isdisjoint(piece)

    def feed(self, piece: str, *, is_last: bool = False) -> Scan:
        text, self._held = self._held + piece, ""
        for start, character in enumerate(text):
            if character not in self._initials:
                continue
            for target in self._targets:
                if text.startswith(target, start):
                    return Scan(text[:start], target, text[start + len(target) :])
            # A later match must wait too: this one would begin earlier, if it completes.
            if not is_last and any(target.startswith(text[start:]) for target in self._targets):
                self._held = text[start:]
                return Scan(text[:start])
        return Scan(text)
