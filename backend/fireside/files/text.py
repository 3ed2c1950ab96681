"""Reading text as people save it."""

import re
from pathlib import Path

from fireside.values.errors import InputError
from fireside.values.wording import size

# Of the Latin code pages only Windows-1252 is here: short texts do not tell them apart.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030", "big5"),
)
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
# Western words have few accented letters in a row, and some plain ones near them.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{3}|[\x80-\xff]{4}|(?<![A-Za-z])[\xc0-\xff]{2}(?![A-Za-z])")


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes, with `\\n` line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_text(data, str(path), limit)


def decode_text(data: bytes, name: str, limit: int) -> str:
    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {size(limit)}.")
    encoding = _encoding_of(data)
    if encoding is None:
        raise InputError(f"{name} holds binary data, not text.")
    text = data.decode(encoding, errors="replace").replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes) -> str | None:
    # A detector errs on short texts, so it is asked only about what is not plainly one of these.
    nulls = data.count(0)
    # Without a mark, UTF-16 shows as a zero in every other byte.
    is_wide = data.startswith(_WIDE_MARKS) or abs(nulls - 2 * data[::2].count(0)) > len(data) / 5
    if not is_wide:
        if nulls > 1 + len(data) / 1000:
            return None
        valid = data.decode(errors="ignore")
        stray_bytes = len(data) - len(valid.encode())
        if 3 * stray_bytes <= len(valid) - len(valid.encode("ascii", "ignore")):
            return "utf-8-sig"
        if not _NOT_WESTERN.search(data):
            return "cp1252"
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data), include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"]
