"""Telling which reader a formatted document needs. This imports none of their libraries."""

import re
from collections.abc import Callable
from pathlib import Path, PurePath

from fireside.process.helper import OnReport
from fireside.values.parts import Document

Reader = Callable[[Path, str, OnReport], Document]

_HTML_START = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table|meta)")
# Websites often give a page or a table the name of an Office file.
_MAYBE_HTML = ("", ".doc", ".xls")


def reader_for(path: Path, name: str, start: bytes) -> Reader | None:
    """Return the reader for a file that begins with `start`, or None if it is no such document."""
    suffix = PurePath(name).suffix.lower()
    if start.startswith(b"PK\x03\x04"):
        return _converter("read_package")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return _converter("read_old_office")
    if start.startswith(b"{\\rtf"):
        return _converter("read_rtf")
    if suffix in (".html", ".htm", ".xhtml") or (
        suffix in _MAYBE_HTML and _HTML_START.match(start)
    ):
        return _converter("read_html")
    return _read_notebook if suffix == ".ipynb" else None


def _converter(function: str) -> Reader:
    def read(path: Path, name: str, report: OnReport) -> Document:
        from fireside.readers.sandboxed.rich_text import convert

        reader: Reader = getattr(convert, function)
        return reader(path, name, report)

    return read


def _read_notebook(path: Path, name: str, report: OnReport) -> Document:
    from fireside.readers.sandboxed import notebook

    return notebook.read(path, name, report)
