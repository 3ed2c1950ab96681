"""Reading the user's text files, whatever their encoding and line ends."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fireside.files.encodings import ENCODINGS
from fireside.values.errors import InputError
from fireside.values.wording import size

_UNICODE = ("utf-8-sig", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# These are seldom met, and chardet would take short Western texts for them.
_RARE = ("mac-roman", "mac-cyrillic", "cp850", "cp852")
_BALTIC = ("cp1257", "iso8859-13")
_USUAL = (*(name for name in ENCODINGS if name not in (*_RARE, *_BALTIC)), *_UNICODE)
FOR_DOCUMENTS = (*_USUAL, *_BALTIC)
"""The guess for a document is shown and can be corrected, so it may risk more."""


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes, with `\\n` line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_text(data, str(path), limit)


def decode_text(data: bytes, name: str, limit: int, encoding: str = "") -> str:
    """Decode `data` as `read_text` does, or as `encoding` if given. Errors call it `name`."""
    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {size(limit)}.")
    try:
        text = data.decode(encoding or encoding_of(data, name), errors="replace")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read in the encoding “{encoding}”.") from error
    return text.removeprefix("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes, name: str, among: Sequence[str] = _USUAL) -> str:
    """Return Python's name for the encoding that `data` seems to be in."""
    # chardet calls a coloured log binary, and "BMW,…" a bitmap, even if it is valid UTF-8. It has
    # no option against that, so it is not asked about UTF-8.
    # More zeros than strays mean UTF-16 or binary, and Japanese mail shifts by "ESC $".
    if data.count(0) <= 1 + len(data) // 1000 and b"\x1b$" not in data:
        with suppress(UnicodeDecodeError):
            data.decode()
            return "utf-8"
    import chardet

    encoding = chardet.detect(
        data, max_bytes=len(data), include_encodings=among, compat_names=False
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} holds binary data, not text.")
    return codecs.lookup(encoding).name
