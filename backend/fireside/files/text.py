"""Reading the user's text files, whatever their encoding and line ends."""

from contextlib import suppress
from pathlib import Path

from fireside.values.errors import InputError
from fireside.values.wording import size


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes, with `\\n` line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_text(data, str(path), limit)


def decode_text(data: bytes, name: str, limit: int) -> str:
    """Decode `data` as `read_text` does. Errors call it `name`."""
    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {size(limit)}.")
    return _decoded(data, name).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes, name: str) -> str:
    # chardet is not asked about UTF-8: it calls a coloured log binary, and "BMW,…" a bitmap.
    if data.count(0) <= 1 + len(data) // 1000:  # More zeros than strays mean UTF-16, or binary.
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    import chardet

    encoding = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["cp1257", "iso8859-13"],  # It takes short Western texts for Baltic.
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} holds binary data, not text.")
    return data.decode(encoding, errors="replace")
