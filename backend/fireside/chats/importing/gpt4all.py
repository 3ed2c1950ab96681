"""Reading one of GPT4All's `.chat` files, which is a big-endian Qt data stream."""

import io
import struct

from fireside.chats.importing.foreign import BrokenError, ForeignChat, ImportedMessage, Tree
from fireside.chats.importing.lenient import seconds

MAGIC = bytes.fromhex("F5D553CC")
_VERSIONS = (11, 12)
_NULL = 0xFFFFFFFF
_ROLES = {"Prompt: ": "user", "Response: ": "assistant", "System: ": "system"}
# The bytes in a QVariant, by its type: nothing, bool, int, unsigned, two longs, and double.
_VARIANT_SIZES = {0: 0, 1: 1, 2: 4, 3: 4, 4: 8, 5: 8, 6: 8}
_VARIANT_STRING = 10


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data = io.BytesIO(data)

    def take(self, count: int) -> bytes:
        if len(data := self._data.read(count)) < count:
            raise BrokenError("the file is cut off")
        return data

    def number(self, code: str) -> int:
        return int(struct.unpack(f">{code}", self.take(struct.calcsize(code)))[0])

    def blob(self) -> bytes:
        size = self.number("I")
        return b"" if size == _NULL else self.take(size)

    def text(self) -> str:
        return self.blob().decode("utf-16-be", "replace")

    def items(self) -> range:
        return range(self.number("q"))


def read(data: bytes) -> Tree:
    """Read the one chat in a file."""
    stream = _Stream(data.removeprefix(MAGIC))
    if (version := stream.number("i")) not in _VERSIONS:
        raise BrokenError(f"it is in GPT4All's format {version}, and Fireside reads 11 and 12")
    created, key, name, own_title, model = stream.number("q"), *(stream.text() for _ in range(4))
    for _ in range(stream.number("I")):
        stream.text()  # A collection of documents.
    chat = ForeignChat(app="GPT4All", key=key, title=own_title or name, created=seconds(created))
    for number in range(stream.number("i")):
        imported = ImportedMessage(key=str(number), parent=chat.head, role="", model=model)
        _read_item(stream, version, imported, chat)
        chat.messages.append(imported)
        chat.head = imported.key
    return chat.tree()


def _read_item(stream: _Stream, version: int, imported: ImportedMessage, chat: ForeignChat) -> None:
    stream.take(4 if version == 11 else 0)  # An id.
    kind, imported.text = stream.text(), stream.text()
    if kind not in _ROLES:
        raise BrokenError("it holds a message of an unknown kind")
    imported.role = _ROLES[kind]
    stream.text()  # The user's own correction of a reply.
    stream.take(4)  # Flags.
    is_error = imported.role == "assistant" and stream.number("?")
    for _ in stream.items():  # Sources.
        for _ in range(7):
            stream.text()
        stream.take(12)
    for _ in stream.items():
        stream.blob(), stream.blob()
        chat.left_out["picture or file"] += 1
    if version >= 12 and (texts := _read_parts(stream, imported, chat)):
        imported.text = "".join(texts) or imported.text
    if is_error:
        imported.role = ""


def _read_parts(stream: _Stream, imported: ImportedMessage, chat: ForeignChat) -> list[str]:
    """Return the text of a reply's parts, and give `imported` their reasoning."""
    texts = []
    for _ in stream.items():
        kind, text = stream.text(), stream.text()
        if kind == "Think: ":
            imported.reasoning += text.replace("<think>", "").replace("</think>", "")
            imported.reasoning_seconds += max(0, stream.number("i")) / 1000
        elif kind == "ToolCall: ":
            _skip_tool_call(stream)
            chat.left_out["tool call"] += 1
        elif kind in ("Text: ", "Response: "):
            texts.append(text)
        texts += _read_parts(stream, imported, chat)
    return texts


def _skip_tool_call(stream: _Stream) -> None:
    stream.text()
    for _ in stream.items():
        stream.text(), stream.take(4)  # A parameter's name and type.
        kind, _is_null = stream.number("I"), stream.take(1)
        if kind == _VARIANT_STRING:
            stream.text()
        else:
            stream.take(_VARIANT_SIZES[kind])
    stream.text(), stream.take(4), stream.text()  # The result, and any error.
