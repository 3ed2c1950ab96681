"""Reading one of LM Studio's conversations."""

from typing import Any

from msgspec import Struct, field

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.lenient import Json, TextBlock, lenient, seconds


class _Style(Struct):
    type: str = ""


class _Step(Struct):
    type: str = ""
    style: _Style = field(default_factory=_Style)
    content: list[TextBlock] = []


class _Sender(Struct, rename="camel"):
    sender_name: str = ""


class _Version(_Step, rename="camel"):
    """One version of a message. It holds its content itself, or in `steps`."""

    role: str = ""
    steps: list[_Step] = []
    sender_info: _Sender = field(default_factory=_Sender)


class _Message(Struct, rename="camel"):
    versions: list[Json]
    currently_selected: int | float = -1


class _Conversation(Struct, rename="camel"):
    messages: list[Json]
    name: str = ""
    created_at: Any = None
    assistant_last_messaged_at: Any = None
    pinned: bool = False
    system_prompt: str = ""


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of LM Studio's conversations."""
    if not isinstance(messages := item.get("messages"), list):
        return False
    has_versions = any(isinstance(each, dict) and "versions" in each for each in messages)
    return has_versions or (not messages and "createdAt" in item)


def read(item: Json) -> Tree:
    """Read one conversation. Each version of a message becomes a branch."""
    stored = lenient(item, _Conversation)
    chat = ForeignChat(
        app="LM Studio",
        key=None,
        title=stored.name,
        created=seconds(stored.created_at),
        updated=seconds(stored.assistant_last_messaged_at),
        pinned=stored.pinned,
        system=stored.system_prompt,
    )
    for place, entry in enumerate(stored.messages):
        message = lenient(entry, _Message)
        versions = [
            _imported(lenient(version, _Version), f"{place}.{number}", chat)
            for number, version in enumerate(message.versions)
        ]
        chat.messages += versions
        if versions:  # What follows belongs to the version that is selected.
            selected = message.currently_selected
            chat.head = versions[int(selected) if selected in range(len(versions)) else -1].key
    return chat.tree()


def _imported(version: _Version, name: str, chat: ForeignChat) -> ImportedMessage:
    steps = [each for each in version.steps if each.type == "contentBlock"]
    texts, thoughts = list[str](), list[str]()
    for step in steps or [version]:
        text = "".join(block.text or "" for block in step.content)
        (thoughts if step.style.type == "thinking" else texts).append(text)
        for block in step.content:
            if block.text is None and block.type not in ("", "text", "toolCallResult"):
                chat.left_out["tool call" if "tool" in block.type else "picture or file"] += 1
    return ImportedMessage(
        key=name,
        parent=chat.head,
        role=version.role,
        text="\n\n".join(filter(None, texts)),
        reasoning="\n\n".join(filter(None, thoughts)),
        model=version.sender_info.sender_name,
    )
