"""Reading an attached file as text. Nothing is cut, and a note names what could not be read."""

import io
import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from fireside.files.text import decode_text
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.messages import MAX_MESSAGE_BYTES
from fireside.values.parts import Document

_SIGNATURE_BYTES = 1024
_MAX_PIPED_BYTES = 200_000_000
_MAX_UNPACKED_BYTES = 4_000_000_000
_PICTURE = re.compile(r"----\S*media/\S+?----")
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe.


def read_file(path: Path, cancel: Cancel) -> Document:
    """Read a text, PDF or DOCX file, whose kind is told by its content."""
    try:
        with path.open("rb") as file:
            return read_stream(file, path.name, cancel)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_stream(file: BinaryIO, name: str, cancel: Cancel) -> Document:
    """Read an open file as `read_file` does. It may be a pipe, which is read only once."""
    start, note = file.read(_SIGNATURE_BYTES), ""
    if start.startswith(b"%PDF-") or (b"%PDF-" in start and name.lower().endswith(".pdf")):
        text, note = _read_pdf(_rewound(file, start, name), name, cancel)
    elif start.startswith(b"PK\x03\x04"):
        text, note = _read_docx(_rewound(file, start, name), name)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{name} is an old or password-protected Office file. Save it as DOCX, PDF or CSV."
        )
    else:
        # After a short read, a terminal would wait for a second Ctrl-D.
        rest = file.read(MAX_MESSAGE_BYTES) if len(start) == _SIGNATURE_BYTES else b""
        text = decode_text(start + rest, name, MAX_MESSAGE_BYTES)
    if not text.strip():
        raise InputError(f"{name} holds no text.")
    document = Document(name, text, note)
    if document.size > MAX_MESSAGE_BYTES:
        raise InputError(f"{name} is over the limit of 20 MB of text.")
    return document


def _rewound(file: BinaryIO, start: bytes, name: str) -> BinaryIO:
    """PDF and DOCX are read from their end, so a pipe's content is held in memory."""
    if file.seekable():
        file.seek(0)
        return file
    data = start + file.read(_MAX_PIPED_BYTES)
    if len(data) > _MAX_PIPED_BYTES:
        raise InputError(f"{name} is over the limit of 200 MB for a pipe. Attach the file itself.")
    return io.BytesIO(data)


def _read_pdf(file: BinaryIO, name: str, cancel: Cancel) -> tuple[str, str]:
    import pypdfium2

    pages = []
    try:
        with _pdfium_lock, closing(pypdfium2.PdfDocument(file)) as document:
            for page in document:
                raise_if_set(cancel)
                with closing(page), closing(page.get_textpage()) as text:
                    pages.append(text.get_text_bounded())
    except pypdfium2.PdfiumError as error:
        problem = "is protected by a password" if "password" in str(error) else "is a damaged PDF"
        raise InputError(f"{name} {problem}.") from error
    blank = [str(number) for number, page in enumerate(pages, 1) if not page.strip()]
    if len(blank) == len(pages):
        raise InputError(f"{name} is a scanned PDF: it has pictures of pages, and no text.")
    note = f"{name} has no text on page {', '.join(blank)}; any scans there are left out."
    # PDFium marks a hyphen at a line's end with U+0002.
    whole = "\n\n".join(filter(str.strip, pages)).replace("\r\n", "\n").replace("\x02", "")
    return whole, note if blank else ""


def _read_docx(file: BinaryIO, name: str) -> tuple[str, str]:
    from docx2python import docx2python

    try:
        with zipfile.ZipFile(file) as archive:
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
    return text, f"The pictures in {name} are left out." if pictures else ""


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
