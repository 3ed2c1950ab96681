"""The exports of Open WebUI, and of Qwen Chat, which is built on it."""

from dataclasses import replace
from typing import Any

from msgspec import Struct, field

from fireside.chats.importing import open_webui_replies as replies
from fireside.chats.importing.foreign import ForeignChat, Tree, unnamed_folder
from fireside.chats.importing.lenient import Id, Json, content, key, lenient, seconds, text_within
from fireside.chats.importing.message import ImportedMessage
from fireside.chats.importing.surroundings import Surroundings
from fireside.values.cancel import Cancel
from fireside.values.data_urls import from_data_url


class _Text(Struct):
    content: str = ""


class _StoredFile(Struct):
    filename: str = ""
    data: _Text = field(default_factory=_Text)


class _File(_Text):
    name: str = ""
    url: str = ""
    """A picture itself or, in later versions, its place on the server."""
    file: _StoredFile = field(default_factory=_StoredFile)


class _Origin(Struct):
    name: str = ""
    source: str = ""
    title: str = ""


class _Source(Struct):
    """The passages of a file or a page that a reply was given, and where each is from."""

    source: _Origin = field(default_factory=_Origin)
    document: list[Any] = []
    metadata: list[_Origin] = []


class _Execution(Struct):
    name: str = ""
    code: str = ""
    result: Any = None


class _Rating(Struct):
    comment: str = ""


class _Message(Struct):
    parent: Id = field(default=None, name="parentId")
    role: str = ""
    content: Any = None
    original: str = field(default="", name="originalContent")
    output: list[Json] = []
    content_list: list[Json] = []
    reasoning_content: str | None = None
    timestamp: Any = None
    model: str = ""
    files: list[_File] = []
    sources: list[_Source] = []
    citations: list[_Source] = []
    code_executions: list[_Execution] = []
    merged: _Text = field(default_factory=_Text)
    error: Any = None
    annotation: _Rating = field(default_factory=_Rating)


class _History(Struct, rename="camel"):
    messages: dict[str, Json]
    current_id: Id = None


class _Params(Struct):
    system: str = ""


class _Chat(Struct):
    id: Id = None
    title: str = ""
    timestamp: Any = None
    system: str = ""
    params: _Params = field(default_factory=_Params)
    history: Json = {}


class _ChatFiles(Struct):
    files: list[_File] = []


class _Meta(Struct):
    tags: list[Any] = []


class _Row(Struct):
    """The database row around a chat. An export of a bare chat has none."""

    chat: Json = {}
    id: Id = None
    title: str = ""
    created_at: Any = None
    updated_at: Any = None
    pinned: bool | None = None
    archived: bool | None = None
    folder_id: str | None = None
    meta: _Meta = field(default_factory=_Meta)


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of Open WebUI's chats."""
    return "messages" in lenient(lenient(item, _Row).chat or item, _Chat).history


def read(item: Json, surroundings: Surroundings) -> Tree:
    """Read one chat, with all its branches."""
    row = lenient(item, _Row)
    stored = lenient(row.chat or item, _Chat)
    history = lenient(stored.history, _History)
    chat = ForeignChat(
        app="Open WebUI",
        key=key(row.id) or key(stored.id),
        title=stored.title or row.title,
        created=seconds(row.created_at) or seconds(stored.timestamp),
        updated=seconds(row.updated_at),
        pinned=bool(row.pinned),
        archived=bool(row.archived),
        folder=unnamed_folder("Open WebUI folder", row.folder_id or ""),
        system=stored.params.system or stored.system,
        head=key(history.current_id),
    )
    chat.left_out["tag"] += len(row.meta.tags)
    for name, entry in history.messages.items():
        chat.add(_imported(name, lenient(entry, _Message), surroundings.cancel), entry)
    _attach_the_rest(chat, lenient(row.chat or item, _ChatFiles).files)
    return chat.tree()


def _imported(name: str, message: _Message, cancel: Cancel) -> ImportedMessage:
    imported = ImportedMessage(
        key=name,
        parent=key(message.parent),
        role=message.role,
        created=seconds(message.timestamp),
        model=message.model,
        cancel=cancel,
    )
    if message.role == "assistant":
        _read_reply(imported, message)
        _read_around_reply(imported, message)
        replies.take_inline_pictures(imported)
    else:
        imported.text = imported.released_text = content(message.content)
    for file in message.files:
        imported.attach(*_name_and_text(file), data=from_data_url(file.url))
    return imported


def _read_reply(reply: ImportedMessage, message: _Message) -> None:
    """Some versions keep a reply both as items and as one text. The items are what is shown."""
    text = content(message.content)
    reply.released_text = replies.as_released(text)
    plain = replace(reply, events=[])
    replies.read_content(plain, text)
    replies.read_output(reply, message.output)
    replies.read_phases(reply, message.content_list)
    if reply.is_blank:
        reply.events, reply.text, reply.reasoning = plain.events, plain.text, plain.reasoning
    shown, plain = reply.flattened(), plain.flattened()
    if not shown.text:
        reply.add_text(plain.text)
    if not shown.reasoning:
        reply.add_reasoning(plain.reasoning or message.reasoning_content or "")
    reply.reasoning_seconds = reply.reasoning_seconds or plain.reasoning_seconds
    for other in (plain.text, message.original):
        if "".join(other.split()) not in "".join((shown.text or plain.text).split()):
            reply.add_step("Another version of this reply", other)


def _read_around_reply(reply: ImportedMessage, message: _Message) -> None:
    # The copy adds to the reply's own counts and pictures.
    before = replace(reply, key=f"before {reply.key}", text="", reasoning="", events=[])
    for execution in message.code_executions:
        before.add_call(execution.name, execution.code, parameter="code")
        before.add_result(execution.result)
    reply.events[:0] = before.events
    for source in message.sources or message.citations:
        origins = [*source.metadata, *[_Origin()] * len(source.document)]
        for passage, origin in zip(source.document, origins, strict=False):
            address = origin.source or source.source.name
            reply.add_source(address, origin.title or origin.name)
            reply.add_step(f"Passage from {origin.name or address}", passage)
    if message.merged.content:
        reply.add_text(f"**Merged response**\n\n{message.merged.content}")
    if message.annotation.comment:
        reply.add_step("Your comment on this reply", message.annotation.comment)
    reply.add_error(text_within(message.error, is_text=True))


def _attach_the_rest(chat: ForeignChat, files: list[_File]) -> None:
    """Give the first question the files of the whole chat that no message has."""
    names = {it.name for message in chat.messages for it in message.attachments}
    if first := next((each for each in chat.messages if each.role == "user"), None):
        for name, text in map(_name_and_text, files):
            if name and name not in names:
                first.attach(name, text)


def _name_and_text(file: _File) -> tuple[str, str]:
    text = file.file.data.content or file.content
    return file.name or file.file.filename, "" if text.startswith("data:") else text
