"""Between rows and records."""

import dataclasses
import functools
import json
import sqlite3
from typing import Any

from fireside.chats.records import Attachment, ChatRecord, Draft, Node
from fireside.values.events import Reply, fields_of


def encode_attachments(attachments: tuple[Attachment, ...]) -> str:
    return json.dumps([dataclasses.asdict(each) for each in attachments], ensure_ascii=False)


def encode_outcome(outcome: Reply | None) -> str | None:
    return json.dumps(outcome_fields(outcome)) if outcome else None


def outcome_fields(outcome: Reply) -> dict[str, Any]:
    fields = fields_of(outcome)
    return {name: value for name, value in fields.items() if name not in ("text", "reasoning")}


def decode_chat(row: sqlite3.Row) -> ChatRecord:
    plain = {name: row[name] for name in ("id", "title", "created", "updated", "head", "system")}
    draft = Draft(row["draft"], _attachments(row["attachments"] or "[]"))
    return ChatRecord(**plain, pinned=bool(row["pinned"]), draft=draft)


def decode_node(row: sqlite3.Row) -> Node:
    """Raises `ValueError` or `TypeError` on a damaged row."""
    if row["role"] not in ("user", "assistant"):
        raise ValueError("a message has no known role")
    outcome = row["outcome"] and Reply(text="", reasoning="", **json.loads(row["outcome"]))
    return Node(
        id=row["id"],
        parent=row["parent"],
        role=row["role"],
        text=row["text"] + "",
        reasoning=row["reasoning"] + "",
        attachments=_attachments(row["attachments"]),
        created=row["created"],
        pinned=bool(row["pinned"]),
        setup=_setup(row["json"] or "{}"),
        outcome=outcome,
        reasoning_seconds=row["reasoning_seconds"],
    )


def _attachments(text: str) -> tuple[Attachment, ...]:
    return () if text == "[]" else tuple(Attachment(**each) for each in json.loads(text))


@functools.lru_cache(maxsize=16)
def _setup(text: str) -> dict[str, Any]:
    return dict(json.loads(text))
