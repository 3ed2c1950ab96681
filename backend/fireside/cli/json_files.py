"""The files of earlier turns and of tools that `--messages` and `--tools` name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fireside.files.text import read_text
from fireside.values.errors import InputError
from fireside.values.messages import Message
from fireside.values.tools import MAX_TOOL_BYTES, Tool, ToolChoice, check_tools

_MAX_BYTES = 200_000_000
_FIELDS_OF_CALLS = {"assistant": ("tool_calls",), "tool": ("tool_call_id", "name")}


def read_messages(path: Path) -> list[Message]:
    """Read messages in OpenAI's form. An error names the file and the message at fault."""
    from fireside.serving.images import decoded
    from fireside.values import openai_forms

    entries = _read_list(path, "messages", _MAX_BYTES)
    with _naming(path):
        return openai_forms.read_messages(list(map(_fields_in_use, entries)), decoded)


def _fields_in_use(entry: object) -> object:
    """A file may be another program's log, so its other fields are ignored, whatever they hold."""
    if not isinstance(entry, dict):
        return entry
    role = entry.get("role")
    of_calls = _FIELDS_OF_CALLS.get(str(role), ())
    return {
        "role": role,
        "content": entry.get("content"),
        "reasoning": entry.get("reasoning") or entry.get("reasoning_content") or "",
        "pinned": entry.get("pinned") is True,
    } | {name: entry[name] for name in of_calls if entry.get(name)}


def read_tools(path: Path) -> tuple[Tool, ...]:
    """Read tools in OpenAI's form. The file may be larger than they are, by its indentation."""
    from fireside.values import openai_forms

    entries = _read_list(path, "tools", 20 * MAX_TOOL_BYTES)
    with _naming(path):
        check_tools(tools := openai_forms.read_tools(entries), ToolChoice())
    return tools


def _read_list(path: Path, name: str, limit: int) -> list[object]:
    """The list may also be the field `name` of an object, as in the body of a request."""
    try:
        data = json.loads(read_text(path, limit))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON: {error.msg} at {place}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not a list of {name}: {error}.") from error
    entries = data.get(name) if isinstance(data, dict) else data
    if not isinstance(entries, list):
        is_config = isinstance(data, dict) and "mcpServers" in data
        hint = " A file of servers goes with --mcp-config." * is_config
        raise InputError(f"{path} must hold a list of {name}, in square brackets.{hint}")
    return entries


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
