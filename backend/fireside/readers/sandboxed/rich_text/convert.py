"""Reading a formatted document: preparing it, converting it, and naming what went wrong."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.parsers.expat import ExpatError

import anydoc
import olefile
import turbohtml
from lxml import etree

from fireside.process.helper import OnReport
from fireside.readers.sandboxed import text as plain_text
from fireside.readers.sandboxed.marks import PAGE
from fireside.readers.sandboxed.pages import paged
from fireside.readers.sandboxed.rich_text import (
    old_sheets,
    old_slides,
    old_word,
    open_document,
    rtf,
    sheets,
    slides,
    web,
    word,
)
from fireside.readers.sandboxed.rich_text.markdown import MarkdownWriter
from fireside.readers.sandboxed.rich_text.package import MAX_UNPACKED_BYTES, Package
from fireside.readers.sandboxed.rich_text.prepared import SPLIT_IT, Prepared, RefusedError
from fireside.values.errors import InputError
from fireside.values.parts import Document
from fireside.values.wording import size

_PREPARERS: dict[anydoc.Format | None, Callable[[Package, OnReport], Prepared]] = {
    "docx": word.prepare,
    "xlsx": sheets.prepare,
    "pptx": slides.prepare,
    "odt": open_document.prepare,
    "ods": open_document.prepare,
    "odp": open_document.prepare,
    "epub": web.prepare_book,
}
_OLD_PREPARERS: dict[anydoc.Format | None, Callable[[bytes], Prepared]] = {
    "doc": old_word.prepare,
    "ppt": old_slides.prepare,
    "xlsx": old_sheets.prepare_xls,
}
_SLIDES = ("pptx", "ppt", "odp")
_DAMAGE = (
    anydoc.ConvertError,
    etree.LxmlError,
    ExpatError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
)
_MISSING_PIECE = (
    LookupError,
    struct.error,
    StopIteration,
    ValueError,
    NotImplementedError,
    OSError,
)
_LINE_WITH_PAGE = re.compile(f"^(?=.*{PAGE}).*", re.MULTILINE)


def read_package(path: Path, name: str, report: OnReport) -> Document:
    with _explaining(name):
        package = Package.open(path)
        kind = anydoc.format_from_bytes(package.zipped())
        if kind not in _PREPARERS:
            raise RefusedError("is a kind of document that cannot be read. Save it as PDF.")
        prepared = _PREPARERS[kind](package, report)
        del package
        return _converted(name, prepared, kind)


def read_old_office(path: Path, name: str) -> Document:
    with _explaining(name, "is damaged, or is no Word, Excel or PowerPoint file of 1997 or later"):
        data = _whole(path)
        kind = anydoc.format_from_bytes(data)
        if kind is None and olefile.OleFileIO(io.BytesIO(data)).exists("EncryptedPackage"):
            raise anydoc.EncryptedError  # A locked file of today's Office has this container too.
        return _converted(name, _OLD_PREPARERS[kind](data), kind)


def read_rtf(path: Path, name: str) -> Document:
    with _explaining(name):
        return _converted(name, Prepared(rtf.prepare(_whole(path))), "rtf")


def read_html(path: Path, name: str, encoding: str) -> Document:
    """A page that does not state its encoding is decoded as a text file is."""
    with _explaining(name):
        page = turbohtml.parse(_whole(path), positions=False)
        if page.encoding_confidence == "certain" and not encoding:
            return _converted(name, web.prepare_page(page), "epub")
        source = plain_text.read(path, name, encoding)
        page = turbohtml.parse(source.text, positions=False)
        document = _converted(name, web.prepare_page(page), "epub")
        return replace(
            document, note=f"{source.note} {document.note}".strip(), encoding=source.encoding
        )


def _whole(path: Path) -> bytes:
    if path.stat().st_size > MAX_UNPACKED_BYTES:
        raise RefusedError(f"is over the limit of {size(MAX_UNPACKED_BYTES)}. {SPLIT_IT}")
    return path.read_bytes()


@contextmanager
def _explaining(name: str, damage: str = "is damaged") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except anydoc.EncryptedError as error:
        raise InputError(f"{name} is locked with a password. Save a copy without one.") from error
    except RefusedError as error:
        raise InputError(f"{name} {error}") from error
    except anydoc.ResourceLimitError as error:
        raise InputError(f"{name} is too large or too deeply nested. {SPLIT_IT}") from error
    except (*_DAMAGE, *_MISSING_PIECE) as error:
        raise InputError(f"{name} {damage}.") from error


def _converted(name: str, prepared: Prepared, kind: anydoc.Format | None) -> Document:
    is_slides = kind in _SLIDES
    document = anydoc.to_document(prepared.data, kind)
    writer = MarkdownWriter(
        document,
        quote_label="Speaker notes: " if is_slides else "",
        has_scripts_as_emphasis=prepared.has_scripts_as_emphasis,
    )
    text = writer.write()
    if writer.has_pictures and not text.replace(PAGE, "").strip():
        raise InputError(f"{name} has only pictures, and no text.")
    pages = _pages(text if is_slides else PAGE + text)
    note = _note(name, [*(["pictures"] if writer.has_pictures else []), *prepared.left_out])
    if len(pages) != prepared.page_count or not any(pages) or (len(pages) == 1 and not is_slides):
        return Document(name, text.replace(PAGE, "").strip(), note)
    return paged(name, pages, note, "Slide" if is_slides else "Page")


def _note(name: str, left_out: list[str]) -> str:
    listed = " and ".join(filter(None, [", ".join(left_out[:-1]), *left_out[-1:]]))
    return f"Any {listed} in {name} are left out." if listed else ""


def _pages(text: str) -> list[str]:
    return [page.strip() for page in _LINE_WITH_PAGE.sub(_kept_whole, text).split(PAGE)[1:]]


def _kept_whole(match: re.Match[str]) -> str:
    """A page may begin within a paragraph, but not within a heading or row, nor after a bullet."""
    line = match[0]
    if line.lstrip(PAGE).startswith(("#", "|")) or len(line.partition(PAGE)[0].split()) == 1:
        return PAGE * line.count(PAGE) + line.replace(PAGE, "")
    return line
