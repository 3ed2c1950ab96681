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
from fireside.values.messages import Message, check_size
from fireside.values.openai_content import ReadImage, read_result, read_segments, read_text
from fireside.values.parts import Image
from fireside.values.segments import with_segments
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


def read_messages(value: object, read_image: ReadImage) -> list[Message]:
    """Read a conversation, with any calls and results."""
    messages: list[Message] = []
    waiting: dict[str, str] = {}
    for each, at in items(value, "messages"):
        messages.append(message := read_message(each, at, waiting, read_image))
        if message.role == "assistant":
            waiting = {call.id: call.name for call in message.tool_calls}
    return messages


def read_message(
    value: object, place: str, waiting: dict[str, str], read_image: ReadImage
) -> Message:
    """Read one message. `waiting` has the names of the calls that lack a result, by their ids."""
    message = read_object(value, _Message, place, _LACKING_IN_MESSAGES)
    if message.content is None and message.role not in ("assistant", "tool"):
        raise missing(f"{place}.content")
    segments = _segments(message, f"{place}.content", read_image)
    if message.tool_calls and message.role != "assistant":
        raise FieldError(f"{place} has tool_calls, but is no assistant's.", f"{place}.tool_calls")
    calls = [_call(each, at) for each, at in items(message.tool_calls, f"{place}.tool_calls")]
    empty = Message(
        "system" if message.role == "developer" else message.role,
        "",
        parts=[_result(message, place, waiting)] if message.role == "tool" else calls,
        reasoning=message.reasoning_content or message.reasoning,
        pinned=message.pinned,
    )
    return with_content(empty, segments)


def with_content(message: Message, segments: Sequence[str | Image]) -> Message:
    """Return the message with the parts of a content, or refuse it if it is too large."""
    check_size(whole := with_segments(message, segments, "\n"))
    return whole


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


def _segments(message: _Message, place: str, read_image: ReadImage) -> list[str | Image]:
    if message.role == "tool":
        return read_result(message.content, place, read_image)
    if message.role != "user":
        text = read_text(message.content, place) + message.refusal
        # Continue sends a space for no text. The model wrote none, so it would miss the cache.
        return [] if message.tool_calls and text.isspace() else [text]
    segments = read_segments(message.content, place, read_image)
    if not message.name:
        return segments
    # Templates have no place for a name. It is kept for users, since several may share a chat.
    if segments and isinstance(segments[0], str):
        return [f"{message.name}: {segments[0]}", *segments[1:]]
    return [f"{message.name}: ", *segments]


def _result(message: _Message, place: str, waiting: dict[str, str]) -> ToolResult:
    # Ollama's clients give no ids, and answer the calls in their order.
    if not (call := message.tool_call_id or next(iter(waiting), "")):
        raise missing(f"{place}.tool_call_id")
    return ToolResult(call, waiting.pop(call, message.name))


def _call(value: object, place: str) -> ToolCall | CutCall:
    fields, inner = _unwrapped(value, place)
    function = read_object(fields, _Function, inner)
    return call_from(read_object(value, _Wrapper, place).id, function.name, function.arguments)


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
