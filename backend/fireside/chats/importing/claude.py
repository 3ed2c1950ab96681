"""Claude's data export: its conversations, its projects and its memory."""

import re
from pathlib import PurePosixPath
from typing import Any

from msgspec import UNSET, Struct, UnsetType, field

from fireside.chats.importing.artifacts import Artifact, Artifacts
from fireside.chats.importing.foreign import ForeignChat, Tree, unnamed_folder
from fireside.chats.importing.lenient import Id, Json, duration, key, lenient, seconds, text_within
from fireside.chats.importing.markup import paragraphs
from fireside.chats.importing.message import UNKNOWN, ImportedMessage
from fireside.chats.importing.pictures import from_block
from fireside.chats.importing.surroundings import Surroundings

# Before artifacts were a tool, they and the reasoning about them were tags in the text.
_TAGGED = re.compile(r"<(antArtifact|antThinking)\b([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_ATTRIBUTE = re.compile(r'\b(\w+)="([^"]*)"')
_MEMORY_FIELDS = {"conversations_memory", "project_memories"}
_LANGUAGES = {"image/svg+xml": "svg", "application/vnd.ant.react": "jsx"}


class _Edit(Struct):
    """The input of a tool that writes an artifact or a file."""

    id: str = ""
    path: str = ""
    title: str = ""
    type: str = ""
    language: str = ""
    content: str = ""
    file_text: str = ""
    old_str: str = ""
    new_str: str = ""
    md_citations: list["_Page"] = []


class _Page(Struct):
    url: str = ""
    title: str = ""


class _Citation(Struct):
    details: _Page = field(default_factory=_Page)


class _Block(Struct):
    type: str = ""
    text: str = ""
    thinking: str = ""
    citations: list[_Citation] = []
    id: Id = None
    tool_use_id: Id = None
    name: str = ""
    integration_name: str | None = None
    input: Any = None
    content: Any = None
    is_error: Any = None
    start_timestamp: Any = None
    stop_timestamp: Any = None


class _File(Struct):
    file_name: str = ""
    extracted_content: str = ""


class _Message(Struct):
    uuid: Id = None
    parent_message_uuid: Id | UnsetType = UNSET
    """Unset in older exports, which hold one branch."""
    sender: str = ""
    text: str = ""
    content: list[Json] = []
    created_at: Any = None
    attachments: list[_File] = []
    files: list[_File] = []


class _Named(Struct):
    name: str = ""


class _Item(_Named):
    uuid: Id = None
    created_at: Any = None
    updated_at: Any = None


class _Conversation(_Item, kw_only=True):
    chat_messages: list[Json]
    model: str | None = None
    is_starred: Any = None
    current_leaf_message_uuid: Id = None
    project_uuid: str | None = None
    project: _Named = field(default_factory=_Named)


class _ProjectFile(Struct):
    filename: str = ""
    content: str = ""


class _Project(_Item):
    description: str = ""
    prompt_template: str = ""
    is_starter_project: Any = None
    docs: list[_ProjectFile] = []


class _Memory(Struct):
    account_uuid: Id = None
    conversations_memory: str = ""
    project_memories: dict[str, str] = {}
    memory_files: Any = None


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of Claude's conversations, a project or the memory."""
    is_project = {"uuid", "prompt_template", "docs"} <= item.keys()
    return is_project or "chat_messages" in item or bool(_MEMORY_FIELDS & item.keys())


def read(item: Json, surroundings: Surroundings) -> Tree:
    """Read one conversation with all its branches, one project, or the memory."""
    if _MEMORY_FIELDS & item.keys():
        return _read_memory(lenient(item, _Memory))
    if "chat_messages" not in item:
        return _read_project(lenient(item, _Project))
    stored = lenient(item, _Conversation)
    chat = _chat(stored)
    chat.pinned = bool(stored.is_starred)
    chat.folder = stored.project.name or unnamed_folder("Claude project", stored.project_uuid or "")
    states: dict[str | None, Artifacts] = {}
    before = None
    for number, entry in enumerate(stored.chat_messages):
        message = lenient(entry, _Message)
        named = message.parent_message_uuid
        imported = ImportedMessage(
            key=key(message.uuid) or f"message {number}",
            parent=before if named is UNSET or named is None else key(named),
            role="user" if message.sender == "human" else message.sender,
            created=seconds(message.created_at),
            model=stored.model or "",
            cancel=surroundings.cancel,
        )
        artifacts = states[imported.key] = dict(states.get(imported.parent, {}))
        _read_blocks(imported, message, artifacts)
        _read_files(imported, message)
        chat.add(imported, entry)
        before = imported.key
    chat.head = key(stored.current_leaf_message_uuid)
    return chat.tree()


def _chat(item: _Item) -> ForeignChat:
    return ForeignChat(
        app="Claude",
        key=key(item.uuid),
        title=item.name,
        created=seconds(item.created_at),
        updated=seconds(item.updated_at),
    )


def _read_project(project: _Project) -> Tree:
    """Make a chat with the project's instructions, whose one message has its files attached."""
    chat = _chat(project)
    chat.system, chat.folder = project.prompt_template, project.name
    if (project.prompt_template or project.docs) and not project.is_starter_project:
        text = paragraphs(f"Project: {project.name}", project.description)
        message = ImportedMessage(key="project", parent=None, role="user", text=text)
        for file in project.docs:
            message.attach(file.filename, file.content)
        chat.add(message)
    return chat.tree()


def _read_memory(memory: _Memory) -> Tree:
    """Make a chat whose one message is what Claude had noted about the user."""
    chat = ForeignChat(app="Claude", key=f"memory {memory.account_uuid}", title="Claude’s memory")
    notes = (memory.conversations_memory, *memory.project_memories.values())
    text = paragraphs(*notes, text_within(memory.memory_files))
    chat.add(ImportedMessage(key="memory", parent=None, role="assistant", text=text))
    return chat.tree()


def _read_blocks(imported: ImportedMessage, message: _Message, artifacts: Artifacts) -> None:
    blocks = [(lenient(each, _Block), each) for each in message.content]
    if not any(it.text or it.thinking or it.name for it, _ in blocks):
        blocks.append((_Block(type="text", text=message.text), {}))
    written = _replay([block for block, _ in blocks], artifacts)
    for place, (block, entry) in enumerate(blocks):
        match block.type:
            case "text" | "voice_note":
                is_reply = imported.role != "user"
                imported.add_text(_untagged(block.text, imported) if is_reply else block.text)
                for citation in block.citations:
                    imported.add_source(citation.details.url)
            case "thinking":
                imported.add_reasoning(block.thinking)
                began, ended = seconds(block.start_timestamp), seconds(block.stop_timestamp)
                imported.reasoning_seconds += duration(began and ended and ended - began)
            case "tool_use" if place in written:
                _add_document(imported, written[place], lenient(block.input, _Edit))
            case "tool_use":
                server = block.integration_name or ""
                imported.add_call(block.name, block.input, key(block.id), server=server)
            case "tool_result" if block.name != "artifacts" or block.is_error:
                is_error = bool(block.is_error)
                imported.add_result(block.content, key(block.tool_use_id), is_error=is_error)
            case "tool_result" | "token_budget":
                pass
            case _:
                _read_other(imported, entry)


def _read_other(imported: ImportedMessage, block: Json) -> None:
    if block.get("type") == "image" and (data := from_block(block)):
        imported.attach("", data=data)
    else:
        imported.add_text(text := text_within(block))
        imported.left_out[UNKNOWN] += not text


def _read_files(imported: ImportedMessage, message: _Message) -> None:
    for file in message.attachments:
        imported.attach(file.file_name or "Pasted text", file.extracted_content)
    names = {each.file_name for each in message.attachments}
    for file in message.files:
        if file.file_name not in names:
            imported.attach(file.file_name)


def _replay(blocks: list[_Block], artifacts: Artifacts) -> dict[int, str]:
    """Return what to show for each call that changes a document, by its place.

    One that a reply changes several times is shown once, as it ended.
    """
    failed = {it.tool_use_id for it in blocks if it.is_error and it.tool_use_id}
    written: dict[int, str] = {}
    first_places: dict[str, int] = {}
    for place, block in enumerate(blocks):
        is_call = block.type == "tool_use" and block.id not in failed
        if is_call and (name := _apply(block, artifacts)):
            written[place] = ""
            written[first_places.setdefault(name, place)] = artifacts[name].markdown()
    return written


def _add_document(imported: ImportedMessage, text: str, edit: _Edit) -> None:
    imported.add_text(text)
    for page in edit.md_citations:
        imported.add_source(page.url, page.title)


def _apply(call: _Block, artifacts: Artifacts) -> str | None:
    """Carry out a call that writes or changes a document, and return that document's id."""
    if call.name not in ("artifacts", "create_file", "str_replace"):
        return None
    edit = lenient(call.input, _Edit)
    name = edit.id or edit.path or "artifact"
    before = artifacts.get(name)
    if edit.content or edit.file_text:
        artifacts[name] = _written(edit, before)
    elif before and edit.old_str and edit.old_str in before.text:
        artifacts[name] = before._replace(text=before.text.replace(edit.old_str, edit.new_str, 1))
    else:
        return None
    return name


def _written(edit: _Edit, before: Artifact | None) -> Artifact:
    path, before = PurePosixPath(edit.path), before or Artifact("", "", "")
    kind = _LANGUAGES.get(edit.type) or re.split("[/.]", edit.type)[-1]
    language = edit.language or kind or path.suffix[1:] or before.language
    return Artifact(
        edit.title or path.name or before.title, edit.content or edit.file_text, language
    )


def _untagged(text: str, imported: ImportedMessage) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[1] == "antThinking":
            imported.add_reasoning(found[3].strip())
            return ""
        fields = dict(_ATTRIBUTE.findall(found[2])) | {"content": found[3].strip("\n")}
        return f"\n{_written(lenient(fields, _Edit), None).markdown()}\n"

    return _TAGGED.sub(replacement, text).strip()
