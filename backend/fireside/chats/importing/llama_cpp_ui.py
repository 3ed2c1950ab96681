"""Reading the export of llama.cpp's web UI."""

from typing import Any

from msgspec import Struct

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.lenient import Id, Json, content, key, lenient, seconds
from fireside.values.parts import Document


class _Extra(Struct):
    """An attachment. Only a text file has `content`."""

    name: str = ""
    content: str = ""


class _Message(Struct, rename="camel"):
    id: Id = None
    parent: Id = None
    role: str = ""
    content: Any = None
    reasoning_content: str = ""
    thinking: str = ""
    timestamp: Any = None
    model: str = ""
    extra: list[_Extra] = []


class _Session(Struct, rename="camel"):
    id: Id = None
    name: str = ""
    last_modified: Any = None
    pinned: bool = False
    curr_node: Id = None


class _Export(Struct):
    conv: Json
    messages: list[Json]


class _Line(Struct):
    type: str = ""
    message: Json = {}


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of the web UI's conversations."""
    return isinstance(item.get("conv"), dict) and "messages" in item


def from_lines(lines: list[Json]) -> list[Json]:
    """Return JSON Lines in the older form, one object for each chat."""
    chats: list[Json] = []
    for entry in lines:
        line = lenient(entry, _Line)
        if line.type == "session" and "id" in entry:
            chats.append({"conv": entry, "messages": []})
        elif line.type == "message" and chats:
            chats[-1]["messages"].append(line.message)
    return chats


def read(item: Json) -> Tree:
    """Read one conversation. A message whose parent is unknown follows the one before it."""
    export = lenient(item, _Export)
    session = lenient(export.conv, _Session)
    chat = ForeignChat(
        app="llama.cpp",
        key=key(session.id),
        title=session.name,
        updated=seconds(session.last_modified),
        pinned=session.pinned,
        head=key(session.curr_node),
    )
    messages = [lenient(each, _Message) for each in export.messages]
    known, before = {key(message.id) for message in messages}, None
    for number, message in enumerate(messages):
        files = tuple(Document(it.name, it.content) for it in message.extra if it.content)
        parent = key(message.parent)
        is_root = parent in (None, "-1") and "parent" in export.messages[number]
        imported = ImportedMessage(
            key=key(message.id) or f"line {number}",
            parent=parent if is_root or (parent and parent in known) else before,
            role=message.role,
            text=content(message.content),
            reasoning=message.reasoning_content or message.thinking,
            created=seconds(message.timestamp),
            model=message.model,
            attachments=files,
        )
        chat.left_out["picture or file"] += len(message.extra) - len(files)
        chat.left_out["tool call"] += imported.role == "tool"
        chat.messages.append(imported)
        before = imported.key
    return chat.tree()
