"""The one token loop."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from fireside.decode.constrained import ConstrainedSampler
from fireside.decode.feeder import TokenFeeder
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.decode.timer import TokenTimer
from fireside.values.cancel import Cancel
from fireside.values.events import Event, Finish

_REPORT_EVERY = 16


@dataclass(frozen=True)
class Room:
    """How far a reply may go."""

    limit: int
    make: Callable[[list[int]], Iterator[Event]] | None
    """Adds tokens to a full context. Without it, a full context ends the reply."""
    report: Callable[[int], Event]
    is_wanted: Callable[[], bool]
    """Whether someone else needs the context now."""
    lend: Callable[[list[int]], Iterator[Event]]
    """Lets them have it, then takes it back and adds the tokens."""


def generate(
    feed: TokenFeeder,
    chooser: Sampler | ConstrainedSampler,
    reader: ReplyReader,
    timer: TokenTimer,
    room: Room,
    cancel: Cancel,
) -> Generator[Event, None, Finish]:
    """Extend a context that is in sync, and return why that ended.

    Tokens are evaluated only once logits are needed, so forced ones go in one batch.
    """
    memory, guide = feed.memory, chooser if isinstance(chooser, ConstrainedSampler) else None
    while not cancel.is_set():
        token = guide.forced() if guide and len(feed.unread) < memory.batch_size else None
        if token is None:
            if feed.unread:
                feed.read(room.limit - timer.tokens)
                continue
            token = chooser.choose(feed.logits())
        if memory.weights.vocabulary.is_end(token):
            return "end"
        timer.count_token()
        yield from reader.feed(token)
        feed.add(token)
        is_full = len(feed) > memory.size
        if finish := _ending(guide, reader, timer.tokens == room.limit, is_full and not room.make):
            return finish
        if is_full and room.make:
            yield from room.make(feed.unread)
            feed.unread = []
        elif room.is_wanted():
            feed.drop_guesses()
            yield from room.lend(feed.unread)
            feed.unread = []
        if timer.tokens % _REPORT_EVERY == 0 and not cancel.is_set():
            yield room.report(len(feed))
    return "cancelled"


def _ending(
    guide: ConstrainedSampler | None, reader: ReplyReader, is_at_limit: bool, is_full: bool
) -> Finish | None:
    if reader.stopped:
        return "stop"
    if guide and (guide.is_whole() if is_at_limit or is_full else guide.is_over()):
        return "end"
    return "length" if is_at_limit else "context" if is_full else None
