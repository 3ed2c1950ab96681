"""The file of earlier turns that `--messages` names."""

import json
from pathlib import Path

from fireside.files.text import read_text
from fireside.values.errors import InputError
from fireside.values.messages import Message

_MAX_BYTES = 200_000_000


def read_messages(path: Path) -> list[Message]:
    """Read a JSON list of messages. An error names the file and the message at fault."""
    try:
        entries = json.loads(read_text(path, _MAX_BYTES))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON: {error.msg} at {place}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not a list of messages: {error}.") from error
    if not isinstance(entries, list):
        raise InputError(f'{path} must hold a list of {{"role", "content"}} objects.')
    return [_message(entry, f"{path}, message {n}") for n, entry in enumerate(entries, 1)]


def _message(entry: object, place: str) -> Message:
    if not isinstance(entry, dict) or not {"role", "content"} <= entry.keys():
        raise InputError(f'{place}: It needs a "role" and a "content".')
    reasoning = entry.get("reasoning") or entry.get("reasoning_content") or ""
    try:
        return Message(
            entry["role"], entry["content"], reasoning=reasoning, pinned=entry.get("pinned") is True
        )
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
