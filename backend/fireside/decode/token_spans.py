"""Finding where each token of a reply ends up in its answer or its reasoning.

What is shown is not just the tokens joined: markers and the space around them are left out, text
that may be a reverse prompt is held back, and a character can take several tokens.
"""

import codecs
from collections import deque
from dataclasses import dataclass, replace

from fireside.values.events import Piece
from fireside.values.logprobs import Logprob, Section


@dataclass
class _Token:
    logprob: Logprob
    characters: range
    """Those that it has a byte of, among the characters of all tokens."""


class TokenSpans:
    """Takes tokens, and then the pieces that were made of them. Gives the tokens back, placed."""

    def __init__(self) -> None:
        self.unplaced = ""
        """The tokens' text after the last piece."""
        self._offset = 0
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._tokens: deque[_Token] = deque()
        self._lengths: dict[Section, int] = {"answer": 0, "reasoning": 0}
        self._section: Section = "answer"

    def add(self, logprob: Logprob, printed: bytes) -> None:
        start = self._offset + len(self.unplaced)
        self.unplaced += self._utf8.decode(printed)
        is_in_character = bool(printed and self._utf8.getstate()[0])
        stop = self._offset + len(self.unplaced) + is_in_character
        self._tokens.append(_Token(logprob, range(start, stop)))

    def place(self, piece: Piece) -> list[Logprob]:
        """Return the tokens that are settled, now that this piece has been shown."""
        section: Section = "reasoning" if piece.is_reasoning else "answer"
        goes_on = section == self._section and self.unplaced.startswith(piece.text)
        # The reader itself puts a blank line between two sections of one kind.
        text = piece.text if piece.text in self.unplaced else piece.text.lstrip()
        at = 0 if goes_on else self.unplaced.rfind(text)
        self._lengths[section] += len(piece.text) - len(text) * (at >= 0)
        return self.place_at(at, len(text), section) if at >= 0 else []

    def place_at(
        self, at: int, length: int, section: Section, *, skipping: int = 0
    ) -> list[Logprob]:
        """Take so many characters of `unplaced` as the section's next, after `skipping` others."""
        start, stop = self._offset + at, self._offset + at + length
        shift = self._lengths[section] + skipping - start
        for token in self._tokens:
            first, last = max(start, token.characters.start), min(stop, token.characters.stop)
            if token.characters.start >= stop:
                break
            if first < last and (old := token.logprob).section in ("markup", section):
                span = range(old.span.start if old.span else first + shift, last + shift)
                token.logprob = replace(old, section=section, span=span)
        self._lengths[section], self._section = stop + shift, section
        self.unplaced, self._offset = self.unplaced[at + length :], stop
        settled = []
        while self._tokens and self._tokens[0].characters.stop <= stop:
            settled.append(self._tokens.popleft().logprob)
        return settled

    def finish(self, *, has_stopped: bool = False) -> list[Logprob]:
        """Return the rest. Those that are all reverse prompt are no part of the reply."""
        rest = [each.logprob for each in self._tokens]
        self._tokens.clear()
        return [each for each in rest if each.span or not has_stopped]
