"""Preparing a PowerPoint 97-2003 file for anydoc. The records and masks are those of [MS-PPT].

As in `old_word`, bold and italic, which we do not use, come to mean raised and lowered.
"""

import io
import struct

import olefile

from fireside.readers.sandboxed.rich_text.prepared import Prepared

_STREAM = "PowerPoint Document"
_TEXT_HEADER, _WIDE_TEXT, _STYLES, _MASTER_STYLES, _TEXT = 0xF9F, 0xFA0, 0xFA1, 0xFA3, 0xFA8
_CONTAINER = 0xF
_FIRST_DERIVED_TYPE = 5  # From this type of text on, a master's levels begin with their number.
# A mask tells which fields follow it. These give the bits and the size of each.
_TAB_STOPS = 0x100000
_BEFORE_TABS = {0xF: 2, 0x20: 4} | {1 << bit: 2 for bit in (4, 6, 7, 8, 10, 11, 12, 13, 14, 15)}
_AFTER_TABS = {0x10000: 2, 0xE0000: 2, 0x200000: 2}
_BOLD, _ITALIC, _SWITCHES, _POSITION = 0x1, 0x2, 0xFFFF, 0x80000
_CHARACTER = {_SWITCHES: 2, 0x40000: 4} | {1 << bit: 2 for bit in (16, 17, 19, 21, 22, 23)}


def prepare(data: bytes) -> Prepared:
    file = io.BytesIO(data)
    with olefile.OleFileIO(file, write_mode=True) as streams:
        if streams.exists("EncryptedSummary"):
            return Prepared(data)  # anydoc says that it is locked.
        records = bytearray(streams.openstream(_STREAM).read())
        _edit_records(records)
        streams.write_stream(_STREAM, bytes(records))
    return Prepared(file.getvalue(), left_out=["slide numbers"], has_scripts_as_emphasis=True)


def _edit_records(records: bytearray) -> None:
    offset = characters = 0
    while offset + 8 <= len(records):
        version, kind, size = struct.unpack_from("<HHI", records, offset)
        offset += 8
        if version & _CONTAINER == _CONTAINER:
            continue
        body = memoryview(records)[offset : offset + size]
        if kind in (_TEXT_HEADER, _TEXT, _WIDE_TEXT):
            characters = {_TEXT: size, _WIDE_TEXT: size // 2}.get(kind, 0)
        elif kind == _STYLES and characters:
            _edit_runs(body, characters)
        elif kind == _MASTER_STYLES:
            _edit_levels(body, is_numbered=version >> 4 >= _FIRST_DERIVED_TYPE)
        offset += size


def _edit_runs(body: memoryview, characters: int) -> None:
    """The runs of paragraphs come first, and then those of characters. Each tells its length."""
    offset = covered = 0
    while covered <= characters and offset < len(body):
        covered += _number("<I", body, offset)
        offset = _after_paragraph_format(body, offset + 6)
    while offset + 8 <= len(body):
        offset = _edit_character_format(body, offset + 4)


def _edit_levels(body: memoryview, *, is_numbered: bool) -> None:
    offset = 2
    for _ in range(_number("<H", body, 0)):
        offset = _after_paragraph_format(body, offset + 2 * is_numbered)
        offset = _edit_character_format(body, offset)


def _after_paragraph_format(body: memoryview, offset: int) -> int:
    mask = _number("<I", body, offset)
    offset += 4 + _size(mask, _BEFORE_TABS)
    if mask & _TAB_STOPS:
        offset += 2 + 4 * _number("<H", body, offset)
    return offset + _size(mask, _AFTER_TABS)


def _edit_character_format(body: memoryview, offset: int) -> int:
    """Return where it ends. Its switches are its first field, and its position is its last."""
    mask, start = _number("<I", body, offset), offset + 4
    end = start + _size(mask, _CHARACTER)
    height = _number("<h", body, end - 2) if mask & _POSITION else 0
    if height and not mask & _SWITCHES:  # The position gives up its room to the switches.
        body[start + 2 : end] = bytes(body[start : end - 2])
        mask ^= _POSITION
    if height or mask & _SWITCHES:
        switches = _BOLD if height > 0 else _ITALIC if height else 0
        struct.pack_into("<IH", body, offset, mask | _BOLD | _ITALIC, switches)
    return end


def _size(mask: int, fields: dict[int, int]) -> int:
    return sum(size for bits, size in fields.items() if mask & bits)


def _number(layout: str, body: memoryview, offset: int) -> int:
    return int(struct.unpack_from(layout, body, offset)[0])
