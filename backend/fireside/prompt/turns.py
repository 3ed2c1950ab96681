"""Reshaping a conversation for templates that accept less than a chat can hold."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from fireside.values.messages import Role


class Entry(NamedTuple):
    """A message on its way into a template."""

    role: Role
    content: str
    reasoning: str = ""


def alternating(entries: Sequence[Entry]) -> list[Entry]:
    """Join neighbours of one role, and begin with the user."""
    joined = []
    for role, group in itertools.groupby(entries, lambda entry: entry.role):
        _, contents, reasonings = zip(*group, strict=True)
        joined.append(Entry(role, "\n\n".join(contents), "\n\n".join(filter(None, reasonings))))
    return joined if joined[0].role == "user" else [Entry("user", ""), *joined]


def with_system_folded(system: str, entries: Sequence[Entry]) -> list[Entry]:
    """Put the system prompt at the head of the first user message."""
    first, *others = entries
    if first.role != "user":
        return [Entry("user", system), *entries]
    return [Entry("user", f"{system}\n\n{first.content}"), *others]
