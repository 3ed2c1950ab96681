"""Pairing the calls in a conversation with their results."""

import re
from collections.abc import Iterator, Sequence

from fireside.values.messages import Message, amended
from fireside.values.tools import ToolCall

NOT_RUN = "This call was not run."


def waiting_calls(messages: Sequence[Message]) -> tuple[ToolCall, ...]:
    """Return the calls of the last reply that have no result, if only results follow it."""
    at = len(messages)
    while at and messages[at - 1].role == "tool":
        at -= 1
    pairs = _paired(messages[at - 1].tool_calls, messages[at:]) if at else ()
    return tuple(call for call, result in pairs if result is None)


def earlier_results(messages: Sequence[Message]) -> list[int]:
    """Return the indexes of the last turn's results, but for those of its last calls."""
    start = max((at for at, it in enumerate(messages) if it.role == "user"), default=0)
    end = max((at for at, it in enumerate(messages) if it.tool_calls), default=0)
    return [at for at in range(start, end) if messages[at].role == "tool"]


def with_results(message: Message, later: Sequence[Message]) -> list[Message]:
    """Return a reply and one result for each of its calls, in order, as templates demand.

    `later` are the messages of the role `tool` that follow it.
    """
    pairs = _paired(message.tool_calls, later)
    return [message, *(it or Message.result_of(call, NOT_RUN, "declined") for call, it in pairs)]


def well_paired(messages: Sequence[Message]) -> list[Message]:
    """Return a conversation in which each call has a result, and each result a call.

    Deleting or editing a message can part them. A result without a call becomes the user's text.
    """
    if not any(each.role == "tool" or each.tool_calls for each in messages):
        return list(messages)
    paired: list[Message] = []
    at = 0
    while at < len(messages):
        end = at + 1
        while end < len(messages) and messages[end].role == "tool":
            end += 1
        whole = (
            []
            if messages[at].role == "tool"
            else with_results(messages[at], messages[at + 1 : end])
        )
        used = set(map(id, whole))
        paired += [*whole, *(_as_text(each) for each in messages[at:end] if id(each) not in used)]
        at = end
    return paired


def result_as_text(result: Message) -> str:
    """Return a result for a user's message, between quotes that it cannot close."""
    name, text = result.result.name if result.result else "", result.full_text
    quotes = '"' * max([3, *(len(run) + 1 for run in re.findall('"{3,}', text))])
    return f"Result of {name or 'a tool'}:\n{quotes}\n{text}\n{quotes}"


def _paired(
    calls: Sequence[ToolCall], results: Sequence[Message]
) -> Iterator[tuple[ToolCall, Message | None]]:
    """Some servers give all of a reply's calls one id, so each result is used only once."""
    unused = list(results)
    for call in calls:
        at = next(
            (at for at, it in enumerate(unused) if it.result and it.result.call == call.id), None
        )
        yield call, None if at is None else unused.pop(at)


def _as_text(result: Message) -> Message:
    return amended(
        result, role="user", content=result_as_text(result), parts=(), parse_special=False
    )
