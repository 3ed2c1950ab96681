"""Reading one of LM Studio's conversations."""

import re
from typing import Any

from msgspec import Struct, field

from fireside.chats.importing.foreign import ForeignChat, Tree
from fireside.chats.importing.lenient import (
    FunctionCall,
    Id,
    Json,
    key,
    lenient,
    parsed,
    seconds,
    text_within,
)
from fireside.chats.importing.markup import paragraphs
from fireside.chats.importing.message import UNKNOWN, ImportedMessage
from fireside.chats.importing.surroundings import Folder, Surroundings, parent_of
from fireside.chats.records import draft_of
from fireside.values.parts import Document

_SYSTEM_PROMPT = "llm.prediction.systemPrompt"
_READ_ELSEWHERE = ("", "text", "toolCallRequest", "toolCallResult")
_FILE_NAME = re.compile(r"\d+\.conversation\.json")


class _Block(Struct, rename="camel"):
    type: str = ""
    text: str | None = None
    name: str = ""
    parameters: Any = None
    tool_call_request: FunctionCall = field(default_factory=FunctionCall)
    content: Any = None
    call_id: Id = None
    tool_call_request_id: Id = None
    plugin_identifier: str = ""
    file_identifier: str = ""


class _Style(Struct):
    type: str = ""


class _Model(Struct):
    identifier: str = ""


class _Step(Struct, rename="camel"):
    type: str = ""
    step_identifier: str = ""
    """The time in milliseconds, a hyphen, and a random number."""
    style: _Style = field(default_factory=_Style)
    content: list[_Block] = []
    gen_info: _Model = field(default_factory=_Model)
    cited_text: str = ""
    file_name: str = ""

    @property
    def text(self) -> str:
        return "".join(block.text or "" for block in self.content)

    @property
    def is_thinking(self) -> bool:
        return self.style.type == "thinking"


class _Sender(Struct, rename="camel"):
    sender_name: str = ""


class _Version(_Step, rename="camel"):
    """One version of a message. It holds its content itself, or in `steps`."""

    role: str = ""
    steps: list[_Step] = []
    sender_info: _Sender = field(default_factory=_Sender)


class _Message(Struct, rename="camel"):
    versions: list[Json]
    currently_selected: int | float = -1


class _Setting(Struct):
    key: str = ""
    value: Any = None


class _Settings(Struct):
    fields: list[_Setting] = []


class _Conversation(Struct, rename="camel"):
    messages: list[Json]
    name: str = ""
    created_at: Any = None
    assistant_last_messaged_at: Any = None
    pinned: bool = False
    system_prompt: str = ""
    per_chat_prediction_config: _Settings = field(default_factory=_Settings)
    client_input: str = ""
    client_input_files: list[Any] = []
    notes: Any = None


class _FileMetadata(Struct, rename="camel"):
    original_name: str = ""


def recognises(item: Json) -> bool:
    """Return whether a JSON object is one of LM Studio's conversations."""
    if not isinstance(messages := item.get("messages"), list):
        return False
    has_versions = any(isinstance(each, dict) and "versions" in each for each in messages)
    return has_versions or (not messages and "createdAt" in item)


def read(item: Json, surroundings: Surroundings) -> Tree:
    """Read one conversation. Each version of a message becomes a branch."""
    stored = lenient(item, _Conversation)
    root, folders = surroundings.below("conversations")
    files = Folder(parent_of(root or surroundings.file) / "user-files")
    prompts = (
        it.value for it in stored.per_chat_prediction_config.fields if it.key == _SYSTEM_PROMPT
    )
    notes = text_within(stored.notes, is_text=True)
    chat = ForeignChat(
        app="LM Studio",
        key=None,
        file=surroundings.file.name if _FILE_NAME.fullmatch(surroundings.file.name) else "",
        title=stored.name,
        created=seconds(stored.created_at),
        updated=seconds(stored.assistant_last_messaged_at),
        pinned=stored.pinned,
        folder="/".join(folders),
        system=next((it for it in prompts if it and isinstance(it, str)), stored.system_prompt),
        released_system=stored.system_prompt,
        draft=draft_of(stored.client_input, [Document("Notes", notes)] if notes else []),
    )
    chat.left_out["file of an unsent message"] += len(stored.client_input_files)
    for place, entry in enumerate(stored.messages):
        message = lenient(entry, _Message)
        for number, version in enumerate(message.versions):
            imported = ImportedMessage(
                key=f"{place}.{number}", parent=chat.head, role="", cancel=surroundings.cancel
            )
            _read_version(imported, lenient(version, _Version), files)
            chat.add(imported, version)
        if count := len(message.versions):  # What follows belongs to the version that is selected.
            selected = message.currently_selected
            chat.head = f"{place}.{int(selected) if selected in range(count) else count - 1}"
    return chat.tree()


def _read_version(imported: ImportedMessage, version: _Version, files: Folder) -> None:
    steps = [each for each in version.steps if each.content] or [version]
    answers = [step for step in steps if not step.is_thinking]
    known = (step for step in answers if step is version or step.type == "contentBlock")
    imported.role = version.role
    imported.released_text = paragraphs(*(step.text for step in known))
    imported.created = seconds(steps[0].step_identifier.partition("-")[0])
    imported.model = version.sender_info.sender_name or steps[-1].gen_info.identifier
    for step in version.steps:
        if step.cited_text:
            imported.add_source(step.file_name)
            imported.add_step(f"Passage from {step.file_name or 'a file'}", step.cited_text)
    for step in steps:
        (imported.add_reasoning if step.is_thinking else imported.add_text)(step.text)
        for block in step.content:
            _read_tool_use(imported, block)
    for step in steps:
        for block in step.content:
            _read_other(imported, block, files)


def _read_tool_use(imported: ImportedMessage, block: _Block) -> None:
    call_key = key(block.tool_call_request_id) or key(block.call_id)
    if block.type == "toolCallRequest":
        call, server = block.tool_call_request, block.plugin_identifier.removeprefix("mcp/")
        name, arguments = block.name or call.name, block.parameters or call.arguments
        imported.add_call(name, arguments, call_key, server=server)
    elif block.type == "toolCallResult":
        text = block.content
        imported.add_result((parsed(text) or text) if isinstance(text, str) else text, call_key)


def _read_other(imported: ImportedMessage, block: _Block, files: Folder) -> None:
    match block.type:
        case "file":
            stored = block.file_identifier
            about = parsed(files.read(f"{stored}.metadata.json").decode(errors="replace"))
            name = block.name or lenient(about, _FileMetadata).original_name or stored
            imported.attach_file(name, files.attachment(stored, name))
        case kind if block.text is None and kind not in _READ_ELSEWHERE:
            imported.left_out[UNKNOWN] += 1
