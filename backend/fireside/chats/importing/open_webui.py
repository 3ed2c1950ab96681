"""Open WebUI's export."""

import html
import re
from typing import Any

from msgspec import Struct, field

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.lenient import Id, Json, content, key, lenient, seconds

_REASONING = re.compile(
    r'<details type="reasoning"([^>]*)>\s*(?:<summary>[^<]*</summary>)?(.*?)(?:</details>\s*|\Z)',
    re.DOTALL,
)


class _Message(Struct, rename="camel"):
    parent_id: Id = None
    role: str = ""
    content: Any = None
    timestamp: Any = None
    model: str = ""
    files: list[Any] = []


class _History(Struct, rename="camel"):
    messages: dict[str, Json]
    current_id: Id = None


class _Params(Struct):
    system: str = ""


class _Chat(Struct):
    id: Id = None
    title: str = ""
    timestamp: Any = None
    system: str = ""
    params: _Params = field(default_factory=_Params)
    history: Json = {}


class _Row(Struct):
    """The database row around a chat. An export of a bare chat has none."""

    chat: Json = {}
    id: Id = None
    title: str = ""
    created_at: Any = None
    updated_at: Any = None
    pinned: bool = False


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of Open WebUI's chats."""
    return "messages" in lenient(lenient(item, _Row).chat or item, _Chat).history


def read(item: Json) -> Tree:
    """Read one chat, with all its branches."""
    row = lenient(item, _Row)
    stored = lenient(row.chat or item, _Chat)
    history = lenient(stored.history, _History)
    chat = ForeignChat(
        app="Open WebUI",
        key=key(row.id) or key(stored.id),
        title=stored.title or row.title,
        created=seconds(row.created_at) or seconds(stored.timestamp),
        updated=seconds(row.updated_at),
        pinned=row.pinned,
        system=stored.params.system or stored.system,
        head=key(history.current_id),
    )
    for name, entry in history.messages.items():
        message = lenient(entry, _Message)
        imported = ImportedMessage(
            key=name,
            parent=key(message.parent_id),
            role=message.role,
            text=content(message.content),
            created=seconds(message.timestamp),
            model=message.model,
        )
        if imported.role == "assistant":
            _extract_reasoning(imported)
        chat.left_out["picture or file"] += len(message.files)
        chat.messages.append(imported)
    return chat.tree()


def _extract_reasoning(imported: ImportedMessage) -> None:
    """Move the reasoning out of the text, where Open WebUI keeps it as a quotation in HTML."""
    blocks = _REASONING.findall(imported.text)
    quoted = "\n\n".join(body.strip() for _, body in blocks)
    durations = re.findall(r'duration="(\d{1,6})"', " ".join(tag for tag, _ in blocks))
    imported.reasoning = re.sub(r"(?m)^> ?", "", html.unescape(quoted))
    imported.reasoning_seconds = sum(map(float, durations))
    imported.text = _REASONING.sub("", imported.text)
