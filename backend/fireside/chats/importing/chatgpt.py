"""ChatGPT's data export."""

import re

from fireside.chats.importing.foreign import (
    LEFT_OUT,
    BrokenError,
    ForeignChat,
    ImportedMessage,
    Tree,
)
from fireside.chats.importing.loose import Json, fields, key, objects, seconds, text

_CITATION = re.compile(" ?\ue200(?:file)?cite\ue202[^\ue201]*\ue201")


def recognises(item: Json) -> bool:
    return "mapping" in item and bool({"current_node", "create_time", "title"} & item.keys())


def read(item: Json) -> Tree:
    if not isinstance(item["mapping"], dict):
        raise BrokenError("it has no messages")
    chat = ForeignChat(
        app="ChatGPT",
        key=key(item.get("id")) or key(item.get("conversation_id")),
        title=text(item.get("title")),
        created=seconds(item.get("create_time")),
        updated=seconds(item.get("update_time")),
        head=key(item.get("current_node")),
    )
    for name, entry in item["mapping"].items():
        message = fields(entry.get("message"))
        said = ImportedMessage(
            key=name,
            parent=key(entry.get("parent")),
            role=_role(message, chat),
            created=seconds(message.get("create_time")),
            model=text(fields(message.get("metadata")).get("model_slug")),
        )
        if said.role:
            _fill(said, fields(message.get("content")), chat)
        chat.messages.append(said)
    return chat.tree()


def _role(message: Json, chat: ForeignChat) -> str:
    role = text(fields(message.get("author")).get("role"))
    if message.get("recipient") not in (None, "all"):
        chat.left_out["tool call"] += 1
        return ""
    is_hidden = fields(message.get("metadata")).get("is_visually_hidden_from_conversation")
    return "" if is_hidden or role == "tool" else role


def _fill(said: ImportedMessage, content: Json, chat: ForeignChat) -> None:
    match content.get("content_type", "text"):
        case "text" | "multimodal_text":
            parts = content.get("parts") or []
            # What was spoken has its transcript in an object.
            texts = [it if isinstance(it, str) else text(fields(it).get("text")) for it in parts]
            said.text = _CITATION.sub("", "\n\n".join(filter(None, texts)))
            said.text = said.text or LEFT_OUT * bool(objects(parts))
            chat.left_out["picture or file"] += sum(not it.get("text") for it in objects(parts))
        case "code":
            said.text = text(content.get("text"))
        case "thoughts":
            thoughts = objects(content.get("thoughts"))
            said.reasoning = "\n\n".join(text(each.get("content")) for each in thoughts)
        case "user_editable_context" | "model_editable_context" | "reasoning_recap":
            pass
        case _:
            chat.left_out["message of an unknown kind"] += 1
