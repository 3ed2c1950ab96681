"""The one token loop."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field

from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.memory.context import Context
from fireside.values.cancel import Cancel
from fireside.values.events import Event, Finish

_REPORT_EVERY = 16


@dataclass
class Pace:
    """Counts a reply's tokens, and times them from the start of the turn."""

    tokens: int = 0
    first_token_seconds: float = 0.0
    _last_token_seconds: float = 0.0
    _began: float = field(default_factory=time.perf_counter)

    def count_token(self) -> None:
        self._last_token_seconds = time.perf_counter() - self._began
        if not self.tokens:
            self.first_token_seconds = self._last_token_seconds
        self.tokens += 1

    @property
    def tokens_per_second(self) -> float:
        elapsed = self._last_token_seconds - self.first_token_seconds
        return (self.tokens - 1) / elapsed if elapsed else 0.0


def generate(
    context: Context,
    sampler: Sampler,
    reader: ReplyReader,
    pace: Pace,
    *,
    limit: int | None,
    make_room: Callable[[int], Iterator[Event]] | None,
    report_use: Callable[[int], Event],
    cancel: Cancel,
) -> Generator[Event, None, Finish]:
    """Extend a context that is in sync, a token at a time, and return why that ended.

    `make_room` adds a token to a full context; without it, a full context ends the reply.
    """
    vocabulary = context.memory.weights.vocabulary
    while not cancel.is_set():
        token = sampler.choose(context.memory.logits())
        if vocabulary.is_end(token):
            return "end"
        pace.count_token()
        yield from reader.feed(token)
        if reader.stopped:
            return "stop"
        if pace.tokens == limit:
            return "length"
        if len(context.tokens) < context.memory.size:
            context.extend([token], cancel)
        elif make_room:
            yield from make_room(token)
        else:
            return "context"
        if pace.tokens % _REPORT_EVERY == 0 and not cancel.is_set():
            yield report_use(len(context.tokens))
    return "cancelled"
