"""One of Jan's threads: `thread.json`, and the lines of `messages.jsonl`."""

from fireside.chats.importing.foreign import ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.loose import Json, fields, key, objects, seconds, text

THREAD, MESSAGES = "thread.json", "messages.jsonl"


def is_message(line: Json) -> bool:
    parts = objects(line.get("content"))
    return "role" in line and any("value" in fields(part.get("text")) for part in parts)


def read(thread: Json, lines: list[Json], folder: str) -> Tree:
    assistant = next(iter(objects(thread.get("assistants"))), {})
    names = (thread.get("id"), *(line.get("thread_id") for line in lines), folder)
    chat = ForeignChat(
        app="Jan",
        key=next(filter(None, map(key, names)), None),
        title=text(thread.get("title")),
        created=seconds(thread.get("created")),
        updated=seconds(thread.get("updated")),
        system=text(assistant.get("instructions")),
    )
    model = text(fields(thread.get("model") or assistant.get("model")).get("id"))
    has_branches = any("parentId" in fields(line.get("metadata")) for line in lines)
    known: set[str | None] = {key(line.get("id")) for line in lines} - {None}
    lines = list(
        {key(it.get("id")) or at: it for at, it in enumerate(lines)}.values()
    )  # Once each.
    chosen: dict[str, str | None] = {}
    before = question = None
    for number, line in enumerate(lines):
        metadata, role = fields(line.get("metadata")), text(line.get("role"))
        parent = key(metadata.get("parentId"))
        is_root = role != "assistant" and metadata.get("parentId", "") is None
        if parent not in known and not is_root:
            parent = question if role == "assistant" and has_branches and not parent else before
        said = ImportedMessage(
            key=key(line.get("id")) or f"line {number}",
            parent=parent,
            role=role,
            created=seconds(line.get("created_at")),
            model=model,
        )
        _fill(said, line.get("content"), chat)
        chat.messages.append(said)
        chosen[said.key] = key(metadata.get("activeChildId"))
        before, question = said.key, said.key if role == "user" else question
    chat.head = _showing(chat.messages, chosen)
    return chat.tree()


def _fill(said: ImportedMessage, content: object, chat: ForeignChat) -> None:
    def joined(kind: str) -> str:
        values = (fields(it.get("text")).get("value") for it in parts if it.get("type") == kind)
        return "\n\n".join(filter(None, map(text, values)))

    parts = objects(content)
    said.text, said.reasoning = text(content) or joined("text"), joined("reasoning")
    for kind in (text(part.get("type")) for part in parts):
        if kind not in ("text", "reasoning"):
            chat.left_out["tool call" if "tool" in kind else "picture or file"] += 1


def _showing(messages: list[ImportedMessage], chosen: dict[str, str | None]) -> str | None:
    """Go down from the last root, by the chosen child or else the last one."""
    parents = {each.key: each.parent for each in messages}
    last_child = {parent: child for child, parent in parents.items()}
    head = None
    while head in last_child:
        wanted = chosen.get(head or "")
        head = wanted if wanted in parents and parents[wanted] == head else last_child[head]
    return head
