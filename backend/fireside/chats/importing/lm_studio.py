"""One of LM Studio's conversations."""

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.loose import Json, fields, objects, seconds, text


def recognises(item: Json) -> bool:
    is_empty = item.get("messages") == [] and "createdAt" in item
    return is_empty or any("versions" in each for each in objects(item.get("messages")))


def read(item: Json) -> Tree:
    chat = ForeignChat(
        app="LM Studio",
        key=None,
        title=text(item.get("name")),
        created=seconds(item.get("createdAt")),
        updated=seconds(item.get("assistantLastMessagedAt")),
        pinned=item.get("pinned") is True,
        system=text(item.get("systemPrompt")),
    )
    for place, message in enumerate(item["messages"]):
        versions = [
            _said(version, f"{place}.{number}", chat)
            for number, version in enumerate(message["versions"])
        ]
        chat.messages += versions
        if versions:  # What follows belongs to the version that is selected.
            selected = message.get("currentlySelected")
            chat.head = versions[int(selected) if selected in range(len(versions)) else -1].key
    return chat.tree()


def _said(version: Json, name: str, chat: ForeignChat) -> ImportedMessage:
    steps = [each for each in objects(version.get("steps")) if each.get("type") == "contentBlock"]
    texts, thoughts = list[str](), list[str]()
    for block in steps or [version]:
        is_thought = fields(block.get("style")).get("type") == "thinking"
        parts = objects(block.get("content"))
        (thoughts if is_thought else texts).append("".join(text(it.get("text")) for it in parts))
        for kind in (text(part.get("type")) for part in parts if "text" not in part):
            if kind not in ("", "text", "toolCallResult"):
                chat.left_out["tool call" if "tool" in kind else "picture or file"] += 1
    return ImportedMessage(
        key=name,
        parent=chat.head,
        role=text(version.get("role")),
        text="\n\n".join(filter(None, texts)),
        reasoning="\n\n".join(filter(None, thoughts)),
        model=text(fields(version.get("senderInfo")).get("senderName")),
    )
