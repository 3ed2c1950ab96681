"""Generated exports of the apps that write all chats to one file. A chat has ten messages."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import prose

Json = dict[str, Any]


class _Message(NamedTuple):
    key: str
    parent: str | None
    role: str
    text: str
    time: int


def write(app: str, chats: int, path: Path) -> None:
    """Write an export, a chat at a time."""
    start, end = {
        "llama.cpp": ("", ""),
        "Fireside": ('{"format": "fireside", "version": 1, "chats": [', "]}"),
    }.get(app, ("[", "]"))
    with path.open("w", encoding="utf-8") as file:
        file.write(start)
        for number in range(chats):
            objects = APPS[app](f"chat{number}", _messages(number))
            file.write(("," if start else "\n") * bool(number))
            file.write("\n".join(json.dumps(each, ensure_ascii=False) for each in objects))
        file.write(end)


def _messages(number: int) -> list[_Message]:
    """One emoji makes Python hold a whole text at four bytes a character, as real exports do."""
    first = number * 10 + 1
    return [
        _Message(
            str(first + at),
            str(first + at - 1) if at else None,
            ("user", "assistant")[at % 2],
            prose((3, 25)[at % 2], number + at) + " 🔥" * (at == 9),
            1_700_000_000 + first + at,
        )
        for at in range(10)
    ]


def _chatgpt(name: str, messages: list[_Message]) -> list[Json]:
    def entry(it: _Message) -> Json:
        content = {"content_type": "text", "parts": [it.text]}
        message = {"author": {"role": it.role}, "create_time": it.time, "content": content}
        return {"parent": it.parent, "message": message}

    return [{"id": name, "title": name, "mapping": {it.key: entry(it) for it in messages}}]


def _claude(name: str, messages: list[_Message]) -> list[Json]:
    def entry(it: _Message) -> Json:
        said = {"text": it.text, "content": [{"type": "text", "text": it.text}]}
        sender = it.role.replace("user", "human")
        return {"uuid": it.key, "sender": sender, "created_at": it.time, **said}

    return [{"uuid": name, "name": name, "chat_messages": list(map(entry, messages))}]


def _open_webui(name: str, messages: list[_Message]) -> list[Json]:
    def entry(it: _Message) -> Json:
        output = [{"type": "message", "content": [{"type": "output_text", "text": it.text}]}]
        said = {"content": it.text} if it.role == "user" else {"content": "", "output": output}
        return {"parentId": it.parent, "role": it.role, "timestamp": it.time, **said}

    entries = {it.key: entry(it) for it in messages}
    chat = {"title": name, "history": {"messages": entries}, "messages": list(entries.values())}
    return [{"id": name, "chat": chat}]


def _llama_cpp(name: str, messages: list[_Message]) -> list[Json]:
    def line(it: _Message) -> Json:
        place = {"id": it.key, "parent": it.parent, "timestamp": it.time * 1000}
        return {"type": "message", "message": {"role": it.role, "content": it.text, **place}}

    return [{"type": "session", "id": name, "name": name}, *map(line, messages)]


def _fireside(name: str, messages: list[_Message]) -> list[Json]:
    entries = [
        {"id": it.key, "parent": it.parent, "role": it.role, "text": it.text} for it in messages
    ]
    return [{"id": name, "title": name, "messages": entries}]


APPS: dict[str, Callable[[str, list[_Message]], list[Json]]] = {
    "ChatGPT": _chatgpt,
    "Claude": _claude,
    "Open WebUI": _open_webui,
    "llama.cpp": _llama_cpp,
    "Fireside": _fireside,
}
