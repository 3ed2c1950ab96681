"""Deciding what the model no longer sees, when a chat outgrows its context.

The decision replays the chat from its start, so it depends only on the messages and the settings,
and a later turn repeats every earlier cut.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from fireside.values.errors import TooLongError
from fireside.values.overflow import Overflow

SPARE_TOKENS = 4


@dataclass(frozen=True)
class TurnSpan:
    """A user's message and all up to the next one: the unit that is dropped."""

    tokens: range
    messages: range
    """Their indexes in the conversation."""
    is_pinned: bool = False
    characters: range = range(0)
    """Its place in the rendered text."""


@dataclass(frozen=True)
class Cut:
    """The turns that are dropped, and the tokens that a reply too long has lost of its own."""

    turns: tuple[TurnSpan, ...] = ()
    of_reply: tuple[range, ...] = ()

    @cached_property
    def spans(self) -> list[range]:
        return joined([*(turn.tokens for turn in self.turns), *self.of_reply])

    def sparing(self, markers: Iterable[range], length: int) -> "Cut":
        """Return a cut of as many tokens that leaves the reply its `markers`, if there is room."""
        [lost], spans = self.of_reply, []
        for marker in markers:
            if lost.start <= marker.start < lost.stop:
                spans.append(range(lost.start, marker.start))
                lost = range(marker.stop, lost.stop + len(marker))
        return Cut(self.turns, tuple(joined([*spans, lost]))) if lost.stop < length else self


def joined(spans: Iterable[range]) -> list[range]:
    """Return ascending spans without the empty ones, and with those that touch made one."""
    result: list[range] = []
    for span in filter(None, spans):
        touches = result and result[-1].stop == span.start
        result.append(range(result.pop().start, span.stop) if touches else span)
    return result


def fit(
    turns: list[TurnSpan],
    length: int,
    context: int,
    overflow: Overflow,
    *,
    has_tools: bool = False,
    ends_with_images: bool = False,
) -> Cut:
    """Cut a chat of `length` tokens. The last of `turns` ends where its reply begins."""
    current = turns[-1].tokens
    dropped = _drop_turns(turns, length, context, overflow.share) if overflow.mode != "stop" else []
    gone = sum(len(turn.tokens) for turn in dropped)
    prompt = current.stop - gone
    too_long = length > context and overflow.mode == "stop"
    if prompt + SPARE_TOKENS > context or too_long:
        raise _refusal(turns, length, context, overflow, has_tools, ends_with_images)
    step = max(1, int(overflow.share * (context - prompt)))
    excess = max(0, length - gone - context)
    lost = range(current.stop, current.stop + -(-excess // step) * step)
    return Cut(tuple(dropped), (lost,) if lost else ())


def _drop_turns(turns: list[TurnSpan], length: int, context: int, share: float) -> list[TurnSpan]:
    dropped: list[TurnSpan] = []
    droppable: deque[TurnSpan] = deque()
    gone, staying = 0, turns[0].tokens.start
    for turn in turns:
        peak = turn.tokens.stop + SPARE_TOKENS
        if turn is turns[-1]:
            peak = max(peak, length)
        while peak - gone > context and droppable:
            goal = gone + max(1, share * (context - staying))
            while droppable and gone < goal:
                dropped.append(droppable.popleft())
                gone += len(dropped[-1].tokens)
        if turn.is_pinned:
            staying += len(turn.tokens)
        else:
            droppable.append(turn)
    return dropped


def _refusal(
    turns: list[TurnSpan],
    length: int,
    context: int,
    overflow: Overflow,
    has_tools: bool,
    ends_with_images: bool,
) -> TooLongError:
    """Account for every token that needs room, and say which of them the user can do without."""
    *earlier, current = turns
    stops, head = overflow.mode == "stop", turns[0].tokens.start
    staying = sum(len(turn.tokens) for turn in earlier if stops or turn.is_pinned)
    reply = length - current.tokens.stop if stops else 0
    others = {
        f"for the system prompt{', the tools' * has_tools} and the template": head,
        "for earlier messages" if stops else "for pinned messages": staying,
        "for the reply so far" if reply > SPARE_TOKENS else "to begin a reply": max(
            reply, SPARE_TOKENS
        ),
    }
    *firsts, last = (f"{count:,} {use}" for use, count in others.items() if count)
    advice = ["Remove a picture from it", "shorten it"] if ends_with_images else ["Shorten it"]
    if head > context // 4:
        advice.append("choose fewer tools" if has_tools else "shorten the system prompt")
    if staying:
        advice.append("let old turns be dropped" if stops else "unpin a message")
    return TooLongError(
        f"This message takes {len(current.tokens):,} tokens. "
        f"With {', '.join(firsts)}{' and ' if firsts else ''}{last}, that makes "
        f"{len(current.tokens) + sum(others.values()):,}, and the model's context holds "
        f"{context:,}. {', '.join(advice)} or enlarge the context."
    )
