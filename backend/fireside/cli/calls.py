"""Calls and results as a terminal shows them. All of their text is someone else's."""

import json
from collections.abc import Iterator

from fireside.values.messages import Message
from fireside.values.parts import Image
from fireside.values.text import spelled_out
from fireside.values.tools import CutCall, Tool, ToolCall

_PREVIEW, _SUMMARY = 300, 100


def tool_line(name: str, tool: Tool) -> str:
    return spelled_out(f"{name:26} {_start(tool.description, _SUMMARY)}")


def call_line(call: ToolCall) -> str:
    """Return the name and the whole arguments, which are still valid JSON."""
    return spelled_out(f"{call.name} {call.text}")


def step_line(call: ToolCall) -> str:
    return (
        f"→ {spelled_out(call.server)}: {call_line(call)}"
        if call.server
        else f"→ {call_line(call)}"
    )


def result_line(result: Message) -> str:
    status = result.result.status if result.result else "ok"
    shown = (f"[{it.name}]" if isinstance(it, Image) else it for it in result.segments)
    text = _start(" ".join(shown), _PREVIEW)
    return spelled_out(f"← {text}" if status == "ok" else f"← [{status}] {text}")


def cut_line(call: CutCall) -> str:
    what = f"The call of {call.name}" if call.name else "A call"
    return spelled_out(
        f"{what} is not whole, and cannot be run. {call.problem} {call.arguments}".strip()
    )


def question_lines(call: ToolCall, server: str) -> Iterator[str]:
    yield spelled_out(f"The model wants to call {call.name}, from {server}, with:")
    for line in json.dumps(call.arguments, indent=2, ensure_ascii=False).split("\n"):
        yield f"  {spelled_out(line)}"


def _start(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + "…" * (len(text) > length)
