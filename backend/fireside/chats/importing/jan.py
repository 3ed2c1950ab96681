"""Reading one of Jan's threads: `thread.json`, and the lines of `messages.jsonl`."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, field

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.lenient import Id, Json, key, lenient, seconds

THREAD, MESSAGES = "thread.json", "messages.jsonl"


class _Model(Struct):
    id: str = ""


class _Assistant(Struct):
    instructions: str = ""
    model: _Model = field(default_factory=_Model)


class _Thread(Struct):
    id: Id = None
    title: str = ""
    created: Any = None
    updated: Any = None
    model: _Model = field(default_factory=_Model)
    assistants: list[_Assistant] = []


class _Text(Struct):
    value: str | None = None


class _Block(Struct):
    type: str = ""
    text: _Text = field(default_factory=_Text)


class _Content(Struct):
    """A line's `content` as blocks. It may be a plain string instead."""

    content: list[_Block] = []


class _Metadata(Struct, rename="camel"):
    parent_id: Id | UnsetType = UNSET
    """Null in a root, and unset in a thread from before Jan had branches."""
    active_child_id: Id = None


class _Line(Struct):
    id: Id = None
    thread_id: Id = None
    role: str = ""
    content: str = ""
    created_at: Any = None
    metadata: _Metadata = field(default_factory=_Metadata)


def is_message(line: Json) -> bool:
    """Return whether a line of JSON is one of Jan's messages."""
    return "role" in line and any(it.text.value is not None for it in _blocks(line))


def read(thread: Json, entries: list[Json], folder: str) -> Tree:
    """Read one thread. The name of its `folder` is its id, if it has no other."""
    stored = lenient(thread, _Thread)
    assistant = next(iter(stored.assistants), _Assistant())
    lines = [(lenient(each, _Line), _blocks(each)) for each in entries]
    names = (stored.id, *(line.thread_id for line, _ in lines), folder)
    chat = ForeignChat(
        app="Jan",
        key=next(filter(None, map(key, names)), None),
        title=stored.title,
        created=seconds(stored.created),
        updated=seconds(stored.updated),
        system=assistant.instructions,
    )
    has_branches = any(line.metadata.parent_id is not UNSET for line, _ in lines)
    known: set[str | None] = {key(line.id) for line, _ in lines} - {None}
    # Of several lines with one id, the last holds the message as it is now.
    latest = {key(line.id) or at: (line, blocks) for at, (line, blocks) in enumerate(lines)}
    chosen: dict[str, str | None] = {}
    before = question = None
    for number, (line, blocks) in enumerate(latest.values()):
        named, is_reply = line.metadata.parent_id, line.role == "assistant"
        parent = None if named is UNSET else key(named)
        if parent not in known and (is_reply or named is not None):
            parent = question if is_reply and has_branches and not parent else before
        imported = ImportedMessage(
            key=key(line.id) or f"line {number}",
            parent=parent,
            role=line.role,
            text=line.content or _joined(blocks, "text"),
            reasoning=_joined(blocks, "reasoning"),
            created=seconds(line.created_at),
            model=stored.model.id or assistant.model.id,
        )
        for kind in (it.type for it in blocks if it.type not in ("text", "reasoning")):
            chat.left_out["tool call" if "tool" in kind else "picture or file"] += 1
        chat.messages.append(imported)
        chosen[imported.key] = key(line.metadata.active_child_id)
        before, question = imported.key, imported.key if line.role == "user" else question
    chat.head = _head(chat.messages, chosen)
    return chat.tree()


def _blocks(line: Json) -> list[_Block]:
    return lenient(line, _Content).content


def _joined(blocks: list[_Block], kind: str) -> str:
    return "\n\n".join(filter(None, (it.text.value for it in blocks if it.type == kind)))


def _head(messages: list[ImportedMessage], chosen: dict[str, str | None]) -> str | None:
    """Return the last message showing: from the last root, follow the chosen or last child."""
    parents = {each.key: each.parent for each in messages}
    last_child = {parent: child for child, parent in parents.items()}
    head = None
    while head in last_child:
        wanted = chosen.get(head or "")
        head = wanted if wanted in parents and parents[wanted] == head else last_child[head]
    return head
