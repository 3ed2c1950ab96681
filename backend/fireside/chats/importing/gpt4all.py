"""Reading one of GPT4All's `.chat` files, which is a big-endian Qt data stream."""

import io
import struct
from urllib.parse import unquote

from fireside.chats.importing.foreign import BrokenError, ForeignChat, Tree
from fireside.chats.importing.lenient import seconds
from fireside.chats.importing.message import ImportedMessage
from fireside.values.cancel import Cancel

MAGIC = bytes.fromhex("F5D553CC")
_VERSIONS = (11, 12)
_NULL = 0xFFFFFFFF
_ROLES = {"Prompt: ": "user", "Response: ": "assistant", "System: ": "system"}
# The layout of a QVariant, by its type: bool, int, unsigned, two longs, and double.
_VARIANT_CODES = {1: "?", 2: "i", 3: "I", 4: "q", 5: "Q", 6: "d"}
_VARIANT_STRING = 10


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data = io.BytesIO(data)

    def take(self, count: int) -> bytes:
        if len(data := self._data.read(count)) < count:
            raise BrokenError("the file is cut off")
        return data

    def number(self, code: str) -> int:
        return int(self._unpack(code))

    def variant(self) -> str | float | None:
        kind, _is_null = self.number("I"), self.take(1)
        if kind == _VARIANT_STRING:
            return self.text()
        return self._unpack(_VARIANT_CODES[kind]) if kind else None

    def blob(self) -> bytes:
        size = self.number("I")
        return b"" if size == _NULL else self.take(size)

    def text(self) -> str:
        return self.blob().decode("utf-16-be", "replace")

    def items(self) -> range:
        return range(self.number("q"))

    def _unpack(self, code: str) -> float:
        value: float = struct.unpack(f">{code}", self.take(struct.calcsize(code)))[0]
        return value


def read(data: bytes, cancel: Cancel) -> Tree:
    """Read the one chat in a file."""
    stream = _Stream(data.removeprefix(MAGIC))
    if (version := stream.number("i")) not in _VERSIONS:
        raise BrokenError(f"it is in GPT4All's format {version}, and Fireside reads 11 and 12")
    created, key, name, own_title, model = stream.number("q"), *(stream.text() for _ in range(4))
    for _ in range(stream.number("I")):
        stream.text()  # A collection of documents.
    chat = ForeignChat(app="GPT4All", key=key, title=own_title or name, created=seconds(created))
    for number in range(stream.number("i")):
        imported = ImportedMessage(
            key=str(number), parent=chat.head, role="", model=model, cancel=cancel
        )
        correction = _read_item(stream, version, imported)
        chat.add(imported)
        if correction not in ("", imported.text):  # It becomes another version of the reply.
            name, role = f"{number} corrected", imported.role
            chat.add(ImportedMessage(key=name, parent=chat.head, role=role, text=correction))
        chat.head = imported.key
    return chat.tree()


def _read_item(stream: _Stream, version: int, imported: ImportedMessage) -> str:
    """Fill in a message, and return the better reply that the user wrote for it, if any."""
    stream.take(4 if version == 11 else 0)  # An id.
    kind, text, correction = stream.text(), stream.text(), stream.text()
    if kind not in _ROLES:
        raise BrokenError("it holds a message of an unknown kind")
    imported.role = _ROLES[kind]
    stream.take(4)  # Flags.
    is_error = imported.role == "assistant" and stream.number("?")
    passages = [_read_passage(stream) for _ in stream.items()]
    files = [(stream.blob(), stream.blob()) for _ in stream.items()]
    in_parts = "".join(_read_parts(stream, imported)) if version >= 12 else ""
    rest, imported.text = imported.text if in_parts else text, ""
    if is_error:
        imported.add_error(rest)
    else:
        imported.text, imported.released_text = rest, in_parts or text
    for address, data in files:
        imported.attach_file(unquote(address).rpartition("/")[2], data)
    for name, passage in passages:
        if imported.role == "user":
            imported.attach(name, passage, "This is the passage that LocalDocs found.")
        else:
            imported.add_step(f"Passage from {name}", passage)
    return correction


def _read_passage(stream: _Stream) -> tuple[str, str]:
    _collection, _path, file, _title, _author, _date, text = (stream.text() for _ in range(7))
    stream.take(12)  # Its page and lines.
    return file, text


def _read_parts(stream: _Stream, imported: ImportedMessage) -> list[str]:
    """Return the text of a reply's parts, and add all that they hold to `imported`."""
    texts = []
    for _ in stream.items():
        kind, text = stream.text(), stream.text()
        if kind == "Think: ":
            imported.add_reasoning(text.replace("<think>", "").replace("</think>", ""))
            imported.reasoning_seconds += max(0, stream.number("i")) / 1000
        elif kind == "ToolCall: ":
            _read_tool_call(stream, imported)
        elif kind in ("Text: ", "Response: "):
            texts.append(text)
            imported.text += text
        texts += _read_parts(stream, imported)
    return texts


def _read_tool_call(stream: _Stream, imported: ImportedMessage) -> None:
    tool, arguments = stream.text(), {}
    for _ in stream.items():
        name, _type = stream.text(), stream.take(4)
        arguments[name] = stream.variant()
    result, _error_code, error = stream.text(), stream.take(4), stream.text()
    imported.add_call(tool, arguments.get("code", arguments), parameter="code")
    imported.add_result(result or error, is_error=bool(error))
