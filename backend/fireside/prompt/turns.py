"""Reshaping a conversation for templates that accept less than a chat can hold."""

import itertools
from collections.abc import Sequence

from fireside.values.messages import Message


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Join neighbours of one role, but for results, and begin with the user."""
    joined: list[Message] = []
    for role, group in itertools.groupby(messages, lambda it: it.role):
        neighbours = list(group)
        joined += neighbours if role == "tool" else [_joined(neighbours)]
    return joined if joined[0].role == "user" else [Message("user", ""), *joined]


def with_system_folded(system: str, messages: Sequence[Message]) -> list[Message]:
    """Put the system prompt at the head of the first user message."""
    first, *others = messages
    if first.role != "user":
        return [Message("user", system), *messages]
    return [Message("user", f"{system}\n\n{first.full_text}"), *others]


def _joined(messages: list[Message]) -> Message:
    if len(messages) == 1:
        return messages[0]
    text = "\n\n".join(each.full_text for each in messages)
    reasoning = "\n\n".join(each.reasoning for each in messages if each.reasoning)
    return Message(messages[0].role, text, reasoning=reasoning, parts=messages[-1].tool_calls)
