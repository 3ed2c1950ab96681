"""Pictures decoded on a thread, at the size of the screen's pixels that they will cover."""

import functools
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QTransform

from fireside.values.parts import Image
from fireside_gui.theme.colors import colors

_MOST_KEPT = 200
_SHORTEST_SIDE, _RADIUS = 32, 8
_Key = tuple[str, int, int]


class Thumbnails(QObject):
    """A cache by digest and size. A thumbnail is `None` until it has been decoded."""

    arrived = Signal()
    _finished = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[_Key, QImage | None] = {}
        self._thread = ThreadPoolExecutor(1, "fireside-thumbnails")
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        return all(each is not None for each in self._made.values())

    def get(self, image: Image, pixels: QSize) -> QImage | None:
        key = (image.digest, pixels.width(), pixels.height())
        if key not in self._made:
            self.decode(image, pixels, functools.partial(self._keep, key))
        self._made[key] = self._made.pop(key, None)  # The least recently used comes first.
        return self._made[key]

    def decode(self, image: Image, pixels: QSize, then: Callable[[QImage], object]) -> None:
        """Call `then` on the window's thread. It gets a null image if the data is damaged."""
        self._thread.submit(lambda: self._finished.emit(then, _decoded(image, pixels)))

    def _deliver(self, then: Callable[[QImage], object], decoded: QImage) -> None:
        then(decoded)

    def _keep(self, key: _Key, thumbnail: QImage) -> None:
        self._made[key] = thumbnail
        self._made = dict(list(self._made.items())[-_MOST_KEPT:])
        self.arrived.emit()


@functools.cache
def thumbnails() -> Thumbnails:
    """Return the application's cache. A widget that paints from it repaints on `arrived`."""
    return Thumbnails()


def thumbnail_size(image: Image, room: QSize) -> QSize:
    """Fit a picture into `room`, never enlarged, but large enough to be clicked."""
    size = QSize(image.width, image.height)
    fitted = size.scaled(room.boundedTo(size), Qt.AspectRatioMode.KeepAspectRatio)
    return fitted.expandedTo(QSize(_SHORTEST_SIDE, _SHORTEST_SIDE))


def paint_thumbnail(painter: QPainter, rect: QRectF, image: Image) -> None:
    """Fill `rect` with a picture, cropped to its shape, or with a blank until that is ready."""
    ratio = painter.device().devicePixelRatio()
    brush = QBrush(QColor(colors().line))
    thumbnail = thumbnails().get(image, (rect.size() * ratio).toSize())
    if thumbnail is not None and not thumbnail.isNull():
        brush = QBrush(thumbnail)  # Unlike a clipping path, a brush gets smooth corners.
        brush.setTransform(QTransform().translate(rect.x(), rect.y()).scale(1 / ratio, 1 / ratio))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(colors().line))
    painter.setBrush(brush)
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), _RADIUS, _RADIUS)
    painter.restore()


def _decoded(image: Image, pixels: QSize) -> QImage:
    """Pillow decodes it, since the bundle has none of Qt's plugins for image formats."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    size = (pixels.width(), pixels.height())
    try:
        with Pillow.open(io.BytesIO(image.data), formats=("PNG", "JPEG")) as file:
            file.draft("RGB", size)
            data = ImageOps.fit(file.convert("RGB"), size).tobytes()
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        return QImage()
    borrowed = QImage(data, *size, 3 * size[0], QImage.Format.Format_RGB888)
    return borrowed.convertToFormat(QImage.Format.Format_RGB32)
