"""Exporting chats, and the JSON that holds every branch."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from fireside.chats.codec import outcome_fields
from fireside.chats.readable import Address, as_html, as_markdown
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.values.data_urls import data_url
from fireside.values.errors import InputError, StorageError
from fireside.values.messages import Message
from fireside.values.parts import Document, Image
from fireside.values.sources import Sources
from fireside.values.text import well_formed

JSON_VERSION = 3
_FIRST_VERSION_WITH = {"tool_call": 2, "cut_call": 2, "tool_result": 2, "image": 3}
_CALL = ("id", "server", "name", "arguments")
_CUT_CALL = ("name", "arguments", "problem")
_RESULT = ("call", "name", "status")
_ATTACHMENT_IF_SET = ("pages", "encoding", "is_searched")
_IMAGE = ("name", "note", "width", "height")
_SOURCES = ("searched", "collections", "are_notes", "is_partial")
_PASSAGE = ("file", "page", "heading", "text", "before", "after", "collection")


def export(reader: ChatReader, chat: str, kind: str, address: Address = data_url) -> str:
    """Return one chat as "markdown", "html" or "json". Markdown finds a picture at `address`."""
    record = reader.chat(chat)
    if record is None:
        raise InputError("This chat holds nothing to export.")
    if kind == "json":
        return "".join(_as_json([_fields_of(record, reader.tree(chat))], _version(reader, [chat])))
    nodes = reader.path(chat, record.head)
    text = as_html(record, nodes) if kind == "html" else as_markdown(record, nodes, address)
    return well_formed(text)


def export_all(reader: ChatReader, warn: Callable[[str], object]) -> Iterator[str]:
    """Yield the JSON of all chats and folders, a chat at a time. `warn` hears of damaged ones."""
    listings = sorted(reader.listing(), key=lambda each: (-each.updated, each.id))
    chats, folders = [each.id for each in listings], [each.name for each in reader.folders()]
    return _as_json(_readable(reader, chats, warn), _version(reader, chats), folders)


def export_several(
    reader: ChatReader, chats: Sequence[str], warn: Callable[[str], object]
) -> Iterator[str]:
    """Like `export_all`, for some chats."""
    return _as_json(_readable(reader, chats, warn), _version(reader, chats))


def _version(reader: ChatReader, chats: Sequence[str]) -> int:
    """Return the oldest version that holds these chats, so that an older Fireside can read them."""
    kinds = reader.kinds_of_parts(set(chats))
    return max((_FIRST_VERSION_WITH.get(each, 1) for each in kinds), default=1)


def _readable(
    reader: ChatReader, chats: Iterable[str], warn: Callable[[str], object]
) -> Iterator[dict[str, Any]]:
    for chat in chats:
        try:
            if record := reader.chat(chat):
                yield _fields_of(record, reader.tree(chat))
        except StorageError as error:
            warn(f"{error} It is not in the export.")


def _as_json(
    chats: Iterable[dict[str, Any]], version: int, folders: Sequence[str] = ()
) -> Iterator[str]:
    yield f'{{"format": "fireside", "version": {version}, "chats": ['
    for number, chat in enumerate(chats):
        # A setup is stored as escaped JSON, so an imported one can hold a lone surrogate.
        text = well_formed(json.dumps(chat, indent=2, ensure_ascii=False))
        yield f"{',' if number else ''}\n{text}"
    names = f', "folders": {json.dumps(folders, ensure_ascii=False)}' if folders else ""
    yield f"\n]{names}}}\n"


def _fields_of(record: ChatRecord, nodes: list[Node]) -> dict[str, Any]:
    """The keys are named one by one, since they are a published format."""
    optional = {"setup": record.setup, "folder": record.folder, "archived": record.archived}
    messages = (record.draft, *(node.message for node in nodes))
    files = {image.digest: image.data for each in messages for image in each.images}
    images = {digest: base64.b64encode(data).decode() for digest, data in files.items()}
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
        **({"images": images} if images else {}),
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
        **_tool_use(node.message),
        "created": node.created,
        "pinned": node.pinned,
        "setup": node.setup,
        "outcome": outcome_fields(node.outcome) if node.outcome else None,
        "reasoning_seconds": node.reasoning_seconds,
    }


def _attachments(message: Message) -> list[dict[str, Any]]:
    return [_attachment(each) for each in message.parts if isinstance(each, Document | Image)]


def _attachment(file: Document | Image) -> dict[str, Any]:
    if isinstance(file, Image):
        return {key: getattr(file, key) for key in _IMAGE} | {"image": file.digest}
    optional = {key: value for key in _ATTACHMENT_IF_SET if (value := getattr(file, key))}
    return {"name": file.name, "text": file.text, "note": file.note, **optional}


def _tool_use(message: Message) -> dict[str, Any]:
    calls = [{key: getattr(it, key) for key in _CALL} for it in message.tool_calls]
    cut = [{key: getattr(it, key) for key in _CUT_CALL} for it in message.cut_calls]
    result = message.result and {key: getattr(message.result, key) for key in _RESULT}
    fields = {"tool_calls": calls, "cut_calls": cut, "result": result}
    return {key: value for key, value in fields.items() if value}


def _sources(sources: Sources) -> dict[str, Any]:
    passages = [{key: getattr(each, key) for key in _PASSAGE} for each in sources.passages]
    return {key: getattr(sources, key) for key in _SOURCES} | {"passages": passages}


def _id(number: int | None) -> str | None:
    """Ids are too large for the readers that hold numbers as doubles."""
    return None if number is None else str(number)
