"""Telling a picture's format by its first bytes. This parses nothing, so any process may ask."""

import re

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"),
)

# By Pillow's names. A text may begin with "BM" or "GIF89a" too.
_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF.{4}WEBP",
    "GIF": rb"GIF8[79]a(?![ -~\s]{7})",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"\0.{3}ftyp(.{4}){0,5}avi[fs]",
    "HEIF": rb"\0.{3}ftyp(he[iv][cxms]|m[is]f1)",
}


def format_of(head: bytes) -> str | None:
    """`head` is the file, or at least its first 32 bytes."""
    return next((it for it, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def is_image(head: bytes) -> bool:
    """Whether a file that begins with these 32 bytes or more is a picture in a known format."""
    return format_of(head) is not None
