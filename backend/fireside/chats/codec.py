"""Converting between the database's rows and the records of `records.py`."""

import dataclasses
import functools
import json
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, assert_never
from weakref import WeakValueDictionary

from fireside.chats.probabilities import Probabilities
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of
from fireside.values.events import Reply, fields_of
from fireside.values.messages import amended
from fireside.values.parts import Document, Image, Part, Text
from fireside.values.sources import Passage, Sources
from fireside.values.tools import CutCall, ToolCall, ToolResult

_Stored = TypeVar("_Stored", Document, Image)
_IF_SET = ("pages", "encoding", "path", "is_searched")
_IMAGE = ("name", "width", "height", "note")
# By hash and fields. Reading a chat again then neither copies nor hashes its pictures.
_images_in_use: WeakValueDictionary[tuple[str, str], Image] = WeakValueDictionary()


class PartRow(NamedTuple):
    """A part as the `parts` table holds it. Its bulk, if it has any, is in `blobs`."""

    kind: str
    fields: str
    """A JSON object."""
    blob: str | None = None
    """The hash of the bytes that `blob_of` returns."""


def encode_part(part: Part) -> PartRow:
    """Return a part's row. This does not read a document's text or a picture's bytes."""
    match part:
        case Text():
            return PartRow("text", json.dumps({"text": part.text}))
        case Document():
            optional = {name: value for name in _IF_SET if (value := getattr(part, name))}
            fields = json.dumps({"name": part.name, "note": part.note, **optional})
            return PartRow("document", fields, part.digest)
        case Image():
            fields = json.dumps({name: getattr(part, name) for name in _IMAGE})
            return PartRow("image", fields, part.digest)
        case Sources():
            found = dataclasses.asdict(part)
            del found["size"]
            return PartRow("sources", json.dumps(found))
        case ToolCall():
            call = {name: getattr(part, name) for name in ("id", "name", "arguments", "server")}
            return PartRow("tool_call", json.dumps(call))
        case CutCall():
            return PartRow("cut_call", json.dumps(dataclasses.asdict(part)))
        case ToolResult():
            return PartRow("tool_result", json.dumps(dataclasses.asdict(part)))
        case _:
            assert_never(part)


def blob_of(part: Part) -> bytes:
    """Return the bytes to store for a part whose row names a blob."""
    assert isinstance(part, Document | Image)
    return part.data if isinstance(part, Image) else part.text.encode()


def decode_part(row: sqlite3.Row, read_blob: Callable[[str], bytes]) -> Part:
    """Return the part in a row of `parts`. It raises as `decode_node` does."""
    fields = dict(json.loads(row["fields"]))
    match row["kind"]:
        case "text":
            return Text(**fields)
        case "tool_call":
            return ToolCall(**fields)
        case "cut_call":
            return CutCall(**fields)
        case "tool_result":
            return ToolResult(**fields)
        case "sources":
            passages = tuple(Passage(**each) for each in fields.pop("passages", ()))
            return Sources(**fields, passages=passages)
        case "document":
            pages = tuple(fields.pop("pages", ()))
            text = str(read_blob(row["blob"]), "utf-8")
            return _intact(Document(text=text, pages=pages, **fields), row)
        case "image":
            key = row["blob"], row["fields"]
            return _images_in_use.get(key) or _images_in_use.setdefault(
                key, _intact(Image(data=read_blob(row["blob"]), **fields), row)
            )
    raise ValueError("a part is of no known kind")


def _intact(part: _Stored, row: sqlite3.Row) -> _Stored:
    if part.digest != row["blob"]:
        raise ValueError("a part does not match its hash")
    return part


def encode_outcome(outcome: Reply | None) -> str | None:
    """Return the `outcome` column of a message."""
    return json.dumps(outcome_fields(outcome)) if outcome else None


def outcome_fields(outcome: Reply) -> dict[str, Any]:
    """Return how a reply ended as a JSON object, without the text, which its message holds."""
    fields = fields_of(outcome)
    return {name: value for name, value in fields.items() if name not in ("text", "reasoning")}


def decode_chat(row: sqlite3.Row, draft_parts: Sequence[Part]) -> ChatRecord:
    """Return the chat in a row of `chats`."""
    plain = ("id", "title", "created", "updated", "head", "system", "folder")
    return ChatRecord(
        **{name: row[name] for name in plain},
        pinned=bool(row["pinned"]),
        archived=bool(row["archived"]),
        shows_confidence=bool(row["shows_confidence"]),
        setup=dict(json.loads(row["setup"])),
        draft=draft_of(row["draft"], draft_parts),
    )


def decode_node(row: sqlite3.Row, parts: Sequence[Part]) -> Node:
    """Return the node in a row of `messages` joined with `setups` and `probabilities`.

    A damaged row raises `ValueError`, `TypeError` or `InputError`.
    """
    if row["role"] not in ("user", "assistant", "tool"):
        raise ValueError("a message has no known role")
    message = amended(
        EMPTY_DRAFT,
        role=row["role"],
        content=row["text"],
        parts=parts,
        reasoning=row["reasoning"],
        pinned=bool(row["pinned"]),
    )
    return Node(
        message,
        id=row["id"],
        parent=row["parent"],
        created=row["created"],
        setup=_setup(row["json"] or "{}"),
        outcome=row["outcome"] and Reply(text="", reasoning="", **json.loads(row["outcome"])),
        reasoning_seconds=row["reasoning_seconds"],
        probabilities=Probabilities(row["packed"]) if row["packed"] else None,
    )


@functools.lru_cache(maxsize=16)
def _setup(text: str) -> dict[str, Any]:
    return dict(json.loads(text))
