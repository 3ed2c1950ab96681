"""Reading text as people save it."""

from pathlib import Path

from fireside.values.errors import InputError
from fireside.values.wording import size

# Of the Latin code pages only Windows-1252 is here: short texts do not tell them apart.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030", "big5"),
)


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes, with `\\n` line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_text(data, str(path), limit)


def decode_text(data: bytes, name: str, limit: int) -> str:
    import chardet

    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {size(limit)}.")
    found = chardet.detect(data, max_bytes=limit, include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        raise InputError(f"{name} holds binary data, not text.")
    text = data.decode(found["encoding"], errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
