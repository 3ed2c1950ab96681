"""Messages, tools and calls in the JSON of OpenAI's API, as clients send it and files hold it.

A fault is a `FieldError`, which names the field.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, field

from fireside.values.errors import FieldError, InputError
from fireside.values.json_fields import (
    Lacking,
    items,
    missing,
    present_fields,
    read_object,
    read_options,
    unsupported,
)
from fireside.values.messages import Message
from fireside.values.tools import (
    CutCall,
    Mode,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    check_tools,
    new_call_id,
)

Json = dict[str, Any]
_LACKING_IN_MESSAGES: Lacking = {"audio": (), "function_call": (), "images": ([],)}
_UNREADABLE = ("image_url", "file", "input_image", "input_file")
_UNSEEN = {"type": "text", "text": "(A picture or a file, which this model cannot read.)"}


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Any] | None = None
    name: str = ""
    refusal: str = ""
    reasoning_content: str = ""
    reasoning: str = ""
    tool_calls: list[Any] = field(default_factory=list)
    tool_call_id: str | None = None
    pinned: bool = False


class _ContentPart(Struct):
    type: Literal["text", "input_text", "output_text", "reasoning_text", "summary_text", "refusal"]
    text: str | None = None
    refusal: str | None = None


class _Wrapper(Struct):
    """Chat completions put a function's fields in `function`. Responses leave them at the top."""

    type: Literal["function"] = "function"
    function: Json | None = None
    id: str = ""


class _Function(Struct):
    name: str
    description: str = ""
    parameters: Json = field(default_factory=dict)
    arguments: str | Json = ""


class _AllowedTools(Struct):
    tools: list[Any]
    mode: Literal["auto", "required"] = "auto"


class _NamedChoice(Struct):
    tool_choice: Mode


def read_messages(value: object, place: str = "messages") -> list[Message]:
    """Read a conversation, with any calls and results."""
    messages: list[Message] = []
    waiting: dict[str, str] = {}
    for each, at in items(value, place):
        messages.append(message := read_message(each, at, waiting))
        if message.role == "assistant":
            waiting = {call.id: call.name for call in message.tool_calls}
    return messages


def read_message(value: object, place: str, waiting: dict[str, str]) -> Message:
    """Read one message. `waiting` has the names of the calls that lack a result, by their ids."""
    message = read_object(value, _Message, place, _LACKING_IN_MESSAGES)
    if message.content is None and message.role not in ("assistant", "tool"):
        raise missing(f"{place}.content")
    read = read_result if message.role == "tool" else read_text
    content = read(message.content, f"{place}.content") + message.refusal
    # Continue sends a space for no text. The model wrote none, so it would cost the cached call.
    if message.tool_calls and content.isspace():
        content = ""
    # Templates have no place for a name. It is kept for users, since several may share a chat.
    if message.name and message.role == "user":
        content = f"{message.name}: {content}"
    if message.tool_calls and message.role != "assistant":
        raise FieldError(f"{place} has tool_calls, but is no assistant's.", f"{place}.tool_calls")
    calls = [_call(each, at) for each, at in items(message.tool_calls, f"{place}.tool_calls")]
    return Message(
        "system" if message.role == "developer" else message.role,
        content,
        parts=[_result(message, place, waiting)] if message.role == "tool" else calls,
        reasoning=message.reasoning_content or message.reasoning,
        pinned=message.pinned,
    )


def read_text(content: str | list[Any] | None, place: str) -> str:
    """Read a content that is a string, or a list of text parts."""
    if not isinstance(content, list):
        return content or ""
    return "\n".join(_part_text(each, at) for each, at in items(content, place))


def read_result(content: str | list[Any] | None, place: str) -> str:
    """Read a tool's result, with a sentence in place of each picture or file.

    The model itself asked for it, so refusing it would end the client's conversation for good.
    """
    if isinstance(content, list):
        content = [
            _UNSEEN if isinstance(it, dict) and it.get("type") in _UNREADABLE else it
            for it in content
        ]
    return read_text(content, place)


def read_tools(value: object, place: str = "tools") -> tuple[Tool, ...]:
    """Read a list of function tools."""
    return tuple(read_tool(each, at) for each, at in items(value, place))


def read_tool(value: object, place: str) -> Tool:
    """Read one function tool. Its schema may be where MCP or Anthropic's API has it."""
    fields, place = _unwrapped(value, place)
    schema = fields.get("inputSchema") or fields.get("input_schema")
    function = read_options({"parameters": schema} | fields, _Function, place)
    try:
        return Tool(function.name, function.description, function.parameters)
    except InputError as error:
        raise FieldError(f"{place}: {error}", place) from error


def read_tool_choice(value: object, tools: Sequence[Tool], *, is_parallel: bool) -> ToolChoice:
    """Read any form of `tool_choice`, and check it and the tools against each other."""
    choice = _tool_choice(value, is_parallel)
    for param, checked in (("tools", ToolChoice()), ("tool_choice", choice)):
        try:
            check_tools(tools, checked)
        except InputError as error:
            raise FieldError(str(error), param) from error
    return choice


def call_from(call_id: str, name: str, arguments: str | Json) -> ToolCall | CutCall:
    """Return an earlier call.

    Clients send back even one that was cut, and refusing it would end their conversation for good.
    """
    with suppress(ValueError, RecursionError, InputError):
        parsed = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        return ToolCall(call_id or new_call_id(), name, parsed)
    return CutCall(name, str(arguments), "Its arguments are not a JSON object.")


def call_as_json(call: ToolCall) -> Json:
    """Return a call as an item of `tool_calls`."""
    function = {"name": call.name, "arguments": call.text}
    return {"id": call.id, "type": "function", "function": function}


def _result(message: _Message, place: str, waiting: dict[str, str]) -> ToolResult:
    # Ollama's clients give no ids, and answer the calls in their order.
    if not (call := message.tool_call_id or next(iter(waiting), "")):
        raise missing(f"{place}.tool_call_id")
    return ToolResult(call, waiting.pop(call, message.name))


def _call(value: object, place: str) -> ToolCall | CutCall:
    fields, inner = _unwrapped(value, place)
    function = read_object(fields, _Function, inner)
    return call_from(read_object(value, _Wrapper, place).id, function.name, function.arguments)


def _part_text(value: object, place: str) -> str:
    part = read_object(value, _ContentPart, place)
    name, text = ("refusal", part.refusal) if part.type == "refusal" else ("text", part.text)
    if text is None:
        raise missing(f"{place}.{name}")
    return text


def _tool_choice(value: object, is_parallel: bool) -> ToolChoice:
    place = "tool_choice"
    if not isinstance(value, dict):
        return ToolChoice(read_object({place: value}, _NamedChoice).tool_choice, (), is_parallel)
    if value.get("type") != "allowed_tools":
        return ToolChoice("required", (_name(value, place),), is_parallel=False)
    if "allowed_tools" in value:
        value, place = value["allowed_tools"], f"{place}.allowed_tools"
    allowed = read_object(value, _AllowedTools, place)
    names = tuple(_name(each, at) for each, at in items(allowed.tools, f"{place}.tools"))
    if not names and allowed.mode == "required":
        raise unsupported("a required call with no allowed tools", f"{place}.tools")
    return ToolChoice(allowed.mode if names else "none", names, is_parallel)


def _name(value: object, place: str) -> str:
    fields, place = _unwrapped(value, place)
    return read_object(fields, _Function, place).name


def _unwrapped(value: object, place: str) -> tuple[Json, str]:
    """Return the fields of a function, and their place."""
    if (function := read_object(value, _Wrapper, place).function) is not None:
        value, place = function, f"{place}.function"
    return present_fields(value, place), place
