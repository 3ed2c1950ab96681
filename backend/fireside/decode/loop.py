"""The one token loop."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field

from fireside.decode.feed import Feed
from fireside.decode.guide import Guide
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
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


@dataclass(frozen=True)
class Room:
    """How far a reply may go."""

    limit: int
    make: Callable[[list[int]], Iterator[Event]] | None
    """Adds tokens to a full context. Without it, a full context ends the reply."""
    report: Callable[[int], Event]


def generate(
    feed: Feed,
    chooser: Sampler | Guide,
    reader: ReplyReader,
    pace: Pace,
    room: Room,
    cancel: Cancel,
) -> Generator[Event, None, Finish]:
    """Extend a context that is in sync, and return why that ended.

    Tokens are evaluated only once logits are needed, so forced ones go in one batch.
    """
    memory, guide = feed.memory, chooser if isinstance(chooser, Guide) else None
    while not cancel.is_set():
        token = guide.forced() if guide and len(feed.unread) < memory.batch_size else None
        if token is None:
            if feed.unread:
                feed.read(room.limit - pace.tokens)
                continue
            token = chooser.choose(feed.logits())
        if memory.weights.vocabulary.is_end(token):
            return "end"
        pace.count_token()
        yield from reader.feed(token)
        feed.add(token)
        is_full = len(feed) > memory.size
        if finish := _ending(guide, reader, pace.tokens == room.limit, is_full and not room.make):
            return finish
        if is_full and room.make:
            yield from room.make(feed.unread)
            feed.unread = []
        if pace.tokens % _REPORT_EVERY == 0 and not cancel.is_set():
            yield room.report(len(feed))
    return "cancelled"


def _ending(
    guide: Guide | None, reader: ReplyReader, is_at_limit: bool, is_full: bool
) -> Finish | None:
    if reader.stopped:
        return "stop"
    if guide and (guide.is_whole() if is_at_limit or is_full else guide.is_over()):
        return "end"
    return "length" if is_at_limit else "context" if is_full else None
