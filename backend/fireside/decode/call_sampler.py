"""Choosing tokens for a reply that may call tools: freely, until a call opens."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fireside.decode.call_reader import CallReader, Opening
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.formats.matchers import GrammarMatcher, Logits
from fireside.formats.table import TokenTable
from fireside.values.errors import FormatError
from fireside.values.timeline import Mask


@dataclass(frozen=True)
class CallGrammars:
    """What a reply may be. With neither `is_required` nor a `document`, it may be any text."""

    calls: GrammarMatcher
    is_required: bool = False
    document: GrammarMatcher | None = None
    """The format for a reply that calls nothing."""
    before_calls: str = ""
    """The markers that come before the calls, where there is no answer."""
    before_answer: str = ""
    thought_openings: Sequence[str] = ()


@dataclass
class _Branch:
    """One way for the reply to go on: some markers, and then a grammar or else a thought."""

    markers: deque[int]
    matcher: GrammarMatcher | None = None

    def accept(self, token: int) -> bool:
        if self.markers:
            return self.markers.popleft() == token
        return self.matcher is not None and self.matcher.accept(token)

    def is_complete(self) -> bool:
        return not self.markers and self.matcher is not None and self.matcher.is_complete()


class CallSampler:
    """Holds each call to its grammar. Each token must be fed to the reader before the next."""

    def __init__(
        self,
        grammars: CallGrammars,
        table: TokenTable,
        sampler: Sampler,
        reader: ReplyReader,
        calls: CallReader,
    ) -> None:
        self._grammars, self._table, self._sampler = grammars, table, sampler
        self._reader, self._calls = reader, calls
        self._is_free = not (grammars.is_required or grammars.document)
        self._branches: list[_Branch] = []
        """All that the tokens so far allow. There are none in free text, or in a thought."""
        self._queued: deque[int] = deque()
        self._was_reasoning = reader.is_reasoning
        if not (self._is_free or reader.is_reasoning):
            self._branch(grammars.before_answer)
            self._branches += [_Branch(self._tokens(each)) for each in grammars.thought_openings]

    def is_whole(self) -> bool:
        return any(each.is_complete() for each in self._branches)

    def is_over(self) -> bool:
        only = self._only_matcher()
        return only is not None and only.is_exhausted()

    def forced(self) -> int | None:
        """Return the next token, if there is no choice."""
        self._follow_reader()
        if not self._queued:
            firsts = {each.markers[0] if each.markers else None for each in self._branches}
            if only := self._only_matcher():
                self._queued += only.forced()
            elif len(firsts) == 1:
                self._queued += (each for each in firsts if each is not None)
        return self._add(self._queued.popleft()) if self._queued else None

    def choose(self, logits: Logits) -> int:
        if self._branches:
            return self._add(self._sampler.pick(logits, self._mask(logits)))
        if not self._reader.is_reasoning:
            return self._add(self._cut_at_opening(self._sampler.pick(logits)))
        mask = None
        if not self._is_free:  # The reply may not end within its thought.
            mask = np.ones(len(logits), np.bool_)
            mask[self._table.ends] = list(map(self._reader.ends_thought, self._table.ends))
        return self._add(self._sampler.pick(logits, mask))

    def accept(self, token: int) -> None:
        """Take note of a token of the reasoning that was not chosen here."""
        self._follow_reader()
        self._branches, self._was_reasoning = [], True
        self._sampler.accept(token)

    def _follow_reader(self) -> None:
        """Catch up with what the reader has made of the last token."""
        reader, calls = self._reader, self._grammars.calls
        if opening := self._calls.opening:
            self._branches = [each for each in self._branches if each.matcher is calls]
            if not self._branches:
                if not self._start_at(opening):
                    raise FormatError("The model began a tool call that cannot be finished.")
                self._branches = [_Branch(deque(), calls)]
        elif reader.is_reasoning:
            self._branches = []
        elif self._was_reasoning and not self._is_free:
            self._branch(self._calls.rest_of_closing)
        self._was_reasoning = reader.is_reasoning

    def _branch(self, header: str) -> None:
        """Go on with the calls or the document. `header` is yet to come before an answer."""
        grammars = self._grammars
        before_calls = header.removesuffix(grammars.before_answer) + grammars.before_calls
        self._branches = [_Branch(self._tokens(before_calls), grammars.calls)]
        grammars.calls.start()
        if grammars.document:
            self._branches.append(_Branch(self._tokens(header), grammars.document))
            grammars.document.start()

    def _cut_at_opening(self, token: int) -> int:
        """If a token opens a call and goes on as no call may, keep only its part of the opening."""
        opening = None if self._queued else self._calls.opened_by(token)
        if not opening or not opening.excess or self._start_at(opening):
            return token
        self._queued += self._table.tokenize(self._table.pieces[token][: -len(opening.excess)])
        return self._queued.popleft()

    def _start_at(self, opening: Opening) -> bool:
        self._grammars.calls.start()
        tokens = [*self._tokens(opening.trigger.resumes), *self._table.tokenize(opening.excess)]
        return all(map(self._grammars.calls.accept, tokens))

    def _only_matcher(self) -> GrammarMatcher | None:
        is_one = len(self._branches) == 1 and not self._branches[0].markers
        return self._branches[0].matcher if is_one else None

    def _mask(self, logits: Logits) -> Mask:
        mask = np.zeros(len(logits), np.bool_)
        for each in self._branches:
            if each.matcher and not each.markers:
                mask |= each.matcher.mask(logits, self._sampler.shortlist)
        mask[self._table.ends] = self.is_whole()
        mask[[each.markers[0] for each in self._branches if each.markers]] = True
        if not mask.any():
            raise FormatError("The reply has come to a dead end: its grammar allows nothing more.")
        return mask

    def _add(self, token: int) -> int:
        if self._branches and not self._table.vocabulary.is_end(token):
            self._branches = [each for each in self._branches if each.accept(token)]
            if not self._branches:
                raise FormatError(f"The reply's grammar rejected the token with the id {token}.")
        self._sampler.accept(token)
        return token

    def _tokens(self, marker: str) -> deque[int]:
        return deque(self._table.tokenize_markup(marker))
