"""Asking a server for calls, and reading them out of its reply without Fireside's parsers."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2
from tools_cases import Json

PROSE_CHARACTERS = 160
"""A reply that has opened no call by then is ended, and counts as making none."""
_OPENING, _CLOSING = "<tool_call>", "</tool_call>"
_BARE_CALL = re.compile(r'(\[\s*)?\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"(arguments|parameters)"')
_PROSE_AFTER_CALL = re.compile(rf"{_CLOSING}(?=\s*[^\s<])")
_JSON_START = re.compile(r"[\[{]")


class Call(NamedTuple):
    name: str
    arguments: Json


@dataclass
class Streamed:
    """A reply as the server sent it. It is stored so, and is read and scored for each report."""

    has_calls_in_text: bool
    text: str = ""
    calls: list[list[str]] = field(default_factory=list)
    """The name and the arguments of each item of `tool_calls`."""
    finish: str = ""
    error: str = ""
    seconds: float = 0

    @property
    def is_prose(self) -> bool:
        head = self.text[:PROSE_CHARACTERS]
        opens = self.has_calls_in_text and (_OPENING in head or _BARE_CALL.search(head))
        return len(head) == PROSE_CHARACTERS and not (self.calls or opens)

    @property
    def is_settled(self) -> bool:
        """Whether the rest of the reply would not be read, and so need not be waited for."""
        has_moved_on = self.has_calls_in_text and _PROSE_AFTER_CALL.search(self.text)
        return self.is_prose or bool(has_moved_on)

    def read(self) -> tuple[list[Call | None], bool]:
        """Return the finished calls, with `None` for one that does not parse, and if one is cut."""
        if self.is_prose:
            return [], False
        if self.has_calls_in_text:
            calls = list(_calls_in(self.text))
        else:
            calls = [_call({"name": name, "arguments": text}) for name, text in self.calls]
        is_cut = self.finish == "length" and calls[-1:] == [None]
        return calls[:-1] if is_cut else calls, is_cut


def stream(url: str, body: Json) -> Streamed:
    """Send a chat's `messages`, or else a `prompt`, for a greedy reply."""
    is_chat, began = "messages" in body, time.perf_counter()
    reply, route = Streamed(not is_chat), "chat/completions" if is_chat else "completions"
    body = body | {"temperature": 0, "repeat_penalty": 1.0, "stream": True}
    with httpx2.stream("POST", f"{url}/v1/{route}", json=body, timeout=900, trust_env=False) as got:
        for line in got.iter_lines():
            if (line := line.removeprefix("data: ")).startswith("{"):
                _take(reply, json.loads(line))
            if reply.is_settled:
                break
    if not (reply.finish or reply.error or reply.is_settled):
        raise SystemExit(f"{url} broke off its reply, with the status {got.status_code}.")
    reply.seconds = time.perf_counter() - began
    return reply


def _take(reply: Streamed, chunk: Json) -> None:
    if "error" in chunk:
        reply.error = chunk["error"]["message"]
    for choice in chunk.get("choices", ()):
        delta = choice.get("delta", {})
        reply.text += choice.get("text") or delta.get("content") or ""
        reply.finish = choice.get("finish_reason") or reply.finish
        for item in delta.get("tool_calls") or ():
            if item["index"] == len(reply.calls):
                reply.calls.append(["", ""])
            for at, name in enumerate(("name", "arguments")):
                reply.calls[item["index"]][at] += item["function"].get(name) or ""


def _calls_in(text: str) -> Iterator[Call | None]:
    """Lenient in all but the JSON: markers may be missing, and hold one call, several or a list."""
    text = _PROSE_AFTER_CALL.split(text)[0]  # A model that explains its call may quote another.
    if _OPENING in text:
        sections = [each.partition(_CLOSING)[0] for each in text.split(_OPENING)[1:]]
    else:
        sections = [text[bare.start() :]] if (bare := _BARE_CALL.search(text)) else []
    for section in sections:
        start = _JSON_START.search(section)
        if not start:
            yield None
        while start:
            try:
                value, end = json.JSONDecoder().raw_decode(section, start.start())
            except ValueError:
                yield None
                break
            yield from map(_call, value if isinstance(value, list) else [value])
            start = _BARE_CALL.search(section, end)


def _call(value: Any) -> Call | None:
    if not (isinstance(value, dict) and isinstance(value.get("name"), str)):
        return None
    arguments = value.get("arguments", value.get("parameters", {}))
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return None
    return Call(value["name"], arguments) if isinstance(arguments, dict) else None
