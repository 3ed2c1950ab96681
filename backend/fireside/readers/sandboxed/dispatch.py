"""Choosing the reader for a file. A reader's libraries are imported only when it is needed."""

import re
from pathlib import Path, PurePath
from typing import Literal

from fireside.process.helper import OnReport
from fireside.readers.image_formats import IMAGE_SUFFIXES, is_image
from fireside.readers.sandboxed import text
from fireside.values.errors import InputError
from fireside.values.messages import MAX_DOCUMENT_BYTES
from fireside.values.parts import Document
from fireside.values.wording import size

Kind = Literal["pdf", "package", "old office", "rtf", "html", "notebook", "image", "text"]

_SIGNATURE_BYTES = 1024
_SIGNATURES: dict[bytes, Kind] = {
    b"%PDF-": "pdf",
    b"PK\x03\x04": "package",
    b"\xd0\xcf\x11\xe0": "old office",
    b"{\\rtf": "rtf",
}
_HTML = (".html", ".htm", ".xhtml")
_HTML_START = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table|meta)")
# Websites often give a page or a table the name of an Office file, or a login page that of a PDF.
_MAYBE_HTML = ("", ".doc", ".docx", ".xls", ".xlsx", ".pdf")
# An Office file that has zeros but no signature is a damaged one, or a download that never began.
_OFFICE = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub")


def read(path: Path, name: str, encoding: str, report: OnReport) -> Document:
    """`encoding` is for plain text and HTML, and is detected if it is empty."""
    document = _read(path, name, encoding, report)
    if not document.text or document.text.isspace():
        raise InputError(f"{name} holds no text.")
    if document.size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{name} is over the limit of {size(MAX_DOCUMENT_BYTES)} of text.")
    return document


def kind_of(path: Path, name: str) -> Kind:
    """Tell it by the file's first bytes and name. This parses nothing, so any process may ask."""
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    suffix = PurePath(name).suffix.lower()
    if is_image(start) or (suffix in IMAGE_SUFFIXES and (b"\0" in start or not start)):
        return "image"
    if suffix == ".pdf" and (b"%PDF-" in start or b"\0" in start):
        return "pdf"
    if suffix in _OFFICE and b"\0" in start:
        return "package"
    if suffix in _HTML or (suffix in _MAYBE_HTML and _HTML_START.match(start)):
        return "html"
    return "notebook" if suffix == ".ipynb" else "text"


def _read(path: Path, name: str, encoding: str, report: OnReport) -> Document:
    kind = kind_of(path, name)
    if kind == "image":
        raise InputError(f"{name} is a picture, and holds no text.")
    if kind == "text":
        return text.read(path, name, encoding)
    if kind == "pdf":
        from fireside.readers.sandboxed import pdf

        return pdf.read(path, name, report)
    if kind == "notebook":
        from fireside.readers.sandboxed import notebook

        return notebook.read(path, name)
    from fireside.readers.sandboxed.rich_text import convert

    match kind:
        case "package":
            return convert.read_package(path, name, report)
        case "old office":
            return convert.read_old_office(path, name)
        case "rtf":
            return convert.read_rtf(path, name)
        case "html":
            return convert.read_html(path, name, encoding)
