"""ChatGPT's data export."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from fireside.chats.importing import chatgpt_markup as markup
from fireside.chats.importing.artifacts import Artifacts
from fireside.chats.importing.foreign import ForeignChat, Tree, unnamed_folder
from fireside.chats.importing.lenient import Id, Json, duration, key, lenient, seconds, text_within
from fireside.chats.importing.markup import paragraphs
from fireside.chats.importing.message import LEFT_OUT, RECORDING, UNKNOWN, ImportedMessage
from fireside.chats.importing.surroundings import Folder, Surroundings

# Custom instructions are stored inside ChatGPT's own words to the model.
_QUOTED_INSTRUCTIONS = re.compile(r"\AThe user provided .*?```(.*)```\s*\Z", re.DOTALL)
_UPLOAD_ID = re.compile(r"file[-_]\w{8,}")


class _Author(Struct):
    role: str = ""


class _Upload(Struct):
    id: str = ""
    name: str = ""


class _Instructions(Struct):
    about_user_message: str = ""
    about_model_message: str = ""


class _Canvas(Struct):
    textdoc_id: str = ""


class _Output(Struct):
    message_type: str = ""
    image_url: str = ""


class _Execution(Struct):
    messages: list[_Output] = []


class _Metadata(Struct):
    model_slug: str = ""
    is_visually_hidden_from_conversation: Any = None
    finished_duration_sec: Any = None
    targeted_reply: str = ""
    attachments: list[_Upload] = []
    content_references: list[markup.Reference] = []
    citations: list[markup.Citation] = []
    user_context_message_data: _Instructions = field(default_factory=_Instructions)
    aggregate_result: _Execution = field(default_factory=_Execution)
    canvas: _Canvas = field(default_factory=_Canvas)


class _Thought(Struct):
    summary: str = ""
    content: str = ""


class _Part(Struct):
    """Speech has its transcript in `text`. A part without text is a picture or a recording."""

    content_type: str = ""
    text: str | None = None
    asset_pointer: str = ""


class _Content(Struct):
    content_type: Any = "text"
    parts: Any = None
    text: str = ""
    result: str = ""
    thoughts: list[_Thought] = []
    user_profile: str = ""
    user_instructions: str = ""


class _Message(Struct):
    author: _Author = field(default_factory=_Author)
    recipient: Any = None
    create_time: Any = None
    metadata: _Metadata = field(default_factory=_Metadata)
    content: Json = {}


class _Node(Struct):
    parent: Id = None
    message: _Message = field(default_factory=_Message)


class _Conversation(Struct):
    mapping: dict[str, Json]
    id: Id = None
    conversation_id: Id = None
    title: str = ""
    create_time: Any = None
    update_time: Any = None
    current_node: Id = None
    default_model_slug: str | None = None
    gizmo_id: str | None = None
    is_archived: Any = None
    is_starred: Any = None
    pinned_time: Any = None


class _Files:
    """The export's files for one conversation. The name of each starts with its id."""

    def __init__(self, top: Folder, conversation: str | None) -> None:
        self._top, self._conversation = top, conversation

    def read(self, pointer: str, shown_as: str = "") -> bytes:
        """Return the bytes of the file with an id, which may follow a scheme, or none."""
        file_id = pointer.rpartition("/")[2]
        for folder in self._folders() if _UPLOAD_ID.fullmatch(file_id) else ():
            if name := folder.name_starting(file_id):
                return folder.attachment(name, shown_as)
        return b""

    def _folders(self) -> Iterator[Folder]:
        yield self._top
        for start in ("dalle-generations", "user-"):
            yield from self._top.subfolders(start)
        for own in self._top.subfolders(self._conversation) if self._conversation else ():
            yield from own.subfolders("image")


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of ChatGPT's conversations."""
    return "mapping" in item and bool({"current_node", "create_time", "title"} & item.keys())


def read(item: Json, surroundings: Surroundings) -> Tree:
    """Read one conversation, with all its branches."""
    stored = lenient(item, _Conversation)
    project = stored.gizmo_id if (stored.gizmo_id or "").startswith("g-p-") else None
    chat = ForeignChat(
        app="ChatGPT",
        key=key(stored.id) or key(stored.conversation_id),
        title=stored.title,
        created=seconds(stored.create_time),
        updated=seconds(stored.update_time),
        pinned=bool(stored.is_starred or stored.pinned_time),
        archived=bool(stored.is_archived),
        folder=unnamed_folder("ChatGPT project", project or ""),
        head=key(stored.current_node),
    )
    nodes = {name: lenient(entry, _Node) for name, entry in stored.mapping.items()}
    files = _Files(surroundings.beside, chat.key)
    for name, node in nodes.items():
        imported = ImportedMessage(
            key=name,
            parent=key(node.parent),
            role=node.message.author.role,
            created=seconds(node.message.create_time),
            model=node.message.metadata.model_slug or stored.default_model_slug or "",
            cancel=surroundings.cancel,
        )
        _read_message(imported, node.message, files)
        chat.add(imported)
    _replay_canvas(chat, nodes)
    return chat.tree()


def _read_message(imported: ImportedMessage, message: _Message, files: _Files) -> None:
    content, metadata = lenient(message.content, _Content), message.metadata
    if instructions := _instructions(content, metadata.user_context_message_data):
        imported.role, imported.text = "system", instructions
    elif metadata.is_visually_hidden_from_conversation or _is_for_canvas(message):
        pass
    elif message.recipient not in (None, "all"):
        imported.role = "assistant"
        parameter = "code" if message.recipient == "python" else "input"
        imported.add_call(str(message.recipient), _text(content), parameter=parameter)
    elif imported.role == "tool":
        imported.role, imported.is_partial = "assistant", True
        result = markup.without_markers(_text(content), [], imported)
        imported.add_result(result, is_error=content.content_type == "system_error")
        _read_files(imported, content, metadata, files)
    else:
        _read_content(imported, content, message)
        _read_files(imported, content, metadata, files)


def _read_content(imported: ImportedMessage, content: _Content, message: _Message) -> None:
    metadata, text = message.metadata, _text(content)
    match content.content_type:
        case "text" | "multimodal_text":
            has_objects = any(isinstance(each, dict) for each in content.parts or ())
            imported.released_text = markup.as_released(text) or (LEFT_OUT if has_objects else "")
            quotation = re.sub(r"(?m)^(?=.)", "> ", metadata.targeted_reply)
            imported.add_text(quotation if imported.role == "user" else "")
            imported.add_text(markup.without_markers(text, metadata.content_references, imported))
            for page in (each.metadata for each in metadata.citations):
                imported.add_source(page.url or page.name, page.title)
        case "code":
            imported.text = imported.released_text = content.text
        case "thoughts":
            imported.reasoning = paragraphs(
                *(paragraphs(it.summary, it.content) for it in content.thoughts)
            )
        case "reasoning_recap":
            imported.reasoning_seconds = duration(metadata.finished_duration_sec)
        case "user_editable_context" | "model_editable_context":
            pass
        case _:
            imported.text = text_within(message.content)
            imported.left_out[UNKNOWN] += not imported.text


def _read_files(
    imported: ImportedMessage, content: _Content, metadata: _Metadata, files: _Files
) -> None:
    for upload in metadata.attachments:
        imported.attach_file(upload.name, files.read(upload.id, upload.name))
    for output in metadata.aggregate_result.messages:
        if output.message_type == "image":  # A chart that its code drew.
            imported.attach("", data=files.read(output.image_url))
    uploads = {each.id for each in metadata.attachments}
    for part in _parts(content):
        if part.text is not None or part.asset_pointer.rpartition("/")[2] in uploads:
            continue
        if "audio" in part.content_type and imported.text:
            imported.left_out[RECORDING] += 1
        else:
            is_picture = "image" in part.content_type
            imported.attach("", data=files.read(part.asset_pointer) if is_picture else b"")
    if imported.is_blank:  # The first release kept it, so it must keep its place.
        imported.text = imported.released_text


def _replay_canvas(chat: ForeignChat, nodes: dict[str, _Node]) -> None:
    """Give each call to the canvas the document as that call left it."""
    # The tool's answer to a call names the document.
    documents = {key(it.parent): it.message.metadata.canvas.textdoc_id for it in nodes.values()}
    states: dict[str | None, Artifacts] = {}
    changes: set[str | None] = set()
    for imported in chat.parents_first():
        message = nodes[imported.key].message
        before = states[imported.key] = states.get(imported.parent, {})
        if _is_for_canvas(message):
            arguments = _text(lenient(message.content, _Content))
            document = documents.get(imported.key) or imported.key
            imported.role, imported.is_partial = "assistant", True
            if after := markup.canvas_after(arguments, before, document):
                states[imported.key] = after
                imported.text = next(reversed(after.values())).markdown()
                changes.add(imported.key)
            else:
                imported.add_call(message.recipient, arguments)
        elif imported.parent in changes and message.author.role == "tool":
            imported.events.clear()  # Only a receipt.


def _is_for_canvas(message: _Message) -> bool:
    return isinstance(message.recipient, str) and message.recipient.startswith("canmore.")


def _instructions(content: _Content, given: _Instructions) -> str:
    quoted = (content.user_profile, content.user_instructions)
    return paragraphs(given.about_user_message, given.about_model_message) or paragraphs(
        *(_QUOTED_INSTRUCTIONS.sub(r"\1", each).strip() for each in quoted)
    )


def _parts(content: _Content) -> list[_Part]:
    parts = msgspec.convert(content.parts or [], list[Any])
    return [_Part(text=it) if isinstance(it, str) else lenient(it, _Part) for it in parts if it]


def _text(content: _Content) -> str:
    return paragraphs(*(each.text for each in _parts(content))) or content.text or content.result
