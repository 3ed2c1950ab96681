"""Reading one of Jan's threads: `thread.json`, and the lines of `messages.jsonl`."""

import re
from typing import Any

from msgspec import UNSET, Struct, UnsetType, field

from fireside.chats.importing.foreign import ForeignChat, Tree
from fireside.chats.importing.lenient import FunctionCall, Id, Json, key, lenient, seconds
from fireside.chats.importing.message import UNKNOWN, ImportedMessage
from fireside.values.cancel import Cancel
from fireside.values.data_urls import from_data_url

THREAD, MESSAGES = "thread.json", "messages.jsonl"
_MEDIA = ("image_url", "image", "pdf", "input_audio", "input_video")
# Jan lists a message's files at the end of its text, and hides the list.
_FILE_LIST = re.compile(r"\[ATTACHED_FILES\]\n((?:- file_id: .*\n)+)\[/ATTACHED_FILES\]")
_FILE_NAME = re.compile(r"(?m), name: (.*?)(?:, (?:type|size|chunks|mode): .*)?$")


class _Model(Struct):
    id: str = ""


class _Assistant(Struct):
    instructions: str = ""
    model: _Model = field(default_factory=_Model)


class _Project(Struct):
    name: str = ""


class _ThreadMetadata(Struct):
    is_favorite: bool | None = None
    project: _Project = field(default_factory=_Project)


class _Thread(Struct):
    id: Id = None
    title: str = ""
    created: Any = None
    updated: Any = None
    model: _Model = field(default_factory=_Model)
    assistants: list[_Assistant] = []
    metadata: _ThreadMetadata = field(default_factory=_ThreadMetadata)


class _Text(Struct):
    value: str | None = None
    annotations: list[Any] = []
    """Where early versions keep a picture's URL."""


class _Picture(Struct):
    url: str = ""


class _Block(Struct):
    type: str = ""
    text: _Text = field(default_factory=_Text)
    image_url: _Picture = field(default_factory=_Picture)
    tool_name: str = ""
    tool_call_id: str = ""
    input: Any = None
    output: Any = None


class _Content(Struct):
    """A line's `content` as blocks. It may be a plain string instead."""

    content: list[_Block] = []


class _File(Struct):
    name: str = ""
    content: str = ""


class _Tool(Struct):
    function: FunctionCall = field(default_factory=FunctionCall)


class _Call(Struct):
    """A tool call from before those were blocks of content."""

    tool: _Tool = field(default_factory=_Tool)
    response: Any = None


class _Metadata(Struct, rename="camel"):
    parent_id: Id | UnsetType = UNSET
    """Null in a root, and unset in a thread from before Jan had branches."""
    active_child_id: Id = None
    tool_errors: Json = {}
    calls: list[_Call] = field(default_factory=list, name="tool_calls")
    files: list[_File] = field(default_factory=list, name="inline_file_contents")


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


def read(thread: Json, entries: list[Json], folder: str, cancel: Cancel) -> Tree:
    """Read one thread. The name of its `folder` is its id, if it has no other."""
    stored = lenient(thread, _Thread)
    assistant = next(iter(stored.assistants), _Assistant())
    lines = [(lenient(each, _Line), each) for each in entries]
    names = (stored.id, *(line.thread_id for line, _ in lines), folder)
    chat = ForeignChat(
        app="Jan",
        key=next(filter(None, map(key, names)), None),
        title=stored.title,
        created=seconds(stored.created),
        updated=seconds(stored.updated),
        pinned=bool(stored.metadata.is_favorite),
        folder=stored.metadata.project.name,
        system=assistant.instructions,
    )
    has_branches = any(line.metadata.parent_id is not UNSET for line, _ in lines)
    known: set[str | None] = {key(line.id) for line, _ in lines} - {None}
    # Of several lines with one id, the last holds the message as it is now.
    latest = {key(line.id) or at: (line, entry) for at, (line, entry) in enumerate(lines)}
    chosen: dict[str, str | None] = {}
    before = question = None
    for number, (line, entry) in enumerate(latest.values()):
        named, is_reply = line.metadata.parent_id, line.role == "assistant"
        parent = None if named is UNSET else key(named)
        if parent not in known and (is_reply or named is not None):
            parent = question if is_reply and has_branches and not parent else before
        imported = ImportedMessage(
            key=key(line.id) or f"line {number}",
            parent=parent,
            role=line.role,
            created=seconds(line.created_at),
            model=(stored.model.id or assistant.model.id).strip("*"),
            cancel=cancel,
        )
        _read_content(imported, line, _blocks(entry))
        chat.add(imported, entry)
        chosen[imported.key] = key(line.metadata.active_child_id)
        before, question = imported.key, imported.key if line.role == "user" else question
    chat.head = _head(chat.messages, chosen)
    return chat.tree()


def _read_content(imported: ImportedMessage, line: _Line, blocks: list[_Block]) -> None:
    for call in line.metadata.calls:
        imported.add_call(call.tool.function.name, call.tool.function.arguments)
        imported.add_result(call.response)
    imported.released_text = line.content or _joined(blocks, "text")
    imported.add_text(line.content)
    for block in blocks:
        if block.type == "text":
            imported.add_text(block.text.value or "")
        elif block.type == "reasoning":
            imported.add_reasoning(block.text.value or "")
        elif block.type == "tool_call":
            imported.add_call(block.tool_name, block.input)
            error = line.metadata.tool_errors.get(block.tool_call_id)
            has_failed = block.output is None
            imported.add_result(error if has_failed else block.output, is_error=has_failed)
    _read_files(imported, line.metadata.files)
    for block in blocks:
        if block.type in _MEDIA:
            imported.add_text(block.text.value or "")
            url = block.image_url.url or next(iter(block.text.annotations), "")
            imported.attach("", data=from_data_url(url))
        elif block.type not in ("text", "reasoning", "tool_call"):
            imported.add_text(block.text.value or "")
            imported.left_out[UNKNOWN] += not block.text.value


def _read_files(imported: ImportedMessage, inline: list[_File]) -> None:
    """Only the files that were put into the prompt whole have their text in the thread."""
    names: list[str] = []
    if imported.role == "user" and (listed := _FILE_LIST.search(imported.text)):
        names = _FILE_NAME.findall(listed[1])
        imported.text = imported.text.replace(listed[0], "").strip()
    for file in inline:
        imported.attach(file.name, file.content)
    for name in names:
        if all(name != each.name for each in inline):
            imported.attach(name)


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
