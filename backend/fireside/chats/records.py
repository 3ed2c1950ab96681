"""The records of a saved chat, which is a tree of messages, and the rules for ids and titles."""

import dataclasses
import itertools
import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fireside.chats.probabilities import Probabilities
from fireside.values.events import Reply
from fireside.values.messages import Message, Role, amended
from fireside.values.parts import Document, Image, Part
from fireside.values.tools import CutCall, ToolCall

EMPTY_DRAFT = Message("user", "")
TRASH_DAYS = 30
TITLE_LENGTH = 60


def new_id() -> int:
    """Return an id that sorts by time. Made here, so that a message has one before it is saved."""
    return id_at(time.time())


def id_at(seconds: float) -> int:
    """Return a message id for a time, with random low bits to keep simultaneous ones apart."""
    return round(seconds * 1_000_000) * 1024 + secrets.randbelow(1024)


@dataclass(eq=False)
class Node:
    """A message's place in a chat's tree, and how the message was made."""

    message: Message
    _: KW_ONLY
    id: int = field(default_factory=new_id)
    parent: int | None = None
    created: float = field(default_factory=time.time)
    setup: dict[str, Any] = field(default_factory=dict)
    """For a reply: the model, template, system prompt and settings that made it."""
    outcome: Reply | None = None
    """For a reply that came to an end: how, with its seed and timings."""
    reasoning_seconds: float = 0.0
    probabilities: Probabilities | None = None
    """For a reply that was recorded or scored: how likely each of its tokens was."""

    @property
    def role(self) -> Role:
        return self.message.role

    @property
    def text(self) -> str:
        return self.message.content

    @property
    def reasoning(self) -> str:
        return self.message.reasoning

    @property
    def pinned(self) -> bool:
        return self.message.pinned

    def append(self, text: str, reasoning: str) -> None:
        """Add streamed text to a reply."""
        self.message = amended(
            self.message, content=self.text + text, reasoning=self.reasoning + reasoning
        )

    def set_calls(self, calls: Iterable[ToolCall | CutCall]) -> None:
        """Give a reply these calls, in place of any that it had."""
        others = (it for it in self.message.parts if not isinstance(it, ToolCall | CutCall))
        self.message = amended(self.message, parts=(*others, *calls))

    def edited(self, message: Message) -> "Node":
        """Return a new node with a changed message. No model made that, so it has no setup."""
        return Node(message, parent=self.parent, reasoning_seconds=self.reasoning_seconds)

    def end(self, reply: Reply) -> None:
        """Record how a reply ended. Its text and its calls are in `message` already."""
        self.outcome = dataclasses.replace(
            reply, text="", reasoning="", tool_calls=(), cut_calls=()
        )


@dataclass(eq=False, kw_only=True)
class ChatRecord:
    """What is stored about a chat besides its messages."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    title: str = ""
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    pinned: bool = False
    head: int | None = None
    """The last message of the branch that is showing."""
    system: str = ""
    draft: Message = EMPTY_DRAFT
    """What the user has written and not sent."""
    setup: dict[str, Any] = field(default_factory=dict)
    """The model and the settings for its next reply, besides `system`."""
    folder: str = ""
    archived: bool = False
    shows_confidence: bool = False
    """Whether its replies are shaded by probability, and new ones recorded for that."""


@dataclass(frozen=True)
class Listing:
    """A chat in a list. From a search, it also has the message that matched."""

    id: str
    title: str
    updated: float
    pinned: bool
    message: int | None = None
    excerpt: str = ""
    folder: str = ""
    archived: bool = False
    deleted: float | None = None
    """When it went to the trash, if it is there."""


@dataclass(frozen=True)
class Folder:
    """A folder in a list. Its `count` leaves out archived and deleted chats."""

    name: str
    count: int
    is_expanded: bool


def draft_of(text: str, parts: Iterable[Part] = ()) -> Message:
    """Return an unsent message of the user's, of any size."""
    return amended(EMPTY_DRAFT, content=text, parts=tuple(parts))


def joined_drafts(*drafts: Message) -> Message:
    """Return one draft with the text and the parts of several, in order."""
    text = "\n\n".join(each.content for each in drafts if each.content)
    return draft_of(text, (part for each in drafts for part in each.parts))


def duplicate(
    chat: ChatRecord, nodes: Iterable[Node], free_ids: Iterator[int] | None = None
) -> tuple[ChatRecord, list[Node]]:
    """Return a copy of a chat and its messages, with new ids that sort as the old ones do.

    Copies that are made together must share `free_ids`: on Windows the clock ticks every 16 ms.
    """
    nodes, free_ids = sorted(nodes, key=lambda node: node.id), free_ids or itertools.count(new_id())
    ids: dict[int | None, int] = {node.id: next(free_ids) for node in nodes}
    fresh = ChatRecord()
    record = dataclasses.replace(
        chat,
        id=fresh.id,
        title=chat.title and f"{chat.title} (copy)",
        created=fresh.created,
        updated=fresh.updated,
        head=ids.get(chat.head),
    )
    return record, [
        dataclasses.replace(node, id=ids[node.id], parent=ids.get(node.parent)) for node in nodes
    ]


def title_for(message: Message) -> str:
    """Return a chat's title from its first message: the first line, or else the files' names."""
    first_line = message.content.strip()[:400].partition("\n")[0]
    files = (each.name for each in message.parts if isinstance(each, Document | Image))
    title = " ".join(first_line.split()) or ", ".join(files)
    if len(title) <= TITLE_LENGTH:
        return title
    cut = title[:TITLE_LENGTH]
    return f"{cut.rpartition(' ')[0] or cut}…"
