"""Turning a reply's tokens into the text that is shown."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from fireside.decode.string_matcher import StringMatcher
from fireside.values.events import Piece
from fireside.values.reasoning import ANSWER_TAG, REASONING_TAGS, TAG_PART, Tags

_FIRST_SURROGATE = 0xD800


class ReplyReader:
    """Assembles UTF-8, splits reasoning from the answer, and ends at a reverse prompt.

    A token that is part of a reasoning tag travels as one lone surrogate. Decoded text never
    holds those, so the token cannot be confused with its spelling.
    """

    def __init__(
        self,
        piece_of: Callable[[int], bytes],
        specials: Mapping[str, int],
        stops: Sequence[str],
        *,
        open_reasoning: Tags | None = None,
        is_continuation: bool = False,
    ) -> None:
        self.text = self.reasoning = ""
        self.stopped = False
        self._piece_of = piece_of
        self._specials = specials
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._stops = StringMatcher(stops)
        self._stand_ins: dict[int, str] = {}
        self._closings = {
            self._code(tags.opening): self._code(tags.closing) for tags in REASONING_TAGS
        }
        self._openings = [*self._closings, self._code(ANSWER_TAG)]
        self._printed = {
            ord(stand_in): piece_of(token).decode() for token, stand_in in self._stand_ins.items()
        }
        self.is_reasoning = False
        self._expect(self._code(open_reasoning.closing) if open_reasoning else None)
        self._at_start = not (is_continuation or open_reasoning)
        self._skip_space = bool(open_reasoning) and not is_continuation
        self._head = ""
        self._is_literal = False

    def take_literally(self) -> None:
        """From here on the reply is a document: no tag counts, and no space is skipped."""
        self._head = (self._head + self._tags.feed("", is_last=True).clear).translate(self._printed)
        self._is_literal, self._at_start, self._skip_space = True, False, False

    def feed(self, token: int) -> list[Piece]:
        if self._is_literal:
            text, self._head = self._head + self._utf8.decode(self._piece_of(token)), ""
            return list(self._show(text, is_last=False))
        if stand_in := self._stand_ins.get(token):
            return list(self._split(stand_in))
        return self.feed_text(self._utf8.decode(self._piece_of(token)))

    def feed_text(self, text: str) -> list[Piece]:
        is_plain = not self._at_start and self._tags.ignores(text)
        return list(self._show(text, is_last=False) if is_plain else self._split(text))

    def feed_reasoning(self, text: str) -> list[Piece]:
        """Take reasoning that comes apart from the answer, as from a remote server."""
        self.reasoning += text
        return [Piece(text, is_reasoning=True)] if text else []

    def finish(self) -> list[Piece]:
        """Release what was held back. The bytes of an unfinished character are dropped."""
        return [*self._split("", is_last=True), *self._show("", is_last=True)]

    def _code(self, tag: str) -> str:
        def stand_in(part: re.Match[str]) -> str:
            if (token := self._specials.get(part[0])) is None:
                return part[0]
            return self._stand_ins.setdefault(token, chr(_FIRST_SURROGATE + len(self._stand_ins)))

        return TAG_PART.sub(stand_in, tag)

    def _expect(self, closing: str | None) -> None:
        """Begin reasoning that ends at `closing` or, with none, the answer."""
        self.is_reasoning = closing is not None
        tokens = [tag for tag in self._openings if ord(tag[0]) in self._printed]
        self._tags = StringMatcher([closing] if closing else tokens)

    def _split(self, text: str, *, is_last: bool = False) -> Iterator[Piece]:
        if self._at_start:
            # A tag that is only text counts at the very start; further on it is a quotation.
            text, self._head = self._head + text, ""
            head = text.lstrip()
            if opening := next((tag for tag in self._openings if head.startswith(tag)), None):
                self._expect(self._closings.get(opening))
                text, self._skip_space = head.removeprefix(opening), True
            elif not is_last and any(tag.startswith(head) for tag in self._openings):
                self._head = text
                return
            self._at_start = False
        while True:
            clear, tag, text = self._tags.feed(text, is_last=is_last)
            yield from self._show(clear.translate(self._printed), is_last=bool(tag))
            if not tag:
                return
            self._expect(None if self.is_reasoning else self._closings.get(tag))
            self._skip_space = self.is_reasoning or not self.text

    def _show(self, text: str, *, is_last: bool) -> Iterator[Piece]:
        if self.stopped:
            return
        if self._skip_space:
            text = text.lstrip()
            self._skip_space = not text
        if not (self.is_reasoning or self._stops.ignores(text)):
            text, stop, _ = self._stops.feed(text, is_last=is_last)
            self.stopped = bool(stop)
        if not text:
            return
        if self.is_reasoning:
            self.reasoning += text
        else:
            self.text += text
        yield Piece(text, self.is_reasoning)
