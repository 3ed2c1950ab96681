"""Turning a reply's tokens into the text that is shown."""

import codecs
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fireside.decode.headers import STAND_IN, Header, HeaderSyntax, Section
from fireside.decode.string_matcher import StringMatcher
from fireside.values.events import Piece
from fireside.values.reasoning import COMMON_MARKERS, ReplyMarkers, split_at_tags, squeezed

_FIRST_SURROGATE = 0xD800


class Gap(NamedTuple):
    """How many characters, where a section begins, are in only the tokens or only the text."""

    left_out: int = 0
    added: int = 0


class ReplyReader:
    """Assembles UTF-8, splits reasoning from the answer, and ends at a reverse prompt.

    A reply is sections of thought and of answer, with headers between them. `markers` are those
    of the model's family or, where that is not known, of all that the reply may turn out to be of.

    A token that is part of a marker travels as one lone surrogate. Decoded text never holds
    those, so the token cannot be confused with its spelling.
    """

    def __init__(
        self,
        piece_of: Callable[[int], bytes],
        specials: Mapping[str, int],
        stops: Sequence[str],
        *,
        markers: Sequence[ReplyMarkers] = COMMON_MARKERS,
        open_reasoning: ReplyMarkers | None = None,
        is_continuation: bool = False,
    ) -> None:
        self.text = self.reasoning = ""
        self.stopped = False
        self.gaps: dict[tuple[bool, int], Gap] = {}
        """By whether they are in the reasoning, and by their offset in that or in the text."""
        self._left_out = 0
        self._piece_of = piece_of
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._stops = StringMatcher(stops)
        families = [
            dataclasses.astuple(it) for it in ([open_reasoning] if open_reasoning else markers)
        ]
        everything = "".join(map("".join, families))
        used = {text: token for text, token in specials.items() if text in everything}
        self._spellings = dict(enumerate(used, _FIRST_SURROGATE))
        self._stand_ins = {used[text]: chr(code) for code, text in self._spellings.items()}
        self._printed = {
            code: piece_of(used[text]).decode(errors="replace")
            for code, text in self._spellings.items()
        }
        self._syntaxes = [HeaderSyntax(ReplyMarkers(*map(self._code, it))) for it in families]
        self._begin("thought" if open_reasoning else "answer")
        self._in_header = not (is_continuation or open_reasoning)
        self._skip_space = bool(open_reasoning) and not is_continuation
        self._head = ""
        """Text that is held back, since it may be a marker."""
        self._closing_read: str | None = None
        """What has come of the header after a thought, while it is not over."""
        self._is_literal = self._needs_break = False

    @property
    def closing(self) -> str:
        """The marker that ends the thought under way."""
        return self._syntaxes[0].markers.closing.translate(self._spellings)

    @property
    def rest_of_closing(self) -> str:
        """What the template has yet to come, between the thought that just ended and the answer."""
        if self._closing_read is None:
            return ""
        rest = self._syntaxes[0].rest_of_closing(self._closing_read + self._head)
        return rest.translate(self._spellings)

    @property
    def is_settled(self) -> bool:
        """Whether the tokens so far end in neither a part of a character nor one of a marker."""
        return not self._utf8.getstate()[0] and self._tags.ignores("")

    @property
    def is_in_header(self) -> bool:
        """Whether the reply is at its start, or among the markers between two sections."""
        return self._in_header

    def is_marker(self, token: int) -> bool:
        return token in self._stand_ins

    def decode(self, piece: bytes) -> str:
        """Return the characters that the next bytes complete."""
        return self._utf8.decode(piece)

    def ends_thought(self, token: int) -> bool:
        """Whether the token would close the thought, even if it is an end token too."""
        return self.is_reasoning and self._stand_ins.get(token) in self._syntaxes[0].closers

    def take_literally(self) -> None:
        """From here on the reply is a document: no tag counts, and no space is skipped."""
        self._head = (self._head + self._tags.feed("", is_last=True).clear).translate(self._printed)
        self._is_literal, self._in_header, self._skip_space = True, False, False

    def feed(self, token: int) -> list[Piece]:
        if self._is_literal:
            text, self._head = self._head + self._utf8.decode(self._piece_of(token)), ""
            return list(self._show(text, is_last=False))
        if stand_in := self._stand_ins.get(token):
            return list(self._split(stand_in))
        return self.feed_text(self._utf8.decode(self._piece_of(token)))

    def feed_text(self, text: str) -> list[Piece]:
        is_plain = not (self._in_header or self._head) and self._tags.ignores(text)
        return list(self._show(text, is_last=False) if is_plain else self._split(text))

    def feed_reasoning(self, text: str) -> list[Piece]:
        """Take reasoning that comes apart from the answer, as from a remote server."""
        self.reasoning += text
        return [Piece(text, is_reasoning=True)] if text else []

    def finish(self) -> list[Piece]:
        """Release what was held back. The bytes of an unfinished character are dropped."""
        if self._is_literal:
            return list(self._show(self._head, is_last=True))
        return [*self._split("", is_last=True), *self._show("", is_last=True)]

    def _code(self, marker: str) -> str:
        codes = {text: chr(code) for code, text in self._spellings.items()}
        return "".join(codes.get(part, part) for part in split_at_tags(marker, codes))

    def _begin(self, section: Section) -> None:
        """Enter a section, and look out for what would end it."""
        self.is_reasoning, self._in_header, self._closing_read = section == "thought", False, None
        syntax, *others = self._syntaxes
        if self.is_reasoning:
            tags = syntax.closers
        elif others:
            tags = [it for each in self._syntaxes for it in each.leads if STAND_IN.match(it)]
        else:
            # A tag that is only text is a quotation here, and so is a stray `</think>`.
            tags = [it for it in syntax.tokens if self._spellings[ord(it)][:2] not in ("</", "[/")]
            tags += [syntax.ending] if syntax.ending else []
        self._tags = StringMatcher(tags)

    def _split(self, text: str, *, is_last: bool = False) -> Iterator[Piece]:
        text, self._head = self._head + text, ""
        while True:
            if self._in_header:
                rest = self._read_header(text, is_last)
                self._leave_out(text, self._head if rest is None else rest)
                if rest is None:
                    return
                text = rest
            clear, tag, text = self._tags.feed(text, is_last=is_last)
            is_token = bool(STAND_IN.match(tag))
            yield from self._show(clear.translate(self._printed), is_last=is_token)
            if not tag:
                return
            if self.is_reasoning or is_token:
                self._closing_read = "" if self.is_reasoning else None
                self.is_reasoning, self._in_header, text = False, True, tag + text
            elif squeezed(self._syntaxes[0].markers.ending).startswith(squeezed(tag + text)):
                self._head = "" if is_last else tag + text  # It counts only at the very end.
                return
            else:
                yield from self._show(tag, is_last=False)

    def _read_header(self, text: str, is_last: bool) -> str | None:
        """Pass the markers, and return the next section's text, or nothing while that is unsure."""
        while True:
            text = text.lstrip() if self._skip_space else text
            header = self._next_marker(text, is_last)
            if header is True:
                self._head = text
                return None
            if header is False and STAND_IN.match(text.lstrip()):  # A stray token.
                header = Header(text.lstrip()[1:])
            if header is False:
                self._begin("answer")
                return text
            if self._closing_read is not None:
                self._closing_read += text.removesuffix(header.rest)
            text, self._skip_space, self._needs_break = header.rest, True, True
            if header.opens:
                self._begin(header.opens)
                return text

    def _next_marker(self, text: str, is_last: bool) -> Header | bool:
        if len(self._syntaxes) > 1:  # The first marker tells the family.
            head, syntaxes = text.lstrip(), self._syntaxes
            family = [each for each in syntaxes if head.startswith(tuple(each.leads))]
            if not family:
                leads = (lead for each in syntaxes for lead in each.leads)
                return not is_last and any(lead.startswith(head) for lead in leads)
            self._syntaxes = family[:1]
        ends_thought = self._closing_read == ""
        return self._syntaxes[0].read(text, ends_thought=ends_thought, is_last=is_last)

    def _leave_out(self, text: str, rest: str) -> None:
        self._left_out += len(text.translate(self._printed)) - len(rest.translate(self._printed))

    def _bridge_gap(self) -> str:
        """Return what goes before a section's text. A second of one kind is a new paragraph."""
        earlier = self.reasoning if self.is_reasoning else self.text
        added = "\n\n" if self._needs_break and earlier[-1:].strip() else ""
        self.gaps[self.is_reasoning, len(earlier)] = Gap(self._left_out, len(added))
        self._needs_break, self._left_out = False, 0
        return added

    def _show(self, text: str, *, is_last: bool) -> Iterator[Piece]:
        if self.stopped:
            return
        if self._skip_space:
            self._leave_out(text, text.lstrip())
            text = text.lstrip()
            self._skip_space = not text
        if text and (self._needs_break or self._left_out):
            text = self._bridge_gap() + text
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
