"""Office files."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from fireside.process.helper import OnReport
from fireside.values.errors import InputError
from fireside.values.parts import Document

_MAX_UNPACKED_BYTES = 4_000_000_000
_PICTURE = re.compile(r"----\S*media/\S+?----")


def reader_for(
    path: Path, name: str, start: bytes
) -> Callable[[Path, str, OnReport], Document] | None:
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{name} is an old or password-protected Office file. Save it as DOCX, PDF or CSV."
        )
    return _read_docx if start.startswith(b"PK\x03\x04") else None


def _read_docx(path: Path, name: str, report: OnReport) -> Document:
    from docx2python import docx2python

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over the limit of 4 GB.")
            if not any(part.startswith("word/") for part in archive.namelist()):
                raise InputError(f"{name} is a binary file. Attach text, CSV, PDF or DOCX.")
            prepared = _with_plain_hyphens(archive)
        with docx2python(prepared, duplicate_merged_cells=False) as content:
            lines = [line for table in content.document for line in _lines(table)]
            lines += [
                f"Comment by {who} on “{about}”: {text}" for about, who, _, text in content.comments
            ]
    except InputError:
        raise
    except Exception as error:  # Its zip and XML parsers have no common error.
        raise InputError(f"{name} is a damaged Word file.") from error
    text, pictures = _PICTURE.subn("", "\n".join(lines))
    return Document(name, text, f"The pictures in {name} are left out." if pictures else "")


def _with_plain_hyphens(archive: zipfile.ZipFile) -> io.BytesIO:
    """Return the XML parts only. The reader drops no-break hyphens, which would join 10-20."""
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as copy:
        for name in archive.namelist():
            part = archive.read(name) if name.endswith((".xml", ".rels")) else b""
            copy.writestr(name, re.sub(rb"<w:noBreakHyphen\s*/>", b"<w:t>-</w:t>", part))
    return result


def _lines(table: list[list[list[str]]]) -> Iterator[str]:
    """Ordinary paragraphs come as a table of one cell."""
    for cells in table:
        if len(cells) == 1:
            yield from cells[0]
        else:
            yield " | ".join(" ".join(paragraphs) for paragraphs in cells)
