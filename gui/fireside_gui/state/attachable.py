"""What the user can attach to a message, and how each kind is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage, QImageWriter

from fireside.readers.image_formats import IMAGE_SUFFIXES
from fireside.values.cancel import Cancel
from fireside.values.events import OnProgress
from fireside.values.parts import Document, Image

Attachment = Document | Image
_QUICK_COMPRESSION = 15  # Of 100.
_MOST_PIXELS_IN_PROCESS = 4096 * 4096


@dataclass(frozen=True)
class PastedPicture:
    """A picture from the clipboard or a drag: a file's bytes, or the system's own bitmap."""

    name: str
    content: bytes | QImage


@dataclass(frozen=True)
class PdfPages:
    """Pages of a PDF, counted from 1, that are wanted as pictures."""

    path: Path
    numbers: Sequence[int]

    @property
    def name(self) -> str:
        return self.path.name


Attachable = Path | PastedPicture | PdfPages


def is_picture(source: Attachable) -> bool:
    """Guess it before anything is read."""
    return not isinstance(source, Path) or source.suffix.lower() in IMAGE_SUFFIXES


def read(
    source: Attachable, cancel: Cancel, progress: OnProgress, encoding: str
) -> Sequence[Attachment]:
    """Use it in a job. `encoding` is for a file of plain text."""
    from fireside.readers.images import image_from, image_from_own_png
    from fireside.readers.pdf_pages import read_pages
    from fireside.readers.read import attach_file

    match source:
        case PastedPicture(name, QImage() as bitmap) if _is_small(bitmap):
            return [image_from_own_png(_as_png(bitmap), name)]
        case PastedPicture(name, content):
            data = _as_png(content) if isinstance(content, QImage) else content
            return [image_from(data, name, cancel)]
        case PdfPages(path, numbers):
            return read_pages(path, cancel, progress, pages=numbers)
        case _:
            return [attach_file(source, cancel, progress, encoding=encoding)]


def _is_small(bitmap: QImage) -> bool:
    return bitmap.width() * bitmap.height() <= _MOST_PIXELS_IN_PROCESS


def _as_png(bitmap: QImage) -> bytes:
    file = QBuffer()
    writer = QImageWriter(file, b"png")
    writer.setCompression(_QUICK_COMPRESSION)
    writer.write(bitmap)
    return bytes(file.data().data())
