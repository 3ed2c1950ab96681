"""Setting a reply's tool calls apart from its text."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fireside.call_syntax.parser import CallParser
from fireside.call_syntax.patterns import as_regex
from fireside.call_syntax.syntax import CallSyntax, Trigger
from fireside.decode.reader import ReplyReader
from fireside.values.events import CallPiece, Piece
from fireside.values.tools import CutCall, Tool, ToolCall

if TYPE_CHECKING:
    import regex

_AFTER_A_TAG = re.compile(rb"(?<=[>\]\n])")


@dataclass(frozen=True)
class CallOptions:
    """The calls that a reply may make."""

    syntax: CallSyntax
    tools: Sequence[Tool]
    used_ids: Collection[str] = ()
    is_beside_json: bool = False
    """Whether the reply may be a document instead."""
    has_text: bool = False
    """Whether it continues an answer."""
    is_required: bool = False
    """Whether it must call, so that what could begin a call does."""


class Opening(NamedTuple):
    trigger: Trigger
    start: int
    """Where it begins in the text that was held back."""
    excess: bytes
    """What its last token holds beyond it."""


class _Unit(NamedTuple):
    """A piece of the reply, and its token if that is a control token."""

    text: bytes
    control: int | None = None


class CallReader:
    """Passes tokens to a `ReplyReader` until a call opens, and to a `CallParser` from there on.

    It holds back what could begin a call, and the white space before that. In reasoning, a call
    is only text.
    """

    def __init__(
        self,
        reader: ReplyReader,
        piece_of: Callable[[int], bytes],
        specials: Mapping[str, int],
        options: CallOptions,
    ) -> None:
        self.opening: Opening | None = None
        self._reader, self._piece_of, self._options = reader, piece_of, options
        self._spellings = {token: text for text, token in specials.items()}
        names = [each.name for each in options.tools]
        self._triggers = options.syntax.triggers(names, is_beside_json=options.is_beside_json)
        self._at_start, self._anywhere = (self._pattern(anchored) for anchored in (True, False))
        self._held: list[_Unit] = []
        self._parser: CallParser | None = None

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(self._parser.calls) if self._parser else ()

    @property
    def cut_calls(self) -> tuple[CutCall, ...]:
        return (cut,) if self._parser and (cut := self._parser.cut_call) else ()

    @property
    def rest_of_closing(self) -> str:
        """As the reader has it, less what is held back here."""
        held = b"".join(each.text for each in self._held).decode(errors="ignore")
        return self._reader.rest_of_closing.removeprefix(held)

    def opened_by(self, token: int) -> Opening | None:
        """Return the opening that this token would complete. Nothing is changed."""
        found = self._find(b"".join(each.text for each in (*self._held, self._unit(token))))
        return found if isinstance(found, Opening) else None

    def feed(self, token: int) -> list[Piece | CallPiece]:
        unit = self._unit(token)
        if unit.control is not None or not self._reader.is_reasoning:
            return self._feed(unit)
        # One token may end the thought and go on with the start of a call.
        return [it for part in _AFTER_A_TAG.split(unit.text) for it in self._feed(_Unit(part))]

    def finish(self) -> list[Piece]:
        """Release what was held back, unless it is a call that was cut within its opening."""
        if self._options.is_required and any(each.text.strip() for each in self._held):
            self._parser, self._held = CallParser(self._options.syntax, self._options.tools), []
        return self._release_all()

    def _feed(self, unit: _Unit) -> list[Piece | CallPiece]:
        if self._parser:
            return [*self._parser.feed(self._reader.decode(unit.text))]
        if self._reader.is_reasoning:
            return [*self._pass(unit)]
        self._held.append(unit)
        found = self._find(b"".join(each.text for each in self._held))
        if isinstance(found, int):
            return [*self._release(found)]
        pieces = self._release(found.start)
        self.opening, self._held, options = found, [], self._options
        self._parser = CallParser(found.trigger.syntax, options.tools, options.used_ids)
        start = found.trigger.resumes + self._reader.decode(found.excess)
        return [*pieces, *self._parser.feed(start)]

    def _find(self, text: bytes) -> Opening | int:
        """Return an opening, or else how much of the text cannot be part of one."""
        is_at_start = self._reader.is_in_header or not (self._reader.text or self._options.has_text)
        found = is_at_start and self._at_start.match(text, partial=True)
        if not (found := found or self._anywhere.search(text, partial=True)):
            return len(text)
        if found.partial:
            return found.start()
        trigger = self._triggers[int(str(found.lastgroup).removeprefix("t"))]
        return Opening(trigger, found.start(), text[found.end() :])

    def _release(self, length: int) -> list[Piece]:
        """Pass on that many bytes of what is held."""
        pieces: list[Piece] = []
        while self._held and (length > 0 or not self._held[0].text):
            unit = self._held.pop(0)
            if unit.control is None and length < len(unit.text):
                self._held.insert(0, _Unit(unit.text[length:]))
                unit = _Unit(unit.text[:length])
            length -= len(unit.text)
            pieces += self._pass(unit)
        if self._reader.is_reasoning and self._held:
            pieces += self._release_all()
        return pieces

    def _release_all(self) -> list[Piece]:
        return self._release(sum(len(each.text) for each in self._held))

    def _pass(self, unit: _Unit) -> list[Piece]:
        reader, token = self._reader, unit.control
        # The tokens of a call print nothing, which would garble one that a thought quotes.
        is_quoted = reader.is_reasoning and token is not None and not reader.is_marker(token)
        if token is None or (is_quoted and self._options.syntax.spells(self._spellings[token])):
            return reader.feed_text(reader.decode(unit.text))
        return reader.feed(token)

    def _unit(self, token: int) -> _Unit:
        spelling = self._spellings.get(token)
        return _Unit(spelling.encode(), token) if spelling else _Unit(self._piece_of(token))

    def _pattern(self, with_anchored: bool) -> "regex.Pattern[bytes]":
        import regex  # Unlike `re`, it can tell that a text may yet come to match.

        options = [
            f"(?P<t{at}>{as_regex(each.text)})"
            for at, each in enumerate(self._triggers)
            if with_anchored or not each.is_anchored
        ]
        return regex.compile(("|".join(options) or "(?!)").encode())
