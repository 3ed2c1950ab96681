"""What a paste or a drop gives to attach. No address in it is ever fetched."""

import re
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage

from fireside.readers.image_formats import IMAGE_SUFFIXES, is_image
from fireside_gui.state.attachable import PastedPicture
from fireside_gui.widgets.basic import local_files

# Best first. The last two are how a browser hands over the file of a picture that is dragged.
_FORMATS = (
    *("image/png", "image/jpeg", "image/webp", "image/gif", "image/tiff", "image/bmp"),
    "application/octet-stream",
    'application/x-qt-windows-mime;value="FileContents"',
)
_TAG = re.compile(r"<[^<>]*>")
_UNNAMED = "Pasted picture"


def may_be_attached(data: QMimeData) -> bool:
    """Go by the formats alone, since a drag asks at each move."""
    return bool(local_files(data) or data.hasImage() or _picture_formats(data))


def attachable_in(data: QMimeData) -> list[Path | PastedPicture]:
    """Return the files or the picture. Text that comes with a picture of itself gives neither."""
    if files := local_files(data):
        return [*files]
    if not may_be_attached(data) or _is_text(data):
        return []
    for name in _picture_formats(data):
        if is_image(content := bytes(data.data(name).data())):
            return [PastedPicture(_name(data), content)]
    bitmap = QImage(data.imageData()) if data.imageData() else QImage()
    return [] if bitmap.isNull() else [PastedPicture(_name(data), bitmap)]


def _picture_formats(data: QMimeData) -> list[str]:
    offered = data.formats()
    return [each for wanted in _FORMATS for each in offered if each.startswith(wanted)]


def _is_text(data: QMimeData) -> bool:
    """Tell a spreadsheet's cells from a browser's picture, whose text is its address or caption."""
    if not data.text().replace("\ufffc", "").strip():
        return False
    if data.hasHtml():
        return "<img" not in data.html().lower() or bool(_TAG.sub("", data.html()).strip("\0 \r\n"))
    return not data.hasUrls()


def _name(data: QMimeData) -> str:
    names = (url.fileName() for url in data.urls() if url.scheme() in ("http", "https"))
    return next((it for it in names if Path(it).suffix.lower() in IMAGE_SUFFIXES), _UNNAMED)
