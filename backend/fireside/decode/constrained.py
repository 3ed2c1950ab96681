"""Choosing tokens under a constraint: where its document begins, and when it may end."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.formats.check import unusable_trigger
from fireside.formats.matchers import GrammarMatcher, Logits
from fireside.formats.table import TokenTable
from fireside.values.errors import FormatError
from fireside.values.timeline import Mask

_QUOTED = 24


@dataclass(frozen=True)
class ConstraintStart:
    """What may come before the constrained document in a reply."""

    triggers: Sequence[str] = ()
    openings: Sequence[str] = ()
    """The markers with which the model may begin to reason, or to answer."""
    text: str = ""
    """The answer so far, if it is being continued."""


class ConstrainedSampler:
    """Samples only tokens that a grammar allows, once any reasoning or trigger is past.

    Each token that it returns must be fed to the reader before it is asked again.
    """

    def __init__(
        self,
        matcher: GrammarMatcher,
        table: TokenTable,
        sampler: Sampler,
        reader: ReplyReader,
        start: ConstraintStart,
    ) -> None:
        self.has_begun = False
        self.document = bytearray()
        self._matcher, self._table = matcher, table
        self._sampler, self._reader = sampler, reader
        self._triggers = [each.encode() for each in start.triggers]
        specials = table.vocabulary.specials
        self._trigger_tokens = {specials[each] for each in start.triggers if each in specials}
        self._before_trigger = b""
        self._preambles = list(map(table.tokenize_markup, marker_spellings(start.openings)))
        """What may come before the document: the rest of a tag, or a break after reasoning."""
        self._is_in_preamble = self._was_reasoning = False
        self._forced: deque[int] = deque()
        self._accepted: deque[int] = deque()
        self._count = 0
        self._prepare(start)

    def is_whole(self) -> bool:
        may_begin = not (self._triggers or self._reader.is_reasoning or self._is_in_preamble)
        return (self.has_begun or may_begin) and not self._accepted and self._matcher.is_complete()

    def is_over(self) -> bool:
        return self.has_begun and not self._accepted and self._matcher.is_exhausted()

    def forced(self) -> int | None:
        """Return the next token, if the grammar allows only one."""
        if self._was_reasoning and not self._reader.is_reasoning:
            # The answer's header is the template's, since the model's own might never end.
            self._was_reasoning = False
            if (rest := self._reader.rest_of_closing).strip():
                self._accepted += self._table.tokenize_markup(rest)
                self._preambles = []
        if self._accepted:
            return self._emit(self._accepted.popleft())
        may_differ = (
            self._triggers or self._preambles or self._reader.is_reasoning or self._reader.text
        )
        if not self._forced and (self.has_begun or not may_differ):
            self._forced += self._matcher.forced()
        return self._emit(self._add(self._forced.popleft())) if self._forced else None

    def choose(self, logits: Logits) -> int:
        if self.has_begun:
            token = self._add(self._pick(logits, self._document_mask(logits)))
        elif self._triggers:
            token = self._look_for_trigger(self._sampler.pick(logits))
        elif self._reader.is_reasoning:
            self._preambles = [[each] for each in self._table.breaks]
            self._was_reasoning, self._is_in_preamble = True, False
            mask = np.ones(len(logits), np.bool_)
            mask[self._table.ends] = list(map(self._reader.ends_thought, self._table.ends))
            token = self._pick(logits, mask)
        elif self._reader.text:  # The token that ended the reasoning also began the document.
            self._resume(self._reader.text.encode())
            return self.choose(logits)
        else:
            token = self._begin_document_or_preamble(logits)
        return self._emit(token)

    def accept(self, token: int) -> None:
        """Take note of a token of the reasoning that was not chosen here."""
        self._emit(token)

    def _prepare(self, start: ConstraintStart) -> None:
        for trigger in start.triggers:
            token = self._table.vocabulary.specials.get(trigger)
            if not (
                self._start_at(token) if token is not None else self._start_with(trigger.encode())
            ):
                raise unusable_trigger(trigger)
        self._start_with(b"")
        text = start.text.encode()
        if found := self._find_trigger(text):
            self._resume(text[found.start :])
        elif text and not self._triggers:
            self._resume(text)
        elif text and not all(self._table.pieces[each] for each in self._trigger_tokens):
            raise FormatError("A trigger prints nothing, so this reply cannot be continued.")

    def _resume(self, text: bytes) -> None:
        if not (self._start_with(text) or self._start_with(text, with_tags=True)):
            raise FormatError(
                "The reply so far does not follow the format, so it cannot go on in it."
            )
        self._begin()

    def _start_with(self, text: bytes, *, with_tags: bool = False) -> bool:
        self._matcher.start()
        self.document[:] = text
        table = self._table
        tokens = (
            table.tokenize_with_tags(text.decode(errors="ignore"))
            if with_tags
            else table.tokenize(text)
        )
        return all(map(self._matcher.accept, tokens))

    def _start_at(self, control: int) -> bool:
        """A grammar may name the control token, or spell it out."""
        spelled = self._table.vocabulary.spelling(control).encode()
        return (self._start_with(b"") and self._matcher.accept(control)) or self._start_with(
            spelled
        )

    def _begin(self) -> None:
        self.has_begun = True
        self._reader.take_literally()

    def _document_mask(self, logits: Logits) -> Mask:
        mask = self._matcher.mask(logits, self._sampler.shortlist)
        mask[self._table.ends] = self._matcher.is_complete()
        return mask

    def _begin_document_or_preamble(self, logits: Logits) -> int:
        begins = (
            np.zeros(len(logits), np.bool_) if self._is_in_preamble else self._document_mask(logits)
        )
        mask = begins.copy()
        mask[[each[0] for each in self._preambles]] = True
        token = self._pick(logits, mask)
        # A whole tag, or a break after reasoning, is never the document's. Part of a tag may be.
        if begins[token] and [token] not in self._preambles:
            return self._add(token)
        self._preambles = [each[1:] for each in self._preambles if each[0] == token and each[1:]]
        self._is_in_preamble = bool(self._preambles)
        return token

    def _look_for_trigger(self, token: int) -> int:
        """Begin the document if the token completes a trigger."""
        piece = self._table.pieces[token]
        if self._reader.is_reasoning:
            self._before_trigger = b""
        elif token in self._trigger_tokens:
            self._start_at(token)
            self._begin()
        elif found := self._find_trigger(text := self._before_trigger + piece):
            self._begin()
            if not self._start_with(text[found.start :]):
                # The token goes on past the trigger in a way that is not allowed: cut it there.
                self._start_with(text[found.start : found.stop])
                self._accepted += self._table.tokenize(piece[: found.stop - len(text)])
                return self._accepted.popleft()
        return token

    def _find_trigger(self, text: bytes) -> range | None:
        """Return the trigger that is complete first, and keep what could begin a later one."""
        found = (range(at, at + len(it)) for it in self._triggers if (at := text.find(it)) >= 0)
        self._before_trigger = text[-max(map(len, self._triggers), default=1) :]
        return min(found, key=lambda each: (each.stop, each.start), default=None)

    def _pick(self, logits: Logits, mask: Mask) -> int:
        if not mask.any():
            raise FormatError(
                f"The format has come to a dead end: it allows nothing {self._place()}."
            )
        return self._sampler.pick(logits, mask)

    def _add(self, token: int) -> int:
        if not self.has_begun:
            self._begin()
        if not self._table.vocabulary.is_end(token):
            piece = self._table.pieces[token]
            if not self._matcher.accept(token):
                text = piece.decode(errors="replace")
                raise FormatError(f"The format rejected {text!r} (id {token}) {self._place()}.")
            self.document += piece
        return token

    def _emit(self, token: int) -> int:
        self._count += 1
        self._sampler.accept(token)
        return token

    def _place(self) -> str:
        tail = self.document[-_QUOTED:].decode(errors="ignore")
        return f"as token {self._count + 1:,}" + (f", after {tail!r}" if tail else "")


def marker_spellings(markers: Sequence[str]) -> list[str]:
    """Return the markers with and without their leading space. After a word, the space counts."""
    trimmed = [each if each.rstrip()[-1:].isalnum() else each.rstrip() for each in markers]
    return list(filter(None, dict.fromkeys([*trimmed, *map(str.lstrip, trimmed)])))
