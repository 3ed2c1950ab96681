"""What a conversation is made of."""

import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, get_args

from fireside.values.errors import InputError

Role = Literal["system", "user", "assistant"]
MAX_MESSAGE_BYTES = 20_000_000


@dataclass(frozen=True)
class Message:
    """One message. Its text never yields control tokens, unless `parse_special` is set.

    A `pinned` message is never dropped from a full context, nor is the rest of its turn.
    """

    role: Role
    content: str
    _: KW_ONLY
    reasoning: str = ""
    parse_special: bool = False
    pinned: bool = False

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            raise InputError(f"The role must be system, user or assistant, not {self.role!r}.")
        for text in (self.content, self.reasoning):
            if not isinstance(text, str):
                raise InputError(f"A message must be text, not {type(text).__name__}.")
            if len(text.encode(errors="replace")) > MAX_MESSAGE_BYTES:
                raise InputError("The message is over the limit of 20 MB of text.")

    @functools.cached_property
    def full_text(self) -> str:
        """The message as a template gets it."""
        return self.content


def with_reply(messages: Sequence[Message], text: str, reasoning: str) -> tuple[Message, ...]:
    """Return the conversation with a new reply, or with its last one continued."""
    if messages and (last := messages[-1]).role == "assistant":
        whole = replace(last, content=last.content + text, reasoning=last.reasoning + reasoning)
        return (*messages[:-1], whole)
    if not text and not reasoning:
        return tuple(messages)
    return (*messages, Message("assistant", text, reasoning=reasoning))
