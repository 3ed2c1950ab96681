"""Reading Fireside's own JSON export, so that a chat comes back exactly as it was."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fireside.chats.export import JSON_VERSION
from fireside.chats.importing.foreign import BrokenError, Tree, id_for
from fireside.chats.importing.lenient import Json, seconds
from fireside.chats.importing.message import FILE, placeholder
from fireside.chats.records import ChatRecord, Node, draft_of
from fireside.readers.images import image_from
from fireside.values.cancel import Cancel
from fireside.values.data_urls import from_base64
from fireside.values.errors import InputError
from fireside.values.events import Reply
from fireside.values.messages import Message, amended, with_sources
from fireside.values.parts import Document, Image
from fireside.values.sources import Passage, Sources
from fireside.values.text import well_formed
from fireside.values.tools import CutCall, Status, ToolCall, ToolResult

_READABLE_VERSIONS = "|".join(str(each) for each in range(1, JSON_VERSION + 1))
# As Fireside writes it. Such a file is read a chat at a time, and so even if it is cut off.
START = re.compile(
    rf'{{\s*"format": "fireside",\s*"version": (?:{_READABLE_VERSIONS}),\s*"chats": \['
)
FOLDERS_START = re.compile(r'\]\s*,\s*"folders": \[')
_LARGEST_ID = 2**62
_Id = int | Annotated[str, Meta(pattern=r"^[0-9]{1,19}$")]


class _Attachment(Struct):
    name: str | None = None
    text: str | None = None
    note: str | None = None
    pages: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    encoding: str = ""
    is_searched: bool = False
    image: str | None = None
    """In a picture, the key of its bytes in the chat's `images`."""

    def document(self) -> Document:
        return Document(
            self.name or "",
            self.text or "",
            self.note or "",
            pages=self.pages,
            encoding=well_formed(self.encoding),
            is_searched=self.is_searched,
        )


class _Pictures:
    """A chat's pictures. The file may have been changed, so each is read as a new one is."""

    def __init__(self, encoded: Json, cancel: Cancel) -> None:
        self.problems: list[str] = []
        self._encoded, self._cancel = encoded, cancel
        self._read: dict[str, Image] = {}

    def part(self, file: _Attachment) -> Document | Image:
        if file.image is None:
            return file.document()
        name = file.name or ""
        if file.image not in self._read:
            data = from_base64(self._encoded.get(file.image))
            try:
                self._read[file.image] = image_from(data, name, self._cancel)
            except InputError as error:
                self.problems.append(str(error))
                return placeholder(name)
        return replace(self._read[file.image], name=name, note=file.note or "")


class _Passage(Struct):
    """It has no `path`, so that an imported chat cannot point at a file on this computer."""

    file: str
    text: str
    page: Annotated[int, Meta(ge=1, le=2**31)] | None = None
    heading: str = ""
    before: str = ""
    after: str = ""
    collection: str = ""


class _Sources(Struct):
    searched: tuple[str, ...] = ()
    collections: tuple[str, ...] = ()
    passages: tuple[_Passage, ...] = ()
    are_notes: bool = False
    is_partial: bool = False

    def part(self) -> Sources:
        fields = msgspec.structs.asdict(self)
        fields["passages"] = [Passage(**msgspec.structs.asdict(each)) for each in self.passages]
        return Sources(**fields)


class _Call(Struct):
    id: str
    name: str
    arguments: Json
    server: str = ""

    def part(self) -> ToolCall:
        try:
            return ToolCall(self.id, self.name, self.arguments, server=self.server)
        except InputError as error:
            raise BrokenError("the arguments of a call are not valid JSON") from error


class _CutCall(Struct):
    name: str
    arguments: str
    problem: str = CutCall.problem


class _Result(Struct):
    call: str
    name: str
    status: Status


class _Draft(Struct, kw_only=True):
    text: str | None = None
    attachments: list[_Attachment] | None = None

    def message(self, pictures: _Pictures) -> Message:
        return draft_of(self.text or "", map(pictures.part, self.attachments or ()))


class _Message(_Draft, kw_only=True):
    role: Literal["user", "assistant", "tool"]
    id: _Id
    parent: _Id | None = None
    sources: _Sources | None = None
    tool_calls: list[_Call] | None = None
    cut_calls: list[_CutCall] | None = None
    result: _Result | None = None
    reasoning: str | None = None
    reasoning_seconds: float | None = None
    created: Any = None
    pinned: bool | None = None
    setup: Json | None = None
    outcome: Json | None = None


class _Setup(Struct):
    """The fields of a setup that the window looks into. The others are kept unchecked."""

    template: Json = {}
    sampling: Json = {}


class _Chat(Struct):
    messages: list[_Message]
    id: str | None = None
    title: str | None = None
    created: Any = None
    updated: Any = None
    pinned: bool | None = None
    head: _Id | None = None
    system: str | None = None
    setup: Json | None = None
    folder: str | None = None
    archived: bool | None = None
    draft: _Draft | None = None
    images: Json = {}


def is_export(document: Json) -> bool:
    """Return whether a JSON object is an export of Fireside's, of any version."""
    return document.get("format") == "fireside" and isinstance(document.get("chats"), list)


def chats_in(document: Json, name: str) -> list[Any]:
    """Return the unread chats of an export of this or an earlier version."""
    try:
        version = msgspec.convert(document.get("version", 1), Annotated[int, Meta(ge=1)])
    except msgspec.ValidationError as error:
        raise InputError(f"{name} is damaged: its version must be a number from 1 up.") from error
    if version > JSON_VERSION:
        raise InputError(f"{name} is from a newer Fireside.")
    return list(document["chats"])


def folder_names(listed: object) -> list[str]:
    """Return the names in an export's `folders`, which also has those without chats."""
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def read(item: Json, cancel: Cancel) -> Tree:
    """Read one chat. A field of the wrong type raises `msgspec.ValidationError`."""
    chat = msgspec.convert(item, _Chat)
    pictures = _Pictures(chat.images, cancel)
    nodes = sorted((_node(each, pictures) for each in chat.messages), key=lambda node: node.id)
    earlier: set[int | None] = {None}
    for node in nodes:
        if node.parent not in earlier or node.id in earlier:
            raise BrokenError("a message is missing or there twice")
        earlier.add(node.id)
    name, head = chat.id or "", None if chat.head is None else _id(chat.head)
    record = ChatRecord(
        # The id goes into the names of cache files.
        id=name if re.fullmatch("[A-Za-z0-9]{1,64}", name) else id_for(name or repr(item)),
        title=chat.title or "",
        pinned=bool(chat.pinned),
        head=head if head and head in earlier else nodes[-1].id if nodes else None,
        system=chat.system or "",
        setup=chat.setup or {},
        folder=chat.folder or "",
        archived=bool(chat.archived),
        draft=(chat.draft or _Draft()).message(pictures),
    )
    record.created = seconds(chat.created) or record.created
    record.updated = seconds(chat.updated) or record.created
    left_out = Counter({FILE: len(pictures.problems)})
    return Tree(record, nodes, left_out, pictures.problems, is_ours=True)


def _node(stored: _Message, pictures: _Pictures) -> Node:
    msgspec.convert(stored.setup or {}, _Setup)
    message = amended(
        stored.message(pictures),
        role=stored.role,
        reasoning=stored.reasoning or "",
        pinned=bool(stored.pinned),
    )
    if stored.sources:
        message = with_sources(message, stored.sources.part())
    if parts := _tool_parts(stored):
        ordered = (*parts, *message.parts) if stored.result else (*message.parts, *parts)
        message = amended(message, parts=ordered)
    duration = stored.reasoning_seconds or 0
    node = Node(
        message,
        id=_id(stored.id),
        parent=None if stored.parent is None else _id(stored.parent),
        setup=stored.setup or {},
        reasoning_seconds=duration if math.isfinite(duration) else 0,
    )
    if stored.outcome:  # The message holds the reply's text and its calls.
        elsewhere = {"text": "", "reasoning": "", "tool_calls": (), "cut_calls": ()}
        node.outcome = msgspec.convert(stored.outcome | elsewhere, Reply)
    node.created = seconds(stored.created) or node.created
    return node


def _tool_parts(stored: _Message) -> list[ToolCall | CutCall | ToolResult]:
    calls: list[ToolCall | CutCall | ToolResult] = [it.part() for it in stored.tool_calls or ()]
    calls += [CutCall(it.name, it.arguments, it.problem) for it in stored.cut_calls or ()]
    if calls and stored.role != "assistant":
        raise BrokenError("a message that is not a reply holds a call")
    if (stored.role == "tool") != bool(result := stored.result):
        raise BrokenError("a tool’s message lacks its `result`, or another message has one")
    return [ToolResult(result.call, result.name, result.status)] if result else calls


def _id(value: int | str) -> int:
    if not 0 < int(value) < _LARGEST_ID:
        raise BrokenError("a message's id is out of range")
    return int(value)
