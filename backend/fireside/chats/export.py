"""Exporting chats, and the JSON that holds every branch."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from fireside.chats.codec import outcome_fields
from fireside.chats.readable import as_html, as_markdown
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.values.errors import InputError, StorageError
from fireside.values.messages import Message
from fireside.values.sources import Sources
from fireside.values.text import well_formed

JSON_VERSION = 1
_ATTACHMENT_IF_SET = ("pages", "encoding", "is_searched")
_SOURCES = ("searched", "collections", "are_notes", "is_partial")
_PASSAGE = ("file", "page", "heading", "text", "before", "after", "collection")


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
    """Yield the JSON of all chats and folders, a chat at a time. `warn` hears of damaged ones."""
    listings = sorted(reader.listing(), key=lambda each: (-each.updated, each.id))
    chats = _readable(reader, [each.id for each in listings], warn)
    return _as_json(chats, [each.name for each in reader.folders()])


def export_several(
    reader: ChatReader, chats: Iterable[str], warn: Callable[[str], object]
) -> Iterator[str]:
    """Like `export_all`, for some chats."""
    return _as_json(_readable(reader, chats, warn))


def _readable(
    reader: ChatReader, chats: Iterable[str], warn: Callable[[str], object]
) -> Iterator[dict[str, Any]]:
    for chat in chats:
        try:
            if record := reader.chat(chat):
                yield _fields_of(record, reader.tree(chat))
        except StorageError as error:
            warn(f"{error} It is not in the export.")


def _as_json(chats: Iterable[dict[str, Any]], folders: Sequence[str] = ()) -> Iterator[str]:
    yield f'{{"format": "fireside", "version": {JSON_VERSION}, "chats": ['
    for number, chat in enumerate(chats):
        # A setup is stored as escaped JSON, so an imported one can hold a lone surrogate.
        text = well_formed(json.dumps(chat, indent=2, ensure_ascii=False))
        yield f"{',' if number else ''}\n{text}"
    names = f', "folders": {json.dumps(folders, ensure_ascii=False)}' if folders else ""
    yield f"\n]{names}}}\n"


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
        **({"sources": _sources(found)} if (found := node.message.sources) else {}),
        "created": node.created,
        "pinned": node.pinned,
        "setup": node.setup,
        "outcome": outcome_fields(node.outcome) if node.outcome else None,
        "reasoning_seconds": node.reasoning_seconds,
    }


def _attachments(message: Message) -> list[dict[str, Any]]:
    return [
        {"name": it.name, "text": it.text, "note": it.note}
        | {key: value for key in _ATTACHMENT_IF_SET if (value := getattr(it, key))}
        for it in message.documents
    ]


def _sources(sources: Sources) -> dict[str, Any]:
    passages = [{key: getattr(each, key) for key in _PASSAGE} for each in sources.passages]
    return {key: getattr(sources, key) for key in _SOURCES} | {"passages": passages}


def _id(number: int | None) -> str | None:
    """Ids are too large for the readers that hold numbers as doubles."""
    return None if number is None else str(number)
