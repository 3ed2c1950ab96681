"""Fireside's own JSON export, which comes back exactly as it was."""

import dataclasses
import math
import re
from typing import Any, TypeVar

from fireside.chats.export import JSON_VERSION
from fireside.chats.importing.foreign import BrokenError, Tree, id_for
from fireside.chats.importing.loose import Json, seconds
from fireside.chats.records import Attachment, ChatRecord, Draft, Node, new_id
from fireside.values.errors import InputError
from fireside.values.events import Reply

# As Fireside writes it. Such a file is read a chat at a time, and so even if it is cut off.
START = re.compile(rf'{{\s*"format": "fireside",\s*"version": {JSON_VERSION},\s*"chats": \[')
T = TypeVar("T")
_LARGEST_ID = 2**62
_OUTCOME_TYPES: dict[object, Any] = {float: int | float, int: int, bool: bool, str: str}


def is_export(document: Json) -> bool:
    return document.get("format") == "fireside" and isinstance(document.get("chats"), list)


def chats_in(document: Json, name: str) -> list[Any]:
    if document.get("version", JSON_VERSION) != JSON_VERSION:
        raise InputError(f"{name} is from a newer Fireside.")
    return list(document["chats"])


def read(chat: Json) -> Tree:
    nodes = sorted(map(_node, chat["messages"]), key=lambda node: node.id)
    earlier: set[int | None] = {None}
    for node in nodes:
        if node.parent not in earlier or node.id in earlier:
            raise BrokenError("a message is missing or there twice")
        earlier.add(node.id)
    name, draft, head = _field(chat, "id", ""), _field(chat, "draft", Json()), _id(chat.get("head"))
    record = ChatRecord(
        # The id goes into the names of cache files.
        id=name if re.fullmatch("[A-Za-z0-9]{1,64}", name) else id_for(name or repr(chat)),
        title=_field(chat, "title", ""),
        pinned=_field(chat, "pinned", False),
        head=head if head and head in earlier else nodes[-1].id if nodes else None,
        system=_field(chat, "system", ""),
        draft=Draft(_field(draft, "text", ""), _attachments(draft)),
    )
    record.created = seconds(chat.get("created")) or record.created
    record.updated = seconds(chat.get("updated")) or record.created
    return Tree(record, nodes, is_ours=True)


def _node(message: Json) -> Node:
    if message["role"] not in ("user", "assistant"):
        raise BrokenError("a message has no known role")
    setup = _field(message, "setup", Json())
    for name in ("template", "sampling"):
        _field(setup, name, Json())
    thought_for = float(message.get("reasoning_seconds") or 0)
    node = Node(
        role=message["role"],
        id=_id(message["id"]) or new_id(),
        parent=_id(message.get("parent")),
        text=_field(message, "text", ""),
        reasoning=_field(message, "reasoning", ""),
        attachments=_attachments(message),
        pinned=_field(message, "pinned", False),
        setup=setup,
        outcome=_outcome(_field(message, "outcome", Json())),
        reasoning_seconds=thought_for if math.isfinite(thought_for) else 0,
    )
    node.created = seconds(message.get("created")) or node.created
    return node


def _outcome(stored: Json) -> Reply | None:
    if not stored:
        return None
    kinds = {each.name: each.type for each in dataclasses.fields(Reply)}
    del kinds["text"], kinds["reasoning"]  # The message has those.
    known = {name: value for name, value in stored.items() if name in kinds}
    for name, value in known.items():
        if not isinstance(value, _OUTCOME_TYPES.get(kinds[name], str | bool)):
            raise BrokenError(f"its {name} is of the wrong type")
    return Reply(text="", reasoning="", **known)


def _attachments(owner: Json) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(*(_field(each, name, "") for name in ("name", "text", "note")))
        for each in _field(owner, "attachments", list[Json]())
    )


def _field(owner: Json, name: str, default: T) -> T:
    value = default if owner.get(name) is None else owner[name]
    if not isinstance(value, type(default)):
        raise BrokenError(f"its {name} is of the wrong type")
    return value


def _id(value: Any) -> int | None:
    if value is not None and not 0 < int(value) < _LARGEST_ID:
        raise BrokenError("a message's id is out of range")
    return None if value is None else int(value)
