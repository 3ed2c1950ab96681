"""Preparing a Word 97-2003 file for anydoc. The offsets and codes are those of [MS-DOC].

Text cannot be added to this format, but one character property can be swapped for another. Deleted
text becomes struck out, and bold and italic, which we do not use, come to mean raised and lowered.
"""

import io
import re
import struct
from collections.abc import Iterator

import olefile

from fireside.readers.sandboxed.rich_text.prepared import Prepared, RefusedError

_BOLD, _ITALIC, _STRUCK, _SMALL_CAPITALS = b"\x35\x08", b"\x36\x08", b"\x37\x08", b"\x3a\x08"
_DELETED, _STRUCK_TWICE, _POSITION = b"\x00\x08", b"\x53\x2a", b"\x48\x2a"
_SWAPS = {
    _BOLD: _SMALL_CAPITALS,
    _ITALIC: _SMALL_CAPITALS,
    _DELETED: _STRUCK,
    _STRUCK_TWICE: _STRUCK,
}
_SCRIPTS = {_POSITION + b"\1": _BOLD + b"\1", _POSITION + b"\2": _ITALIC + b"\1"}
# A style's position is left alone: anydoc can apply a footnote's style to a whole paragraph.
_EMPHASIS = re.compile(rb"[\x35\x36]\x08[\x01\x81]")
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # The 0 stands for a size that the operand states.
_WORD_97, _ENCRYPTED, _SECOND_TABLE = 0xA5EC, 0x100, 0x200
_FLAGS_AT, _STYLES_AT, _FORMATS_AT, _PIECES_AT, _PAGE_BYTES = 0x0A, 0xA2, 0xFA, 0x1A2, 512
_PIECE_TABLE = 2
_LEFT_OUT = ("comments", "headers", "symbols", "text boxes")


def prepare(data: bytes) -> Prepared:
    file = io.BytesIO(data)
    with olefile.OleFileIO(file, write_mode=True) as streams:
        text = bytearray(streams.openstream("WordDocument").read())
        [version], [flags] = (
            struct.unpack_from("<H", text),
            struct.unpack_from("<H", text, _FLAGS_AT),
        )
        if version != _WORD_97 or flags & _ENCRYPTED:
            return Prepared(data)  # anydoc refuses it.
        table_name = "1Table" if flags & _SECOND_TABLE else "0Table"
        table = bytearray(streams.openstream(table_name).read())
        if _has_late_changes(text, table):
            raise RefusedError(
                "has changes from a fast save, in which raised and deleted text cannot be marked. "
                "Save it as .docx."
            )
        for offset in set(_character_properties(text, table)):
            text[offset : offset + 3] = _swapped(bytes(text[offset : offset + 3]))
        start, size = struct.unpack_from("<II", text, _STYLES_AT)
        styles = bytes(table[start : start + size])
        table[start : start + size] = _EMPHASIS.sub(lambda found: _swapped(found[0]), styles)
        streams.write_stream("WordDocument", bytes(text))
        streams.write_stream(table_name, bytes(table))
        return Prepared(file.getvalue(), left_out=_LEFT_OUT, has_scripts_as_emphasis=True)


def _has_late_changes(text: bytearray, table: bytearray) -> bool:
    """A fast save does not rewrite the properties, and attaches changes to the text's pieces."""
    [start] = struct.unpack_from("<I", text, _PIECES_AT)
    kind, size = struct.unpack_from("<BI", table, start)
    pieces = table[start + 5 + size - size // 12 * 8 : start + 5 + size]
    return kind != _PIECE_TABLE or any(it for (it,) in struct.iter_unpack("<6xH", pieces))


def _swapped(setting: bytes) -> bytes:
    code, value = setting[:2], setting[2:]
    return _SCRIPTS.get(setting) or _SWAPS.get(code, code) + value


def _character_properties(text: bytearray, table: bytearray) -> Iterator[int]:
    """Yield where each property of a run of characters is."""
    start, size = struct.unpack_from("<II", text, _FORMATS_AT)
    count = size // 8
    for number in struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1)):
        page = (number & 0x3FFFFF) * _PAGE_BYTES
        runs = text[page + _PAGE_BYTES - 1]
        for half in filter(None, struct.unpack_from(f"{runs}B", text, page + 4 * (runs + 1))):
            offset = page + 2 * half + 1
            end = offset + text[offset - 1]
            while offset + 3 <= end:
                yield offset
                offset += 2 + (_OPERAND_SIZES[text[offset + 1] >> 5] or 1 + text[offset + 2])
