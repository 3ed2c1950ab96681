"""Finding a server's tokens in the text that is shown.

The two need not agree. A server may leave out the tokens of reasoning, report markers that are in
no text, or send a token some chunks before its text. So a token only gets a span that holds its
own bytes, and text may be left without a token.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fireside.values.events import Piece
from fireside.values.logprobs import Logprob, Section

_LOOK_AHEAD = 32
"""How many tokens are tried, when the next one is not at the start of the text."""


class TokenAlignment:
    """Takes each chunk's tokens and pieces. Gives the tokens back in order, with their spans."""

    def __init__(self) -> None:
        self.has_placed_any = False
        self._waiting: deque[Logprob] = deque()
        self._text = bytearray()
        """What has been shown, and has no token yet."""
        self._places: list[tuple[Section, int]] = []
        """The section and the character of each of its bytes."""
        self._lengths: dict[Section, int] = {"answer": 0, "reasoning": 0}

    def feed(self, tokens: Sequence[Logprob], pieces: Iterable[Piece]) -> Iterator[Logprob]:
        if not self._waiting:  # No token comes after its text.
            self._skip(len(self._text))
        for piece in pieces:
            self._add(piece)
        new = _joined(tokens)
        is_in_step = (_joined(self._waiting) + new).startswith(self._text)
        if new and not is_in_step and self._text.endswith(new):
            yield from self.finish(sparing=len(new))
        self._waiting += tokens
        yield from self._align(0, may_wait=True)

    def finish(self, sparing: int = 0) -> Iterator[Logprob]:
        """Settle all tokens that wait, in the text but for its last `sparing` bytes."""
        yield from self._align(sparing, may_wait=False)
        yield from self._as_markup(len(self._waiting))
        self._skip(len(self._text) - sparing)

    def _add(self, piece: Piece) -> None:
        section: Section = "reasoning" if piece.is_reasoning else "answer"
        for at, character in enumerate(piece.text, self._lengths[section]):
            self._text += (data := character.encode())
            self._places += [(section, at)] * len(data)
        self._lengths[section] += len(piece.text)

    def _align(self, sparing: int, *, may_wait: bool) -> Iterator[Logprob]:
        while self._waiting:
            end = len(self._text) - sparing
            if match := self._first_match(end):
                start, index, length = match
                if may_wait and start + length > end:
                    return
                yield from self._as_markup(index)
                yield self._place(start, min(end, start + length))
            elif len(self._waiting) > _LOOK_AHEAD:
                yield from self._as_markup(1)
            else:
                return

    def _first_match(self, end: int) -> tuple[int, int, int] | None:
        """Return the earliest start of a token in the text, the token's index, and its length."""
        matches = []
        for index, token in enumerate(itertools.islice(self._waiting, _LOOK_AHEAD if end else 0)):
            for data in filter(None, (token.bytes, token.bytes.lstrip())):
                if self._text.startswith(data[:end]):
                    return 0, index, len(data)
                if (start := self._text.find(data, 0, end)) >= 0:
                    matches.append((start, index, len(data)))
        return min(matches, default=None)

    def _place(self, start: int, stop: int) -> Logprob:
        section = self._places[stop - 1][0]
        characters = [at for within, at in self._places[start:stop] if within == section]
        self._skip(stop)
        self.has_placed_any = True
        span = range(characters[0], characters[-1] + 1)
        return replace(self._waiting.popleft(), section=section, span=span)

    def _as_markup(self, count: int) -> list[Logprob]:
        return [self._waiting.popleft() for _ in range(count)]

    def _skip(self, count: int) -> None:
        del self._text[:count], self._places[:count]


def _joined(tokens: Iterable[Logprob]) -> bytes:
    return b"".join(each.bytes for each in tokens)
