"""Making Fireside's messages of another app's, which may be more or fewer."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from fireside.chats.importing.markup import paragraphs, titled
from fireside.chats.importing.message import ImportedMessage
from fireside.chats.importing.pictures import with_marked
from fireside.chats.importing.tool_use import Call, Prose, Result, Steps
from fireside.chats.records import Node, draft_of, id_at
from fireside.values.messages import amended
from fireside.values.text import well_formed

_THOUGHT = re.compile(r"\A\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
_ROLES = {"human": "user", "model": "assistant", "developer": "system", "function": "tool"}


class Flattened(NamedTuple):
    """A reply that used tools, as the one message that earlier versions made of it."""

    node: Node
    later_steps: list[int]
    """The ids of the messages that it is now, after the first."""


class Nodes:
    """The nodes for messages that come parents first. Each reply gets `setup`, with its model."""

    def __init__(self, ordered: list[ImportedMessage], began: float, setup: dict[str, Any]) -> None:
        self.by_id: dict[int, Node] = {}
        self.by_key: dict[str | None, Node | None] = {}
        """The last node that each message became, or else the one that it follows."""
        self.released_texts: dict[int, str] = {}
        self.flattened: dict[int, Flattened] = {}
        self._began, self._setup = began, setup
        self._newest_child: dict[int | None, int] = {}
        self._open_calls: dict[Node | None, list[Call]] = {}
        self._answered = {it.parent for it in ordered if _begins_with_a_result(it)}
        # The start of a reply that the app stored as several messages, until its end is reached.
        unfinished: dict[str | None, ImportedMessage | None] = {}
        continued = _followed_by_a_reply(ordered)
        for imported in ordered:
            parent, start = self.by_key.get(imported.parent), unfinished.get(imported.parent)
            self.by_key[imported.key], unfinished[imported.key] = parent, start
            if imported.role == "assistant":
                is_start = imported.is_partial or not imported.text
                imported = _joined(start, imported)
                if is_start and imported.key in continued:
                    unfinished[imported.key] = imported
                    continue
            if imported.role != "system" and not imported.is_blank:
                self.by_key[imported.key] = self._add(imported, parent)
                unfinished[imported.key] = None

    def _add(self, imported: ImportedMessage, parent: Node | None) -> Node | None:
        """Add a message, or each step of a reply that used tools. Return the last node."""
        text = paragraphs(imported.text, imported.list_of_sources())
        message = draft_of(text, imported.attachments)
        whole = Node(
            amended(message, role=imported.role, reasoning=imported.reasoning),
            created=imported.created or (parent.created if parent else self._began),
            reasoning_seconds=imported.reasoning_seconds,
        )
        if imported.role != "user":
            whole.setup = self._setup | ({"model": imported.model} if imported.model else {})
        messages, left_open = [whole.message], list[Call]()
        if imported.uses_tools:
            events = [*imported.events, Prose(imported.list_of_sources(), "")]
            steps = Steps(events, self._open_calls.get(parent, ()))
            left_open = steps.unanswered if imported.key in self._answered else []
            messages = list(steps.messages(left_open))
        messages = [with_marked(each, imported.marked) for each in messages]
        ids: list[int] = []
        timed = next((it for it in messages if it.reasoning), messages[-1] if messages else None)
        for message in messages:
            seconds = whole.reasoning_seconds if message is timed else 0
            parent = self._place(replace(whole, message=message, reasoning_seconds=seconds), parent)
            self.released_texts[parent.id] = "" if ids else well_formed(imported.released_text)
            ids.append(parent.id)
        if ids and imported.uses_tools:
            whole.message = with_marked(whole.message, imported.marked)
            self.flattened[ids[0]] = Flattened(replace(whole, id=ids[0]), ids[1:])
            self._open_calls[parent] = left_open
        return parent

    def _place(self, node: Node, parent: Node | None) -> Node:
        node.parent = parent.id if parent else None
        after = self._newest_child.get(node.parent, node.parent or 0)
        node.id = max(id_at(node.created), after + 1)
        while node.id in self.by_id:
            node.id += 1
        self._newest_child[node.parent], self.by_id[node.id] = node.id, node
        return node


def with_known_role(message: ImportedMessage) -> ImportedMessage:
    """Return it flattened, as the user's, the system's, or a reply with its reasoning apart."""
    role = _ROLES.get(message.role.lower(), message.role.lower())
    if role in ("user", "system"):
        return replace(message.flattened(), role=role, events=[])
    if role == "tool":
        result, message = message.text, replace(message, text="", events=[*message.events])
        message.add_result(result, message.answers)
    reply = message.flattened()
    reply.role, reply.released_text = "assistant", _split(message.released_text)[1]
    if role in ("assistant", "tool"):
        reply.text, reply.reasoning = _untagged(Prose(reply.text, reply.reasoning))
        reply.events = [_untagged(it) if isinstance(it, Prose) else it for it in reply.events]
    elif reply.text:
        reply.text = titled(f"Message from {message.role or 'an unknown sender'}", reply.text)
        reply.events = [Prose(reply.text, reply.reasoning)]
    return reply


def _untagged(prose: Prose) -> Prose:
    thought, text = _split(prose.text)
    return Prose(text, paragraphs(prose.reasoning.strip(), thought.strip()))


def _begins_with_a_result(message: ImportedMessage) -> bool:
    return bool(message.events) and isinstance(message.events[0], Result)


def _split(text: str) -> tuple[str, str]:
    """Return the reasoning that a reply holds in tags, and the rest."""
    tagged = _THOUGHT.match(text)
    return (tagged[1], text[tagged.end() :]) if tagged else ("", text)


def _followed_by_a_reply(ordered: list[ImportedMessage]) -> set[str | None]:
    """Return the messages that a reply follows, directly or after some that show nothing."""
    keys: set[str | None] = set()
    for each in reversed(ordered):
        is_passed_over = each.is_blank or each.role == "system"
        if each.key in keys if is_passed_over else each.role == "assistant":
            keys.add(each.parent)
    return keys


def _joined(start: ImportedMessage | None, rest: ImportedMessage) -> ImportedMessage:
    if start is None:
        return rest
    return replace(
        rest,
        text=paragraphs(start.text, rest.text),
        reasoning=paragraphs(start.reasoning, rest.reasoning),
        reasoning_seconds=start.reasoning_seconds + rest.reasoning_seconds,
        model=rest.model or start.model,
        sources=start.sources | rest.sources,
        marked=start.marked | rest.marked,
        events=[*start.events, *rest.events],
    )
