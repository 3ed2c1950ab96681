"""Finding where each token of a reply ends up in its answer or its reasoning.

What is shown is not just the tokens joined: markers and the space around them are left out, text
that may be a reverse prompt is held back, and a character can take several tokens.
"""

import codecs
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

from fireside.decode.reader import Gap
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
        self._gap = Gap()
        """What is yet to be passed of the last one."""

    def add(self, logprob: Logprob, printed: bytes, *, is_marker: bool = False) -> None:
        """As in the reader, a marker does not end a character that is under way."""
        start = self._offset + len(self.unplaced)
        self.unplaced += (
            printed.decode(errors="replace") if is_marker else self._utf8.decode(printed)
        )
        is_in_character = bool(printed and not is_marker and self._utf8.getstate()[0])
        stop = self._offset + len(self.unplaced) + is_in_character
        self._tokens.append(_Token(logprob, range(start, stop)))

    def place(self, piece: Piece, gaps: Mapping[tuple[bool, int], Gap]) -> list[Logprob]:
        """Return the tokens that are settled, now that this piece has been shown."""
        section: Section = "reasoning" if piece.is_reasoning else "answer"
        left_out, added = gaps.get((piece.is_reasoning, self._lengths[section]), self._gap)
        text = piece.text[added:]
        skipping = len(piece.text) - len(text)
        self._gap = Gap(0, added - skipping)
        if (at := self.unplaced.find(text, left_out)) < 0:
            # A control token prints nothing, but a thought that quotes one shows its spelling.
            at = len(self.unplaced)
            self.unplaced += text
            for last in list(self._tokens)[-1:]:
                last.characters = range(self._offset + at, self._offset + len(self.unplaced))
        return self.place_at(at, len(text), section, skipping=skipping)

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
        self._lengths[section] = stop + shift
        self.unplaced, self._offset = self.unplaced[at + length :], stop
        settled = []
        while self._tokens and self._tokens[0].characters.stop <= stop:
            settled.append(self._tokens.popleft().logprob)
        return settled

    def finish(self) -> list[Logprob]:
        """Return the rest."""
        return [each.logprob for each in self._tokens]
