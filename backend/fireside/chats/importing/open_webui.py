"""Open WebUI's export."""

import html
import re

from fireside.chats.importing.foreign import BrokenError, ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.loose import Json, content, fields, key, objects, seconds, text

_REASONING = re.compile(
    r'<details type="reasoning"([^>]*)>\s*(?:<summary>[^<]*</summary>)?(.*?)(?:</details>\s*|\Z)',
    re.DOTALL,
)


def recognises(item: Json) -> bool:
    return "messages" in fields(_inner(item).get("history"))


def read(item: Json) -> Tree:
    inner = _inner(item)
    messages = inner["history"]["messages"]
    if not isinstance(messages, dict):
        raise BrokenError("it has no messages")
    chat = ForeignChat(
        app="Open WebUI",
        key=key(item.get("id")) or key(inner.get("id")),
        title=text(inner.get("title")) or text(item.get("title")),
        created=seconds(item.get("created_at")) or seconds(inner.get("timestamp")),
        updated=seconds(item.get("updated_at")),
        pinned=item.get("pinned") is True,
        system=text(fields(inner.get("params")).get("system")) or text(inner.get("system")),
        head=key(inner["history"].get("currentId")),
    )
    for name, message in messages.items():
        said = ImportedMessage(
            key=name,
            parent=key(message.get("parentId")),
            role=text(message.get("role")),
            text=content(message.get("content")),
            created=seconds(message.get("timestamp")),
            model=text(message.get("model")),
        )
        if said.role == "assistant":
            _unfold_reasoning(said)
        chat.left_out["picture or file"] += len(objects(message.get("files")))
        chat.messages.append(said)
    return chat.tree()


def _inner(item: Json) -> Json:
    return fields(item.get("chat")) or item


def _unfold_reasoning(said: ImportedMessage) -> None:
    """It is kept in the text, as a quotation inside HTML."""
    blocks = _REASONING.findall(said.text)
    quoted = "\n\n".join(body.strip() for _, body in blocks)
    durations = re.findall(r'duration="(\d{1,6})"', " ".join(tag for tag, _ in blocks))
    said.reasoning = re.sub(r"(?m)^> ?", "", html.unescape(quoted))
    said.reasoning_seconds = sum(map(float, durations))
    said.text = _REASONING.sub("", said.text)
