"""Counting a phrase in every message of a branch, as the message reads on the screen."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from fireside.chats.records import Node
from fireside.values.parts import Part
from fireside_gui.chat.call_parts import CallDisplay, open_call_parts, result_details
from fireside_gui.chat.message_body import MessageBody
from fireside_gui.chat.picture_parts import picture_parts
from fireside_gui.state.answers import calls_at
from fireside_gui.text.matching import searchable

_SLICE_SECONDS = 0.012


class Match(NamedTuple):
    """One match. Matches sort in the order in which they are read."""

    message: int
    is_past_reasoning: bool
    number: int
    """Among those in the message's reasoning, or among those in its text."""


class _Texts(NamedTuple):
    key: tuple[int, int, Sequence[Part], CallDisplay]
    sections: tuple[str, str]
    """The folded reasoning or result, and the folded text with any calls that have no result."""


class BranchSearch:
    """Keeps each message's text without its markup, so that only the first search parses."""

    def __init__(self) -> None:
        self._texts: dict[int, _Texts] = {}
        self._latest: tuple[Node, MessageBody] | None = None
        """The message that was parsed last. If it is a reply that grows, only its end is next."""

    def prepare(self, nodes: list[Node]) -> bool:
        """Parse messages for less than a frame. Return whether all of them are ready."""
        deadline = time.monotonic() + _SLICE_SECONDS
        has_worked = False
        for at, node in enumerate(nodes):
            known = self._texts.get(node.id)
            calls = CallDisplay(calls_at(nodes, at), "waiting" if node is nodes[-1] else "")
            key = (len(node.reasoning), len(node.text), node.message.parts, calls)
            if known is None or known.key != key:
                if has_worked and time.monotonic() > deadline:
                    return False
                self._texts[node.id], has_worked = _Texts(key, self._sections(node, calls)), True
        return True

    def matches(self, nodes: list[Node], phrase: str) -> list[Match]:
        """Return the matches of a folded phrase in messages that have been prepared."""
        return [
            Match(node.id, bool(section), number)
            for node in nodes
            for section, text in enumerate(self._texts[node.id].sections)
            for number in range(text.count(phrase))
        ]

    def _sections(self, node: Node, calls: CallDisplay) -> tuple[str, str]:
        if self._latest is None or self._latest[0] is not node:
            self._latest = node, MessageBody(node, None)
        body, pictures = self._latest[1], picture_parts(node.message)
        if node.role == "user":
            return "", searchable(pictures + body.bubble(is_unfolded=True))
        cards = list(open_call_parts(node, calls))
        if node.role == "tool":
            details = result_details(node, calls.calls.answered)
            return searchable(details), searchable(pictures + cards)
        answer = pictures + body.answer(is_writing=False)
        return searchable(body.reasoning()), searchable(answer + cards)
