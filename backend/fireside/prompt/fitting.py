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
    unseen: int = 0
    """Tokens of reasoning that filled the context at the time, and are not replayed."""
    characters: range = range(0)
    """Its place in the rendered text."""


@dataclass(frozen=True)
class Cut:
    """The turns that are dropped, and the tokens that a reply too long has lost of its own."""

    turns: tuple[TurnSpan, ...] = ()
    of_reply: range = range(0)

    @cached_property
    def spans(self) -> list[range]:
        return joined([*(turn.tokens for turn in self.turns), self.of_reply])


def joined(spans: Iterable[range]) -> list[range]:
    """Return ascending spans without the empty ones, and with those that touch made one."""
    result: list[range] = []
    for span in filter(None, spans):
        touches = result and result[-1].stop == span.start
        result.append(range(result.pop().start, span.stop) if touches else span)
    return result


def fit(turns: list[TurnSpan], length: int, context: int, overflow: Overflow) -> Cut:
    """Cut a chat of `length` tokens. The last of `turns` ends where its reply begins."""
    current = turns[-1].tokens
    dropped = _drop_turns(turns, length, context, overflow.share) if overflow.mode != "stop" else []
    gone = sum(len(turn.tokens) for turn in dropped)
    prompt = current.stop - gone
    too_long = length > context and overflow.mode == "stop"
    if prompt + SPARE_TOKENS > context or too_long:
        raise _refusal(turns, length - gone if too_long else prompt, context, overflow)
    step = max(1, int(overflow.share * (context - prompt)))
    excess = max(0, length - gone - context)
    return Cut(tuple(dropped), range(current.stop, current.stop + -(-excess // step) * step))


def _drop_turns(turns: list[TurnSpan], length: int, context: int, share: float) -> list[TurnSpan]:
    dropped: list[TurnSpan] = []
    droppable: deque[TurnSpan] = deque()
    gone, staying = 0, turns[0].tokens.start
    for turn in turns:
        peak = turn.tokens.stop + turn.unseen + SPARE_TOKENS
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


def _refusal(turns: list[TurnSpan], needed: int, context: int, overflow: Overflow) -> TooLongError:
    advice = ["Shorten it"]
    if overflow.mode == "stop" and needed > turns[0].tokens.start + len(turns[-1].tokens):
        advice.append("let old turns be dropped")
    elif any(turn.is_pinned for turn in turns[:-1]):
        advice.append("unpin a message")
    return TooLongError(
        f"This message takes {len(turns[-1].tokens):,} tokens, or {needed:,} with what must stay "
        f"beside it, and the model's context holds {context:,}. "
        f"{', '.join(advice)} or enlarge the context."
    )
