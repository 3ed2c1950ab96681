"""Vector icons, drawn in the colour asked for."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from fireside.files.bundled import read_bundled

_SIZES = (14, 16, 18, 28, 32, 36, 48)


@functools.cache
def icon(name: str, color: str) -> QIcon:
    """Return the bundled icon of this name, in the given colour."""
    return _drawn(read_bundled("icons", f"{name}.svg").replace("currentColor", color), _SIZES)


def app_icon(sizes: tuple[int, ...] = (32, 48, 64, 128)) -> QIcon:
    """Return Fireside's own icon."""
    return _drawn(read_bundled("desktop", "fireside.svg"), sizes)


def _drawn(svg: str, sizes: tuple[int, ...]) -> QIcon:
    renderer = QSvgRenderer(svg.encode())
    result = QIcon()
    for size in sizes:
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        result.addPixmap(pixmap)
    return result
