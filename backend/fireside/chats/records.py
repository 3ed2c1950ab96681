"""A chat is a tree of messages. These are its rows."""

import dataclasses
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from fireside.values.events import Reply
from fireside.values.messages import Message, Role

_TITLE_LENGTH = 60


def new_id() -> int:
    """Return an id that sorts by time. Made here, so that a message has one before it is saved."""
    return id_at(time.time())


def id_at(seconds: float) -> int:
    return round(seconds * 1_000_000) * 1024 + secrets.randbelow(1024)


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str
    note: str = ""
    """What of the file is not in `text`."""


@dataclass(frozen=True)
class Draft:
    text: str = ""
    attachments: tuple[Attachment, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text.strip() or self.attachments)

    def before(self, other: "Draft") -> "Draft":
        text = "\n\n".join(filter(None, (self.text, other.text)))
        return Draft(text, self.attachments + other.attachments)


@dataclass(eq=False, kw_only=True)
class Node:
    role: Role
    id: int = field(default_factory=new_id)
    parent: int | None = None
    text: str = ""
    reasoning: str = ""
    attachments: tuple[Attachment, ...] = ()
    created: float = field(default_factory=time.time)
    pinned: bool = False
    setup: dict[str, Any] = field(default_factory=dict)
    """For a reply: the model, template, system prompt and settings that made it."""
    outcome: Reply | None = None
    """For a reply that came to an end: how, with its seed and timings."""
    reasoning_seconds: float = 0.0

    def message(self, preface: str = "") -> Message:
        """`preface` goes after the files, so that they need not be read again once it is gone."""
        text = f"{preface}\n\n{self.text}" if preface else self.text
        content = with_attachments(text, self.attachments)
        return Message(self.role, content, reasoning=self.reasoning, pinned=self.pinned)

    def edited(self, text: str) -> "Node":
        """Return a new message with other text. No model made that, so it has no setup."""
        return dataclasses.replace(
            self, id=new_id(), created=time.time(), text=text, setup={}, outcome=None
        )

    def end(self, reply: Reply) -> None:
        self.outcome = dataclasses.replace(reply, text="", reasoning="")


@dataclass(eq=False, kw_only=True)
class ChatRecord:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    title: str = ""
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    pinned: bool = False
    head: int | None = None
    """The last message of the branch that is showing."""
    system: str = ""
    draft: Draft = field(default_factory=Draft)


@dataclass(frozen=True)
class Listing:
    """A chat in a list. From a search, it also has the message that matched."""

    id: str
    title: str
    updated: float
    pinned: bool
    message: int | None = None
    excerpt: str = ""


def with_attachments(text: str, attachments: tuple[Attachment, ...]) -> str:
    """Return a message as the model gets it: the files first, then the question about them."""
    files = (
        f'File: {each.name}\n"""\n{each.text.removesuffix(chr(10))}\n"""' for each in attachments
    )
    return "\n\n".join(filter(None, (*files, text)))


def title_for(draft: Draft) -> str:
    first_line = draft.text.strip()[:400].partition("\n")[0]
    title = " ".join(first_line.split()) or ", ".join(each.name for each in draft.attachments)
    if len(title) <= _TITLE_LENGTH:
        return title
    cut = title[:_TITLE_LENGTH]
    return f"{cut.rpartition(' ')[0] or cut}…"
