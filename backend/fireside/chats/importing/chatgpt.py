"""ChatGPT's data export."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from fireside.chats.importing.foreign import (
    LEFT_OUT,
    ForeignChat,
    ImportedMessage,
    Tree,
)
from fireside.chats.importing.lenient import Id, Json, TextBlock, key, lenient, seconds

_CITATION = re.compile(" ?\ue200(?:file)?cite\ue202[^\ue201]*\ue201")


class _Author(Struct):
    role: str = ""


class _Metadata(Struct):
    model_slug: str = ""
    is_visually_hidden_from_conversation: Any = None


class _Thought(Struct):
    content: str = ""


class _Content(Struct):
    content_type: Any = "text"
    parts: Any = None
    text: str = ""
    thoughts: list[_Thought] = []


class _Message(Struct):
    author: _Author = field(default_factory=_Author)
    recipient: Any = None
    create_time: Any = None
    metadata: _Metadata = field(default_factory=_Metadata)
    content: _Content = field(default_factory=_Content)


class _Node(Struct):
    parent: Id = None
    message: _Message = field(default_factory=_Message)


class _Conversation(Struct):
    mapping: dict[str, Json]
    id: Id = None
    conversation_id: Id = None
    title: str = ""
    create_time: Any = None
    update_time: Any = None
    current_node: Id = None


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of ChatGPT's conversations."""
    return "mapping" in item and bool({"current_node", "create_time", "title"} & item.keys())


def read(item: Json) -> Tree:
    """Read one conversation, with all its branches."""
    stored = lenient(item, _Conversation)
    chat = ForeignChat(
        app="ChatGPT",
        key=key(stored.id) or key(stored.conversation_id),
        title=stored.title,
        created=seconds(stored.create_time),
        updated=seconds(stored.update_time),
        head=key(stored.current_node),
    )
    for name, entry in stored.mapping.items():
        node = lenient(entry, _Node)
        imported = ImportedMessage(
            key=name,
            parent=key(node.parent),
            role=_role(node.message, chat),
            created=seconds(node.message.create_time),
            model=node.message.metadata.model_slug,
        )
        if imported.role:
            _read_content(imported, node.message.content, chat)
        chat.messages.append(imported)
    return chat.tree()


def _role(message: _Message, chat: ForeignChat) -> str:
    """Return the message's role, or nothing if ChatGPT did not show it to the user."""
    if message.recipient not in (None, "all"):
        chat.left_out["tool call"] += 1
        return ""
    is_hidden = message.metadata.is_visually_hidden_from_conversation
    return "" if is_hidden or message.author.role == "tool" else message.author.role


def _read_content(imported: ImportedMessage, content: _Content, chat: ForeignChat) -> None:
    match content.content_type:
        case "text" | "multimodal_text":
            parts = msgspec.convert(content.parts or [], list[Any])
            # Speech has its transcript in an object. An object without text is a picture or file.
            texts = [it if isinstance(it, str) else lenient(it, TextBlock).text for it in parts]
            files = sum(isinstance(it, dict) and not it.get("text") for it in parts)
            imported.text = _CITATION.sub("", "\n\n".join(filter(None, texts)))
            imported.text = imported.text or (LEFT_OUT if files else "")
            chat.left_out["picture or file"] += files
        case "code":
            imported.text = content.text
        case "thoughts":
            imported.reasoning = "\n\n".join(each.content for each in content.thoughts)
        case "user_editable_context" | "model_editable_context" | "reasoning_recap":
            pass
        case _:
            chat.left_out["message of an unknown kind"] += 1
