"""Reading the export of llama.cpp's web UI."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from fireside.chats.importing.foreign import ForeignChat, Tree
from fireside.chats.importing.lenient import (
    FunctionCall,
    Id,
    Json,
    content,
    key,
    lenient,
    parsed,
    seconds,
)
from fireside.chats.importing.message import ImportedMessage
from fireside.chats.importing.surroundings import Surroundings
from fireside.values.data_urls import from_data_url


class _Extra(Struct):
    """An attachment. A picture, a recording or a video has no `content`."""

    name: str = ""
    content: str = ""
    url: str = field(default="", name="base64Url")
    images: list[str] = []
    """The pages of a PDF that was sent as pictures."""


class _Call(Struct):
    id: Id = None
    function: FunctionCall = field(default_factory=FunctionCall)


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
    tool_calls: Any = None
    """A list, in a string of JSON."""
    tool_call_id: Id = None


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


def gathered(lines: Iterable[Json]) -> Iterator[Json]:
    """Yield the web UI's JSON Lines as one object for each chat, and other lines as they are."""
    chat: Json = {}
    for entry in lines:
        line = lenient(entry, _Line)
        if line.type == "session" and "id" in entry:
            if chat:
                yield chat
            chat = {"conv": entry, "messages": []}
        elif line.type == "message" and chat:
            chat["messages"].append(line.message)
        else:
            yield entry
    if chat:
        yield chat


def read(item: Json, surroundings: Surroundings) -> Tree:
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
        parent = key(message.parent)
        is_root = parent in (None, "-1") and "parent" in export.messages[number]
        imported = ImportedMessage(
            key=key(message.id) or f"line {number}",
            parent=parent if is_root or (parent and parent in known) else before,
            role=message.role,
            text=content(message.content),
            released_text=content(message.content),
            reasoning=message.reasoning_content or message.thinking,
            created=seconds(message.timestamp),
            model=message.model,
            answers=key(message.tool_call_id),
            cancel=surroundings.cancel,
        )
        calls = message.tool_calls
        calls = (parsed(calls) or calls) if isinstance(calls, str) else calls
        for call in calls if isinstance(calls, list) else filter(None, [calls]):
            known_call = lenient(call, _Call)
            name, arguments = known_call.function.name, known_call.function.arguments
            imported.add_call(name, arguments if name else call, key(known_call.id))
        for file in message.extra:
            _attach(imported, file)
        chat.add(imported, export.messages[number])
        before = imported.key
    return chat.tree()


def _attach(imported: ImportedMessage, file: _Extra) -> None:
    if file.content or not file.images:
        imported.attach(file.name, file.content, data=from_data_url(file.url))
    for number, page in enumerate(file.images, 1):
        imported.attach(f"{file.name}, page {number}", data=from_data_url(page))
