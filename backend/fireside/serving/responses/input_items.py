"""The items of a response's `input`, as messages."""

import itertools
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from fireside.serving.responses.tools import CUSTOM_INPUT, name_for_model
from fireside.serving.schema import Json
from fireside.values.json_fields import read_object
from fireside.values.messages import Message
from fireside.values.openai_content import ReadImage, read_result, read_text
from fireside.values.openai_forms import call_from, read_message, with_content
from fireside.values.tools import ToolResult


class _Item(Struct):
    type: Literal[
        "message",
        "reasoning",
        "function_call",
        "function_call_output",
        "custom_tool_call",
        "custom_tool_call_output",
    ] = "message"


class _Reasoning(Struct):
    content: list[Any] = field(default_factory=list)
    summary: list[Any] = field(default_factory=list)


class _Call(Struct):
    call_id: str
    name: str
    namespace: str = ""
    arguments: str | Json = ""
    input: str = ""


class _Output(Struct):
    call_id: str
    output: str | list[Any] = ""


def messages_from(placed_items: Iterable[tuple[Json, str]], read_image: ReadImage) -> list[Message]:
    """Read items, each with its place. A reply's reasoning, text and calls become one message."""
    names: dict[str, str] = {}
    each_alone = (_message(item, place, names, read_image) for item, place in placed_items)
    messages: list[Message] = []
    for is_reply, group in itertools.groupby(each_alone, lambda it: it.role == "assistant"):
        run = list(group)
        messages += [_joined(run)] if is_reply else run
    return messages


def _message(item: Json, place: str, names: dict[str, str], read_image: ReadImage) -> Message:
    """`names` has the name of each call so far, by its id."""
    match kind := read_object(item, _Item, place).type:
        case "message":
            return read_message(item, place, {}, read_image)
        case "reasoning":
            thought = read_object(item, _Reasoning, place)
            text = read_text(thought.content, f"{place}.content")
            text = text or read_text(thought.summary, f"{place}.summary")
            return Message("assistant", "", reasoning=text)
        case "function_call" | "custom_tool_call":
            call = read_object(item, _Call, place)
            name = names[call.call_id] = name_for_model(call.name, call.namespace)
            arguments = call.arguments if kind == "function_call" else {CUSTOM_INPUT: call.input}
            return Message("assistant", "", parts=[call_from(call.call_id, name, arguments)])
        case _:
            result = read_object(item, _Output, place)
            segments = read_result(result.output, f"{place}.output", read_image)
            answered = ToolResult(result.call_id, names.get(result.call_id, ""))
            return with_content(Message("tool", "", parts=[answered]), segments)


def _joined(pieces: list[Message]) -> Message:
    return Message(
        "assistant",
        "\n\n".join(each.content for each in pieces if each.content),
        parts=[part for each in pieces for part in each.parts],
        reasoning="\n\n".join(each.reasoning for each in pieces if each.reasoning),
    )
