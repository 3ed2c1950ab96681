"""The common form of other apps' chats, and its conversion to Fireside's tree of messages."""

import hashlib
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, id_at, title_for
from fireside.values.messages import amended
from fireside.values.parts import Document
from fireside.values.text import well_formed

LEFT_OUT = "[left out: a picture or file]"
"""Stands for a message that had nothing else."""
_THOUGHT = re.compile(r"\A\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


class BrokenError(Exception):
    """A chat cannot be imported. The message says why, for the report."""


@dataclass(kw_only=True)
class ImportedMessage:
    """One of the app's messages. Any role but user, assistant and system is left out."""

    key: str
    parent: str | None
    role: str
    text: str = ""
    reasoning: str = ""
    reasoning_seconds: float = 0.0
    created: float | None = None
    model: str = ""
    attachments: tuple[Document, ...] = ()


@dataclass(frozen=True)
class Tree:
    """A chat, ready to be saved. Parents come first, and a taken id is replaced on saving."""

    record: ChatRecord
    nodes: list[Node]
    left_out: Counter[str] = field(default_factory=Counter)
    is_ours: bool = False
    """Whether its ids are those that the messages had in Fireside."""


@dataclass(kw_only=True)
class ForeignChat:
    """A chat as a reader found it, with messages that name their parents by the app's ids."""

    app: str
    key: str | None
    title: str = ""
    created: float | None = None
    updated: float | None = None
    pinned: bool = False
    system: str = ""
    head: str | None = None
    messages: list[ImportedMessage] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """What Fireside has no place for, by its noun."""

    def tree(self) -> Tree:
        """Convert the chat to Fireside's records."""
        times = [each.created for each in self.messages if each.created]
        created = self.created or min(times, default=self.updated or time.time())
        nodes, node_ids = self._nodes(created)
        first = next((each for each in nodes if each.role == "user"), None)
        opening = first.message if first else EMPTY_DRAFT
        # Without an id, a renamed chat comes in twice. That is better than two becoming one.
        names = [each.key for each in self.messages[:1]]
        identity = self.key or f"{self.created} {self.title} {names} {opening.content}"
        record = ChatRecord(
            id=id_for(f"{self.app} {identity}"),
            title=" ".join(self.title.split()) or title_for(opening),
            created=created,
            updated=self.updated or max(times, default=created),
            pinned=self.pinned,
            head=node_ids.get(self.head) or max((each.id for each in nodes), default=None),
            system=self.system or self._first_system_text(),
        )
        return Tree(record, nodes, self.left_out)

    def _first_system_text(self) -> str:
        texts = dict.fromkeys(it.text for it in self.messages if it.role == "system" and it.text)
        if len(texts) > 1:
            self.left_out["further system prompt"] += len(texts) - 1
        return next(iter(texts), "")

    def _nodes(self, began: float) -> tuple[list[Node], dict[str | None, int | None]]:
        """Also return the node that each message became, or follows if it became none."""
        nodes: dict[int, Node] = {}
        node_of: dict[str | None, Node | None] = {}
        # Reasoning that the app stored as a message of its own, until its answer is reached.
        pending_reasoning: dict[str | None, ImportedMessage | None] = {}
        newest_child: dict[int | None, int] = {}
        for imported, is_last in self._parents_first():
            parent, thought = node_of.get(imported.parent), pending_reasoning.get(imported.parent)
            node_of[imported.key], pending_reasoning[imported.key] = parent, thought
            if imported.role == "assistant":
                imported = _with_reasoning(imported, thought)
                if imported.reasoning and not imported.text and not is_last:
                    pending_reasoning[imported.key] = imported
                    continue
            if imported.role in ("user", "assistant") and (
                imported.text or imported.reasoning or imported.attachments
            ):
                node = self._node(imported, parent, began)
                node.id = max(node.id, newest_child.get(node.parent, node.parent or 0) + 1)
                while node.id in nodes:
                    node.id += 1
                newest_child[node.parent] = node.id
                node_of[imported.key], pending_reasoning[imported.key] = node, None
                nodes[node.id] = node
        return list(nodes.values()), {
            key: node.id if node else None for key, node in node_of.items()
        }

    def _node(self, imported: ImportedMessage, parent: Node | None, began: float) -> Node:
        created = imported.created or (parent.created if parent else began)
        setup = {"model": imported.model or self.app, "imported_from": self.app}
        message = amended(
            EMPTY_DRAFT,
            role=imported.role,
            content=imported.text,
            parts=imported.attachments,
            reasoning=imported.reasoning,
        )
        return Node(
            message,
            id=id_at(created),
            parent=parent.id if parent else None,
            reasoning_seconds=imported.reasoning_seconds,
            created=created,
            setup={} if imported.role == "user" else setup,
        )

    def _parents_first(self) -> Iterator[tuple[ImportedMessage, bool]]:
        """Yield each message, and whether it ends a reply. One whose parent is gone is a root."""
        known = {each.key: each for each in self.messages}
        children: dict[str | None, list[ImportedMessage]] = defaultdict(list)
        for imported in known.values():
            children[imported.parent if imported.parent in known else None].append(imported)
        waiting, count = _newest_first(children[None]), 0
        while waiting:
            imported, count = waiting.pop(), count + 1
            next_messages = children[imported.key]
            yield imported, all(each.role == "user" for each in next_messages)
            waiting += _newest_first(next_messages)
        if count < len(known):
            raise BrokenError("its messages follow each other in a circle")


def id_for(identity: str) -> str:
    """Return a chat id that is the same at every import."""
    return hashlib.sha256(well_formed(identity).encode()).hexdigest()[:16]


def _newest_first(versions: list[ImportedMessage]) -> list[ImportedMessage]:
    are_dated = all(each.created for each in versions)
    return sorted(versions, key=lambda imported: imported.created or 0 if are_dated else 0)[::-1]


def _with_reasoning(reply: ImportedMessage, earlier: ImportedMessage | None) -> ImportedMessage:
    """Return a reply with all its reasoning: from before it, and from tags in its text."""
    tagged = _THOUGHT.match(reply.text)
    parts = (earlier.reasoning if earlier else "", reply.reasoning, tagged[1] if tagged else "")
    return replace(
        reply,
        text=reply.text[tagged.end() :] if tagged else reply.text,
        reasoning="\n\n".join(filter(None, map(str.strip, parts))),
        reasoning_seconds=reply.reasoning_seconds + (earlier.reasoning_seconds if earlier else 0),
    )
