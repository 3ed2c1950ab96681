"""The export of llama.cpp's web UI."""

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.loose import Json, content, fields, key, objects, seconds, text
from fireside.values.parts import Document


def recognises(item: Json) -> bool:
    return isinstance(item.get("conv"), dict) and "messages" in item


def is_session(line: Json) -> bool:
    return line.get("type") == "session" and "id" in line


def from_lines(lines: list[Json]) -> list[Json]:
    """Return JSON Lines in the older form, one object for each chat."""
    chats: list[Json] = []
    for line in lines:
        if is_session(line):
            chats.append({"conv": line, "messages": []})
        elif line.get("type") == "message" and chats:
            chats[-1]["messages"].append(fields(line.get("message")))
    return chats


def read(item: Json) -> Tree:
    session = item["conv"]
    chat = ForeignChat(
        app="llama.cpp",
        key=key(session.get("id")),
        title=text(session.get("name")),
        updated=seconds(session.get("lastModified")),
        pinned=session.get("pinned") is True,
        head=key(session.get("currNode")),
    )
    known, before = {key(message.get("id")) for message in item["messages"]}, None
    for number, message in enumerate(item["messages"]):
        extras = objects(message.get("extra"))
        files = [each for each in extras if text(each.get("content"))]
        parent = key(message.get("parent"))
        is_root = parent in (None, "-1") and "parent" in message
        said = ImportedMessage(
            key=key(message.get("id")) or f"line {number}",
            parent=parent if is_root or (parent and parent in known) else before,
            role=text(message.get("role")),
            text=content(message.get("content")),
            reasoning=text(message.get("reasoningContent")) or text(message.get("thinking")),
            created=seconds(message.get("timestamp")),
            model=text(message.get("model")),
            attachments=tuple(Document(text(it.get("name")), it["content"]) for it in files),
        )
        chat.left_out["picture or file"] += len(extras) - len(files)
        chat.left_out["tool call"] += said.role == "tool"
        chat.messages.append(said)
        before = said.key
    return chat.tree()
