"""Plain text, code and CSV, which are kept as they are written."""

from pathlib import Path

from fireside.files.encodings import ENCODINGS
from fireside.files.text import FOR_DOCUMENTS, decode_text, encoding_of
from fireside.readers.image_formats import IMAGE_SUFFIXES
from fireside.values.errors import InputError
from fireside.values.messages import MAX_DOCUMENT_BYTES
from fireside.values.parts import Document
from fireside.values.wording import size

_SAMPLE_BYTES = 100_000


def read(path: Path, name: str, encoding: str) -> Document:
    with path.open("rb") as file:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            encoding_of(file.read(_SAMPLE_BYTES), name)  # A film is better refused as binary.
            raise InputError(f"{name} is over the limit of {size(MAX_DOCUMENT_BYTES)} of text.")
        data = file.read()
    chosen = encoding or encoding_of(data, name, FOR_DOCUMENTS)
    text = decode_text(data, name, MAX_DOCUMENT_BYTES, chosen)
    note = "" if encoding else _doubt(name, chosen)
    if name.lower().endswith(IMAGE_SUFFIXES):  # A download that failed has often saved a web page.
        note = f"{name} is no picture, and was read as text. {note}".strip()
    return Document(name, text, note, encoding=chosen)


def _doubt(name: str, encoding: str) -> str:
    if encoding.startswith("utf"):
        return ""
    label = ENCODINGS.get(encoding, encoding)
    return f"{name} was read as {label}. If its letters look wrong, it has another encoding."
