"""`Message`, the one type that travels from the composer to the database to the template."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from fireside.values.errors import InputError
from fireside.values.parts import Document, Image, Part, TextPart
from fireside.values.sources import Sources
from fireside.values.text import checked_text
from fireside.values.tools import CutCall, Status, ToolCall, ToolResult

Role = Literal["system", "user", "assistant", "tool"]
MAX_MESSAGE_BYTES = 20_000_000
MAX_DOCUMENT_BYTES = 100_000_000
_ROLES = get_args(Role)


@dataclass(frozen=True)
class Message:
    """One message: its own text in `content`, and before that any `parts`, such as documents.

    A reply's tool calls are parts too, but follow its text. No text yields control tokens, unless
    `parse_special` is set. A `pinned` message is never dropped from a full context, nor is the
    rest of its turn.
    """

    role: Role
    content: str
    _: KW_ONLY
    parts: Sequence[Part] = ()
    reasoning: str = ""
    parse_special: bool = False
    pinned: bool = False

    def __post_init__(self) -> None:
        _normalize(self)
        check_size(self)

    @classmethod
    def result_of(cls, call: ToolCall, text: str, status: Status = "ok") -> Self:
        """Return the message that tells the model what came of a call."""
        return cls("tool", text, parts=(ToolResult(call.id, call.name, status),))

    @functools.cached_property
    def full_text(self) -> str:
        """The message as text: each part, then `content`, between blank lines."""
        check_size(self)
        return _joined([part for part in self.parts if isinstance(part, TextPart)], self.content)

    @property
    def segments(self) -> list[str | Image]:
        """The message for a model that can see: its pictures, and any text around them."""
        if not self.shown_images:
            return [self.full_text]
        check_size(self)
        segments: list[str | Image] = []
        texts: list[TextPart] = []
        for part in self.parts:
            if isinstance(part, Image):
                segments += ["\n\n".join(each.for_model() for each in texts), part]
                texts = []
            elif isinstance(part, TextPart):
                texts.append(part)
        return list(filter(None, [*segments, _joined(texts, self.content)]))

    @property
    def images(self) -> tuple[Image, ...]:
        """The parts that are pictures."""
        return tuple(part for part in self.parts if isinstance(part, Image))

    @property
    def shown_images(self) -> tuple[Image, ...]:
        """Those that a model is shown. Models take none in their own replies or a system prompt."""
        return self.images if self.parts and self.role in ("user", "tool") else ()

    @property
    def documents(self) -> tuple[Document, ...]:
        """The parts that are attached files."""
        return tuple(part for part in self.parts if isinstance(part, Document))

    @property
    def sources(self) -> Sources | None:
        """What was found for this message, if anything was searched."""
        return next((part for part in self.parts if isinstance(part, Sources)), None)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The finished calls that a reply has made."""
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def cut_calls(self) -> tuple[CutCall, ...]:
        """The calls that a reply did not finish. The model does not see them."""
        return tuple(part for part in self.parts if isinstance(part, CutCall))

    @property
    def result(self) -> ToolResult | None:
        """Which call a message of the role `tool` answers, and how that went."""
        return next((part for part in self.parts if isinstance(part, ToolResult)), None)

    @property
    def can_be_continued(self) -> bool:
        """Whether, at the end of a conversation, the model goes on with it and not after it."""
        return self.role == "assistant" and not self.tool_calls

    @property
    def is_blank(self) -> bool:
        """Whether it holds nothing but white space."""
        return not (self.parts or self.content.strip() or self.reasoning.strip())


_FIELDS = tuple(each.name for each in fields(Message))


def amended(message: Message, **changes: Any) -> Message:
    """Like `dataclasses.replace`, but at any size: typed or stored text is never refused.

    The size limit applies once the message is put into a prompt.
    """
    copy = object.__new__(Message)
    vars(copy).update({name: getattr(message, name) for name in _FIELDS}, **changes)
    _normalize(copy)
    return copy


def as_written(message: Message) -> Message:
    """Return a user's message as it was before any document was searched for it."""
    return with_searched(message, ())


def with_searched(message: Message, documents: Collection[Document]) -> Message:
    """Return a message without its sources, and with only these documents marked as searched."""
    parts = tuple(
        part.with_search(part.with_search(False) in documents)
        if isinstance(part, Document)
        else part
        for part in message.parts
        if not isinstance(part, Sources)
    )
    return message if parts == message.parts else amended(message, parts=parts)


def with_sources(message: Message, sources: Sources) -> Message:
    """They go last, so that the documents before them stay in the KV cache when they change."""
    return amended(message, parts=(*message.parts, sources))


def searched_documents(messages: Sequence[Message], dropped: Collection[int]) -> list[Document]:
    """Return the documents that the model cannot see: too long, or in a message that is dropped."""
    gone = set(dropped)
    seen_or_not = [
        (it.with_search(False), not it.is_searched and at not in gone)
        for at, message in enumerate(messages)
        if message.parts
        for it in message.documents
    ]
    in_view = {document for document, is_seen in seen_or_not if is_seen}
    return list(dict.fromkeys(each for each, _ in seen_or_not if each not in in_view))


def check_size(message: Message) -> None:
    """Raise `InputError` if a message is too large to be put into a prompt."""
    in_parts = sum(map(_size_in_prompt, message.parts)) if message.parts else 0
    if max(in_parts + _size(message.content), _size(message.reasoning)) > MAX_MESSAGE_BYTES:
        raise InputError("The message is over the limit of 20 MB of text.")


def with_reply(messages: Sequence[Message], text: str, reasoning: str) -> tuple[Message, ...]:
    """Return the conversation with a new reply, or with its last one continued."""
    if messages and (last := messages[-1]).can_be_continued:
        whole = replace(last, content=last.content + text, reasoning=last.reasoning + reasoning)
        return (*messages[:-1], whole)
    if not text and not reasoning:
        return tuple(messages)
    return (*messages, Message("assistant", text, reasoning=reasoning))


def _joined(parts: Sequence[TextPart], content: str) -> str:
    if not parts:
        return content
    texts = [part.for_model() for part in parts]
    # The blank line after an instruction or passages is there before the first key is pressed.
    if content or not isinstance(parts[-1], Document | Image):
        texts.append(content)
    return "\n\n".join(texts)


def _normalize(message: Message) -> None:
    """Check the fields' types, clean the text, and make `parts` a hashable tuple."""
    if message.role not in _ROLES:
        raise InputError(f"The role must be system, user, assistant or tool, not {message.role!r}.")
    parts = message.parts
    if not isinstance(parts, list | tuple) or not all(isinstance(each, Part) for each in parts):
        raise InputError(
            "A message's parts must be a list of Text, Document, Image and ToolCall objects."
        )
    vars(message).update(
        content=checked_text(message.content, "A message"),
        reasoning=checked_text(message.reasoning, "A message"),
        parts=tuple(parts),
    )


def _size_in_prompt(part: Part) -> int:
    if isinstance(part, CutCall | ToolResult | Image):
        return 0
    return 0 if isinstance(part, Document) and part.is_searched else part.size


def _size(text: str) -> int:
    return len(text if text.isascii() else text.encode())
