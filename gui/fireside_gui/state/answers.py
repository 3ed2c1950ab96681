"""Answers and steps, which group the messages of a branch once a model calls tools.

A step is a reply with the results of its calls. An answer is the steps that follow from each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fireside.chats import words
from fireside.chats.records import Node
from fireside.values.tool_history import waiting_calls, with_results
from fireside.values.tools import ToolCall


class Calls(NamedTuple):
    """The calls that show with a message. Each shows where its result is, or is to come."""

    answered: ToolCall | None = None
    """For a result: its call, unless that is gone."""
    unanswered: tuple[ToolCall, ...] = ()
    """For the last message of a step: the calls that have no result."""


def answer_at(nodes: Sequence[Node], at: int) -> Sequence[Node]:
    """Return the answer that a message is in. A user's message stands alone."""
    start, end = at, at + 1
    while start and leads_to(nodes[start - 1], nodes[start]):
        start -= 1
    while end < len(nodes) and leads_to(nodes[end - 1], nodes[end]):
        end += 1
    return nodes[start:end]


def step_up_to(nodes: Sequence[Node], at: int) -> Sequence[Node]:
    """Return a message and, if it is a result, the reply and the results before it."""
    start = at
    while start and nodes[start].role == "tool":
        start -= 1
    return nodes[start : at + 1]


def calls_at(nodes: Sequence[Node], at: int) -> Calls:
    """Return the calls that show with a message."""
    reply, *results = step = [each.message for each in step_up_to(nodes, at)]
    if not reply.tool_calls:
        return Calls()
    pairs = zip(reply.tool_calls, with_results(reply, results)[1:], strict=True)
    answered = next((call for call, result in pairs if result is step[-1]), None)
    goes_on = any(each.role == "tool" for each in nodes[at + 1 : at + 2])
    return Calls(answered, () if goes_on else waiting_calls(step))


def is_only_calls(nodes: Sequence[Node], at: int) -> bool:
    """Return whether a reply has nothing to show besides what shows with its results."""
    it = nodes[at].message
    has_more = it.content.strip() or it.reasoning or it.images or it.cut_calls
    return bool(it.tool_calls) and not (has_more or calls_at(nodes, at).unanswered)


def showing(nodes: Sequence[Node], at: int, query: str) -> tuple[Node, str]:
    """Return the message with which a search's match in this one shows, and the matched text."""
    for later in range(at, len(nodes)):
        if later > at and nodes[later].role != "tool":
            break
        answered, unanswered = calls_at(nodes, later)
        calls = [answered, *unanswered] if answered else unanswered
        texts = [f"{it.name} {it.text}" for it in calls]
        texts += [f"{it.name} {it.arguments}" for it in nodes[later].message.cut_calls]
        for text in (nodes[at].text if later == at else "", *texts):
            if place := words.locate(text, query):
                return nodes[later], text[place.start : place.stop]
    return nodes[at], ""


def leads_to(before: Node, node: Node) -> bool:
    """Return whether a message belongs to the same answer as the one before it."""
    roles, it = {before.role, node.role}, node.message
    # ChatGPT keeps a call apart from the text that announces it.
    is_imported_call = "imported_from" in node.setup and bool(it.tool_calls) and not it.content
    return ("tool" in roles or is_imported_call) and "user" not in roles
