"""The three forms of a reply in Open WebUI's family: `output`, `content_list`, and HTML in text."""

import html
import re
from typing import Any

from msgspec import Struct, field

from fireside.chats.importing.lenient import (
    FunctionCall,
    Id,
    Json,
    TextBlock,
    duration,
    key,
    lenient,
    parsed,
    text_within,
)
from fireside.chats.importing.markup import paragraphs
from fireside.chats.importing.message import UNKNOWN, ImportedMessage
from fireside.chats.importing.pictures import INLINE
from fireside.values.data_urls import from_base64, from_data_url

_BLOCK = r"([^>]*)>\s*(?:<summary>[^<]*</summary>)?(.*?)(?:</details>\s*|\Z)"
_REASONING = re.compile(rf'<details type="reasoning"{_BLOCK}', re.DOTALL)
_DETAILS = re.compile(
    rf'<details type="(reasoning|tool_calls|code_interpreter)"{_BLOCK}', re.DOTALL
)
_ATTRIBUTE = re.compile(r'\b(\w+)="([^"]*)"')


class _File(Struct):
    url: str = ""


class _Item(Struct):
    """One item of `output`, much as in OpenAI's Responses API."""

    type: str = "message"
    content: list[TextBlock] = []
    summary: Any = None
    duration: Any = None
    call_id: Id = None
    name: str = ""
    arguments: Any = None
    action: Any = None
    queries: Any = None
    code: str = ""
    output: Any = None
    files: list[_File] = []
    result: Any = None


class _Extra(Struct):
    summary_title: Any = None
    summary_thought: Any = None
    tool_result: Any = None


class _Phase(Struct):
    """One item of Qwen Chat's `content_list`."""

    phase: str = "answer"
    role: str = ""
    content: str = ""
    function_call: FunctionCall = field(default_factory=FunctionCall)
    extra: _Extra = field(default_factory=_Extra)


def as_released(text: str) -> str:
    """Return a reply's `content` as the first release read it."""
    return _REASONING.sub("", text)


def read_content(reply: ImportedMessage, text: str) -> None:
    """Read a text that holds its reasoning and tool calls in `details` elements."""
    end = 0
    for found in _DETAILS.finditer(text):
        reply.text += text[end : found.start()]
        end = found.end()
        kind, body = found[1], html.unescape(found[3].strip())
        given = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(found[2])}
        if kind == "reasoning":
            reply.add_reasoning(re.sub(r"(?m)^> ?", "", body))
            reply.reasoning_seconds += duration(parsed(given.get("duration", "")))
        elif kind == "tool_calls":
            reply.add_call(given.get("name", ""), _unquoted(given.get("arguments", "")))
            reply.add_result(_unquoted(given.get("result") or body) or None)
        else:
            reply.add_call("code interpreter", body, parameter="code")
            reply.add_result(_unquoted(given.get("output", "")) or None)
    reply.text += text[end:]


def read_output(reply: ImportedMessage, output: list[Json]) -> None:
    """Read the items that Open WebUI keeps in place of a text from version 0.10."""
    for entry in output:
        item = lenient(entry, _Item)
        text = "".join(each.text or "" for each in item.content)
        match item.type:
            case "message":
                reply.add_text(text or text_within(entry))
            case "reasoning":
                summary = text_within(item.summary)
                reply.add_reasoning(paragraphs(*dict.fromkeys([summary, text.strip()])))
                reply.reasoning_seconds += duration(item.duration)
            case "function_call_output":
                reply.add_result(item.output, key(item.call_id))
                for file in item.files:
                    reply.attach("", data=from_data_url(file.url))
            case "open_webui:code_interpreter":
                reply.add_call("code interpreter", item.code, parameter="code")
                reply.add_result(item.output)
            case "open_webui:context_compaction":
                reply.add_step("Summary of earlier messages", item.summary)
            case "image_generation_call":
                reply.attach("", data=from_base64(item.result))
            case kind if kind.endswith("_call"):
                arguments = item.arguments or item.action or item.queries
                reply.add_call(item.name or kind, arguments, key(item.call_id))
            case _:
                reply.add_text(text := text_within(entry))
                reply.left_out[UNKNOWN] += not text


def read_phases(reply: ImportedMessage, phases: list[Json]) -> None:
    """Read Qwen Chat's `content_list`."""
    for item in (lenient(each, _Phase) for each in phases):
        if item.phase.startswith("think"):
            summary = text_within([item.extra.summary_title, item.extra.summary_thought])
            reply.add_reasoning(paragraphs(summary, item.content))
        elif item.function_call.name or item.role == "function":
            reply.add_call(item.function_call.name or item.phase, item.function_call.arguments)
            reply.add_result(item.content or item.extra.tool_result)
        else:
            reply.add_text(item.content)
            if item.extra.tool_result is not None:
                reply.add_result(item.extra.tool_result)


def take_inline_pictures(reply: ImportedMessage) -> None:
    """Make pictures of those that an image model has written into the text, outside code."""
    text = reply.text
    for line in INLINE.finditer(text):
        is_code = text.count("```", 0, line.start()) % 2
        if not is_code and reply.add_picture("", from_data_url(line[1])):
            before, _, after = reply.text.partition(line[0])
            reply.text = paragraphs(before.rstrip("\n"), after.lstrip("\n"))


def _unquoted(text: str) -> Any:
    """An attribute holds JSON, which is often a string of more JSON."""
    return parsed(text) or text
