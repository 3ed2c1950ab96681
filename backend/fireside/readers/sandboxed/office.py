"""Telling which reader a formatted document needs. This imports none of their libraries."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path, PurePath

from fireside.process.helper import OnReport
from fireside.values.parts import Document

Reader = Callable[[Path, str, OnReport], Document]

_SIGNATURES = {
    b"PK\x03\x04": "read_package",
    b"\xd0\xcf\x11\xe0": "read_old_office",
    b"{\\rtf": "read_rtf",
}
_HTML = (".html", ".htm", ".xhtml")
_HTML_START = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table|meta)")
# Websites often give a page or a table the name of an Office file.
_MAYBE_HTML = ("", ".doc", ".xls")


def reader_for(path: Path, name: str, start: bytes, encoding: str = "") -> Reader | None:
    """Return the reader for a file that begins with `start`, or None if it is no such document."""
    suffix = PurePath(name).suffix.lower()
    for signature, function in _SIGNATURES.items():
        if start.startswith(signature):
            return _imported_when_called("rich_text.convert", function)
    if suffix in _HTML or (suffix in _MAYBE_HTML and _HTML_START.match(start)):
        return _imported_when_called("rich_text.convert", "read_html", encoding)
    return _imported_when_called("notebook", "read") if suffix == ".ipynb" else None


def _imported_when_called(module: str, function: str, *arguments: object) -> Reader:
    def read(path: Path, name: str, report: OnReport) -> Document:
        reader = getattr(import_module(f"{__package__}.{module}"), function)
        document: Document = reader(path, name, report, *arguments)
        return document

    return read
