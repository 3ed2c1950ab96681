"""Choosing the reader for a file by its content."""

from pathlib import Path

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import office, text
from fireside.values.errors import InputError
from fireside.values.messages import MAX_DOCUMENT_BYTES
from fireside.values.parts import Document
from fireside.values.wording import size

_SIGNATURE_BYTES = 1024
_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Zip, and older or encrypted Office files.


def read(path: Path, name: str, encoding: str, report: OnReport) -> Document:
    """`encoding` is for plain text and HTML, and is detected if it is empty."""
    start = _start(path)
    if _is_pdf(name, start):
        from fireside.readers.sandboxed import pdf

        document = pdf.read(path, name, report)
    elif reader := office.reader_for(path, name, start, encoding):
        document = reader(path, name, report)
    else:
        document = text.read(path, name, encoding)
    if not document.text or document.text.isspace():
        raise InputError(f"{name} holds no text.")
    if document.size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{name} is over the limit of {size(MAX_DOCUMENT_BYTES)} of text.")
    return document


def is_plain_text(path: Path, name: str) -> bool:
    """Whether `read` would only decode it. This parses nothing, so any process may ask."""
    start = _start(path)
    return not (
        _is_pdf(name, start)
        or start.startswith(_CONTAINERS)
        or office.reader_for(path, name, start)
    )


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SIGNATURE_BYTES)


def _is_pdf(name: str, start: bytes) -> bool:
    """A binary file that is named as one, and is of no other kind, is a damaged one."""
    is_named = name.lower().endswith(".pdf") and not start.startswith(_CONTAINERS)
    return start.startswith(b"%PDF-") or (is_named and (b"%PDF-" in start or b"\0" in start))
