"""One of the replies to a request, and the parts in which it is streamed."""

import codecs
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from fireside.values.events import CallPiece, Piece, Reply
from fireside.values.logprobs import Logprob


class Delta(NamedTuple):
    """What one chunk of a stream adds to a choice."""

    piece: Piece | CallPiece
    logprobs: Sequence[Logprob] = ()
    choice: int = 0


class Choice:
    """With log probabilities, the answer's text waits for its tokens, so they share a chunk."""

    reply: Reply
    """It is there once the choice has ended."""

    def __init__(self, index: int, *, has_logprobs: bool = False) -> None:
        self.index, self._has_logprobs = index, has_logprobs
        self.logprobs: list[Logprob] = []
        """Those of the answer. The engine's thread appends to it."""
        self._held = ""
        self._sent_characters = self._sent_tokens = 0

    @property
    def mean_logprob(self) -> float:
        return statistics.fmean(it.logprob for it in self.logprobs) if self.logprobs else -math.inf

    def waits_for_tokens(self, piece: Piece | CallPiece) -> bool:
        return self._has_logprobs and isinstance(piece, Piece) and not piece.is_reasoning

    def add(self, piece: Piece | CallPiece) -> list[Delta]:
        """Take the next piece, and return what must be sent now."""
        if isinstance(piece, Piece) and self.waits_for_tokens(piece):
            self._held += piece.text
            return []
        return [*self.release_all(), Delta(piece, (), self.index)]

    def release(self) -> list[Delta]:
        """Return the text whose tokens have all come."""
        tokens, count = self._unsent_tokens(), 0
        utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        for number, token in enumerate(tokens, 1):
            utf8.decode(token.bytes)
            count = count if utf8.getstate()[0] else number
        length = tokens[count - 1].span.stop - self._sent_characters if count else 0
        return self._send(max(0, length), tokens[:count])

    def release_all(self) -> list[Delta]:
        return self._send(len(self._held), self._unsent_tokens())

    def _unsent_tokens(self) -> list[Logprob]:
        received = self._sent_characters + len(self._held)
        return [it for it in self.logprobs[self._sent_tokens :] if it.span.stop <= received]

    def _send(self, length: int, tokens: list[Logprob]) -> list[Delta]:
        text, self._held = self._held[:length], self._held[length:]
        self._sent_characters += length
        self._sent_tokens += len(tokens)
        return [Delta(Piece(text), tokens, self.index)] if text or tokens else []
