"""The one token loop."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from fireside.decode.feeder import TokenFeeder
from fireside.decode.logprob_recorder import LogprobRecorder
from fireside.decode.reader import ReplyReader
from fireside.decode.reasoning_budget import ReasoningBudget
from fireside.decode.sampling import Sampler
from fireside.decode.timer import TokenTimer
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.native.sequence import Logits
from fireside.values.cancel import Cancel
from fireside.values.events import Event, Finish
from fireside.values.logprobs import RemovedBy

_REPORT_EVERY = 16


class Constrained(Protocol):
    """A sampler that follows a grammar: that of a format, or that of tool calls."""

    def forced(self) -> int | None: ...
    def choose(self, logits: Logits) -> int: ...
    def accept(self, token: int) -> None: ...
    def is_whole(self) -> bool: ...
    def is_over(self) -> bool: ...


@dataclass(frozen=True)
class TokenLoop:
    """Samples a reply. Its parts hold all the state, so it can be left and entered again."""

    feeder: TokenFeeder
    sampler: Sampler | Constrained
    reader: ReplyReader
    feed: Callable[[int], Sequence[Event]]
    """Gives a token to the reader, through whatever sets tool calls apart."""
    timer: TokenTimer
    budget: ReasoningBudget | None
    max_tokens: int
    stops_when_full: bool
    context_use: Callable[[int], Event]
    cancel: Cancel
    recorder: LogprobRecorder | None = None

    def run(self) -> Generator[Event | DecodeRequest, None, Finish | None]:
        """Extend a slot that is in sync. Return why the reply ended, or nothing if it needs room.

        Tokens are decoded only once logits are needed, so forced ones go in one batch. A recorder
        needs them for every token.
        """
        feeder, timer, context = self.feeder, self.timer, self.feeder.slot.context
        constrained = None if isinstance(self.sampler, Sampler) else self.sampler
        recorder = self.recorder
        while not self.cancel.is_set():
            may_force = len(feeder.pending) < (1 if recorder else context.batch_size)
            token, forced_by = self._forced(constrained) if may_force else (None, "")
            if token is None:
                if feeder.pending:
                    yield from feeder.decode(self.max_tokens - timer.tokens)
                    continue
                token = self.sampler.choose(feeder.logits())
            if context.weights.vocabulary.is_end(token) and not self.reader.ends_thought(token):
                return "end"
            yield from self._show(token, forced_by)
            feeder.add(token)
            is_full = len(feeder) > context.size
            if (finish := self._ending(constrained, is_full and self.stops_when_full)) or is_full:
                return finish
            if timer.tokens % _REPORT_EVERY == 0 and not self.cancel.is_set():
                yield self.context_use(len(feeder))
        return "cancelled"

    def _forced(self, constrained: Constrained | None) -> tuple[int | None, RemovedBy]:
        """Return the next token if there is no choice, and what has ruled out the others."""
        if self.budget and (token := self.budget.forced()) is not None:
            self.sampler.accept(token)
            return token, "sampler"
        token = constrained.forced() if constrained else None
        return token, "" if token is None else "format"

    def _show(self, token: int, forced_by: RemovedBy) -> Iterable[Event]:
        if self.budget:
            self.budget.count_token()
        self.timer.count_token()
        if not self.recorder:
            return self.feed(token)
        self.recorder.note(self.feeder.logits(), token, forced_by)
        return self.recorder.among(self.feed(token))

    def _ending(self, constrained: Constrained | None, is_full: bool) -> Finish | None:
        is_at_limit = self.timer.tokens == self.max_tokens
        if self.reader.stopped:
            return "stop"
        if constrained and (
            constrained.is_whole() if is_at_limit or is_full else constrained.is_over()
        ):
            return "end"
        return "length" if is_at_limit else "context" if is_full else None
