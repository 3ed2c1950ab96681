"""Tools and calls are other people's text, so they are guarded as a user's message is."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from fireside.values.messages import Message
from fireside.values.tools import ToolCall, ToolResult

Protect = Callable[[str], str]
_ACCEPTED_ID = re.compile("[A-Za-z0-9]{9}")


def guarded_json(value: Any, protect: Protect) -> Any:
    """Return a JSON value with all of its strings protected, keys too."""
    if isinstance(value, dict):
        return {protect(key): guarded_json(each, protect) for key, each in value.items()}
    if isinstance(value, list):
        return [guarded_json(each, protect) for each in value]
    return protect(value) if isinstance(value, str) else value


def guarded_parts(message: Message, protect: Protect) -> tuple[ToolCall | ToolResult, ...]:
    """Return a message's calls, or what it says of the call that it answers."""
    if result := message.result:
        return (ToolResult(accepted_id(result.call), protect(result.name)),)
    return tuple(
        ToolCall(accepted_id(each.id), protect(each.name), guarded_json(each.arguments, protect))
        for each in message.tool_calls
    )


def accepted_id(id_: str) -> str:
    """Return an id that every template accepts. A client's ids can be any text."""
    return id_ if _ACCEPTED_ID.fullmatch(id_) else hashlib.sha256(id_.encode()).hexdigest()[:9]
