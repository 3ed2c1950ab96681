"""Exporting chats, and the JSON that holds every branch."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fireside.chats.codec import outcome_fields
from fireside.chats.readable import as_html, as_markdown
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.values.errors import InputError, StorageError
from fireside.values.messages import Message
from fireside.values.text import well_formed

JSON_VERSION = 1


def export(reader: ChatReader, chat: str, kind: str) -> str:
    """Return one chat as "markdown", "html" or "json"."""
    record = reader.chat(chat)
    if record is None:
        raise InputError("This chat holds nothing to export.")
    if kind == "json":
        return "".join(_as_json([_fields_of(record, reader.tree(chat))]))
    write = as_html if kind == "html" else as_markdown
    return well_formed(write(record, reader.path(chat, record.head)))


def export_all(reader: ChatReader, warn: Callable[[str], object]) -> Iterator[str]:
    """Yield the JSON of all chats, one at a time. `warn` is told of each damaged one."""

    def chats() -> Iterator[dict[str, Any]]:
        for listed in sorted(reader.listing(), key=lambda each: (-each.updated, each.id)):
            try:
                if record := reader.chat(listed.id):
                    yield _fields_of(record, reader.tree(listed.id))
            except StorageError as error:
                warn(f"{error} It is not in the export.")

    return _as_json(chats())


def _as_json(chats: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield f'{{"format": "fireside", "version": {JSON_VERSION}, "chats": ['
    for number, chat in enumerate(chats):
        # A setup is stored as escaped JSON, so an imported one can hold a lone surrogate.
        text = well_formed(json.dumps(chat, indent=2, ensure_ascii=False))
        yield f"{',' if number else ''}\n{text}"
    yield "\n]}\n"


def _fields_of(record: ChatRecord, nodes: list[Node]) -> dict[str, Any]:
    """The keys are named one by one, since they are a published format."""
    optional = {"setup": record.setup, "folder": record.folder, "archived": record.archived}
    return {
        "id": record.id,
        "title": record.title,
        "created": record.created,
        "updated": record.updated,
        "pinned": record.pinned,
        "head": _id(record.head),
        "system": record.system,
        **{key: value for key, value in optional.items() if value},
        "draft": {"text": record.draft.content, "attachments": _attachments(record.draft)},
        "messages": list(map(_message_fields, nodes)),
    }


def _message_fields(node: Node) -> dict[str, Any]:
    return {
        "role": node.role,
        "id": _id(node.id),
        "parent": _id(node.parent),
        "text": node.text,
        "reasoning": node.reasoning,
        "attachments": _attachments(node.message),
        "created": node.created,
        "pinned": node.pinned,
        "setup": node.setup,
        "outcome": outcome_fields(node.outcome) if node.outcome else None,
        "reasoning_seconds": node.reasoning_seconds,
    }


def _attachments(message: Message) -> list[dict[str, str]]:
    return [{"name": it.name, "text": it.text, "note": it.note} for it in message.documents]


def _id(number: int | None) -> str | None:
    """Ids are too large for the readers that hold numbers as doubles."""
    return None if number is None else str(number)
