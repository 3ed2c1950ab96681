"""Copying only what a PNG or JPEG file needs to be drawn, so that its pixels stay as they are."""

import math
import re
import struct
import zlib

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_HEADER = struct.Struct(">16xIIBB2x?")
_RGB, _PALETTE = 2, 3

# In compressed data, 0xFF is followed only by zero or by the number of a restart.
_MARKER = re.compile(rb"\xff([^\0\xd0-\xd7\xff])")
_START_OF_SCAN, _END, _JFIF, _ADOBE, _COMMENT = 0xDA, 0xD9, 0xE0, 0xEE, 0xFE
_APPLICATIONS = range(0xE0, 0xF0)
# The three kinds of frame that every decoder knows, their tables, and the restart interval.
_COMMON_SEGMENTS = (0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, _START_OF_SCAN)


def without_metadata(data: bytes) -> bytes | None:
    """Return None for another format, and for a rare kind of these that is better encoded anew."""
    if data.startswith(_PNG_SIGNATURE):
        return _png(data)
    return _jpeg(data) if data.startswith(b"\xff\xd8") else None


def _png(data: bytes) -> bytes | None:
    width, height, depth, colour_type, is_interlaced = _PNG_HEADER.unpack_from(data)
    if depth > 8 or is_interlaced:
        return None
    needed = [b"IHDR", b"IDAT", *[b"PLTE"] * (colour_type == _PALETTE)]
    kept, at = [], len(_PNG_SIGNATURE)
    while at < len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        if kind in needed:
            if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
                raise ValueError("A checksum is wrong.")
            kept.append(chunk)
        at += len(chunk)
    row_bytes = 1 + math.ceil(width * depth * (3 if colour_type == _RGB else 1) / 8)
    compressed = b"".join(chunk[8:-4] for chunk in kept if chunk[4:8] == b"IDAT")
    is_exact = _holds_exactly(compressed, row_bytes * height)
    return b"".join([_PNG_SIGNATURE, *kept, _PNG_END]) if is_exact else None


def _holds_exactly(compressed: bytes, byte_count: int) -> bool:
    """Pillow overlooks missing rows, at which other decoders fail, and data after the last row."""
    stream = zlib.decompressobj()
    found = len(stream.decompress(compressed, byte_count + 1))
    if found < byte_count:
        raise ValueError("Rows are missing.")
    return found == byte_count and stream.eof and not stream.unused_data


def _jpeg(data: bytes) -> bytes | None:
    kept, at, marker = [data[:2]], 2, 0
    while found := _MARKER.search(data, at):
        if marker == _START_OF_SCAN:
            kept.append(data[at : found.start()])
        marker = found[1][0]
        if marker == _END:
            return b"".join([*kept, found[0]])
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        if marker in _COMMON_SEGMENTS:
            kept.append(data[found.start() : at])
        elif marker in _APPLICATIONS:
            kept.append(_colour_header(marker, data[found.end() + 2 : at]))
        elif marker != _COMMENT:
            return None
    return None


def _colour_header(marker: int, content: bytes) -> bytes:
    """These two say whether the channels are RGB or YCbCr. A thumbnail may follow the first."""
    if marker == _JFIF and content.startswith(b"JFIF\0") and len(content) >= 14:
        return b"\xff\xe0\0\x10" + content[:12] + b"\0\0"
    if marker == _ADOBE and content.startswith(b"Adobe") and len(content) >= 12:
        return b"\xff\xee\0\x0e" + content[:12]
    return b""
