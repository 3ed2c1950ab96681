"""Putting tools, calls and results into the forms that a template accepts."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fireside.call_syntax.syntax import CallSyntax
from fireside.prompt.guarded_tools import accepted_id
from fireside.prompt.tool_support import ToolSupport
from fireside.values.messages import Message, amended
from fireside.values.tool_history import result_as_text, well_paired
from fireside.values.tools import ToolCall, ToolResult

Definition = dict[str, Any]
"""A tool in OpenAI's form."""

# Small models call too readily. This wording, with the way out last, held them back best.
_INTRODUCTION = "You are a helpful assistant with these tools:"
_AFTER_A_SYSTEM_PROMPT = "You have these tools:"
_INSTRUCTION = (
    "\n<tools>{tools}</tools>\n\n"
    "When a tool does just what the user asks, call it, in this format:\n{example}\n"
    "Make as many calls as the request needs. "
    "When no tool fits the request, answer it yourself in plain text."
)
_EXAMPLE = ToolCall("call12345", "tool_name", {"parameter": "value"})
# Without it, small models call again after a result. With tags around a result, they copy those.
_AFTER_RESULTS = "If that is enough, tell me the answer in plain words."


class Conversation(NamedTuple):
    system: str
    messages: Sequence[Message]
    tools: list[Definition]
    """Those that the template is to list."""


def forms(support: ToolSupport, whole: Conversation) -> Iterator[Conversation]:
    """Yield a conversation in the template's own form, then in forms that leave less to it.

    Templates raise errors on schemas that are legal, and on orders of roles that are too.
    """
    system, tools = whole.system, whole.tools
    messages = list(_with_unique_ids(well_paired(whole.messages)))
    described = _with_tools(system, tools, support.syntax)
    in_text = replace(support, renders_calls=False, renders_results=False)
    for each in dict.fromkeys([support, in_text]):
        history = _history(each, messages)
        if each.lists_tools and tools:
            yield Conversation(system, history, tools)
            yield Conversation(system, history, list(map(_simplified, tools)))
        yield Conversation(described, history, [])


def _with_tools(system: str, tools: list[Definition], syntax: CallSyntax) -> str:
    if not tools:
        return system
    listed = json.dumps([each["function"] for each in tools], ensure_ascii=False)
    start = f"{system}\n\n{_AFTER_A_SYSTEM_PROMPT}" if system else _INTRODUCTION
    return start + _INSTRUCTION.format(tools=listed, example=syntax.write([_EXAMPLE]))


def _with_unique_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Some servers reuse an id, and Cohere's templates show only the first result that has it.

    Each reply is followed by its results in the order of its calls.
    """
    used: set[str] = set()
    remaining = iter(messages)
    for message in remaining:
        calls, results = [], []
        for call, result in zip(message.tool_calls, remaining, strict=False):
            id_ = accepted_id(f"{call.id} {len(used)}") if call.id in used else call.id
            used.add(id_)
            calls.append(replace(call, id=id_))
            results.append(amended(result, parts=(ToolResult(id_, call.name),)))
        yield from (amended(message, parts=tuple(calls)), *results) if calls else (message,)


def _history(support: ToolSupport, messages: Sequence[Message]) -> list[Message]:
    if support.renders_calls and support.syntax.separator is None:
        messages = list(_one_call_at_a_time(messages))
    history: list[Message] = []
    for is_result, group in itertools.groupby(messages, lambda each: each.role == "tool"):
        if is_result and not support.renders_results:
            texts = [*map(result_as_text, group), _AFTER_RESULTS]
            history.append(amended(Message("user", ""), content="\n".join(texts)))
        else:
            history += (_reply(support, each) if each.tool_calls else each for each in group)
    return history


def _reply(support: ToolSupport, message: Message) -> Message:
    text, thought = message.content, message.reasoning
    if not support.renders_calls:
        calls = support.syntax.write(message.tool_calls)
        return amended(message, content=f"{text}\n{calls}" if text else calls, parts=())
    if text and thought and not support.takes_text_and_thought:
        return amended(message, content="", reasoning=f"{thought}\n\n{text}")
    return message


def _one_call_at_a_time(messages: Sequence[Message]) -> Iterator[Message]:
    """Each reply is followed by its results in the order of its calls."""
    remaining = iter(messages)
    for message in remaining:
        calls = message.tool_calls
        yield amended(message, parts=calls[:1]) if calls[1:] else message
        for call in calls[1:]:
            yield from (next(remaining), Message("assistant", "", parts=(call,)))


def _simplified(tool: Definition) -> Definition:
    """Return a tool with the keywords that templates take for granted, and no others."""
    function = tool["function"]
    return tool | {"function": function | {"parameters": _simple_schema(function["parameters"])}}


def _simple_schema(schema: object) -> dict[str, Any]:
    node = schema if isinstance(schema, dict) else {}
    for keyword in ("anyOf", "oneOf", "allOf"):
        if (options := node.get(keyword)) and isinstance(options[0], dict):
            node = options[0] | node
    named = node.get("type") or ("object" if node.keys() & {"properties", "$ref"} else "string")
    kind = named if isinstance(named, str) else named[0]
    simple = {"type": kind, "description": node.get("description", "")}
    if kind == "array":
        return simple | {"items": _simple_schema(node.get("items"))}
    if kind == "object":
        properties = {key: _simple_schema(it) for key, it in node.get("properties", {}).items()}
        others = {"additionalProperties": {"type": "string"}}
        return simple | {"properties": properties, "required": node.get("required", [])} | others
    return simple | ({"enum": node["enum"]} if "enum" in node else {})
