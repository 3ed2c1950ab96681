"""The pictures of a draft or an edit, as a row of thumbnails."""

import functools
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from fireside.values.parts import Image
from fireside_gui.documents.names import one_line
from fireside_gui.theme.colors import colors
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row, tooltip
from fireside_gui.widgets.cards import facts
from fireside_gui.widgets.picture_viewer import show_picture
from fireside_gui.widgets.picture_wording import dimensions
from fireside_gui.widgets.thumbnails import paint_thumbnail, thumbnails

_HEIGHT, _WIDEST = 72, 128
_REMOVE_SIDE, _REMOVE_INSET = 20, 4


class _Thumbnail(Button):
    def __init__(self, image: Image, open_it: Callable[[], object], remove: Button) -> None:
        super().__init__("", open_it, name=f"Open {image.name}")
        self._image, self._remove = image, remove
        width = min(max(_HEIGHT * image.width // max(image.height, 1), _HEIGHT), _WIDEST)
        self.setFixedSize(width, _HEIGHT)
        remove.setParent(self)
        remove.setIconSize(QSize(12, 12))
        remove.setGeometry(
            width - _REMOVE_SIDE - _REMOVE_INSET, _REMOVE_INSET, _REMOVE_SIDE, _REMOVE_SIDE
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_thumbnail(painter, QRectF(self.rect()), self._image)
            if self.hasFocus():
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor(colors().accent), 3))
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(1.5, 1.5, -1.5, -1.5), 7, 7)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._remove.click()
        else:
            super().keyPressEvent(event)


class _Tile(QWidget):
    def __init__(
        self, image: Image, open_it: Callable[[], object], remove: Callable[[], object]
    ) -> None:
        super().__init__()
        self.image = image
        self.remove = Button("", remove, "corner", icon_name="close", name=f"Remove {image.name}")
        self.thumbnail = _Thumbnail(image, open_it, self.remove)
        self._cost = Label(look="hint")
        self.setLayout(column(self.thumbnail, self._cost, spacing=2))

    def show_cost(self, cost: str) -> None:
        image, size = self.image, dimensions(self.image)
        about = facts(f"{size} pixels", cost)
        self._cost.setText(cost or size)
        self.thumbnail.setAccessibleDescription(facts(about, image.note))
        lines = filter(None, (one_line(image.name), about, image.note))
        self.thumbnail.setToolTip(tooltip("\n".join(lines)))


class PictureStrip(QScrollArea):
    """Scrolls sideways, so that any number of pictures leaves room for the chat."""

    def __init__(self, remove: Callable[[Image], object]) -> None:
        super().__init__(widgetResizable=True)
        self._remove = remove
        self._tiles: list[_Tile] = []
        self._most = 0
        self._row = row()
        self._content = frame(row(self._row, STRETCH, spacing=0))
        self.setWidget(self._content)
        self.viewport().setProperty("look", "clear")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Pictures")
        self.hide()
        self.horizontalScrollBar().rangeChanged.connect(self._on_range)
        thumbnails().arrived.connect(self._content.update)

    @property
    def buttons(self) -> list[Button]:
        return [each for tile in self._tiles for each in (tile.thumbnail, tile.remove)]

    def show_pictures(self, images: Sequence[Image], cost: Callable[[Image], str]) -> None:
        if [id(each) for each in images] != [id(each.image) for each in self._tiles]:
            kept = {id(each.image): each for each in self._tiles}
            self._tiles = [kept.pop(id(it)) if id(it) in kept else self._tile(it) for it in images]
            refill(self._row, [*self._tiles])
            self.setVisible(bool(images))
        for tile in self._tiles:
            tile.show_cost(cost(tile.image))
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and isinstance(watched, Button):
            self.ensureWidgetVisible(watched, 8, 0)
        return super().eventFilter(watched, event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        QApplication.sendEvent(self.horizontalScrollBar(), event)

    def _tile(self, image: Image) -> _Tile:
        def open_it() -> None:
            show_picture(image, self, [each.image for each in self._tiles])

        tile = _Tile(image, open_it, functools.partial(self._remove, image))
        for button in (tile.thumbnail, tile.remove):
            button.installEventFilter(self)
        return tile

    def _on_range(self, _least: int, most: int) -> None:
        """A picture that is added at the end comes into view."""
        if most > self._most:
            self.horizontalScrollBar().setValue(most)
        self._most = most
        self._fit()

    def _fit(self) -> None:
        if self._tiles:
            bar = self.horizontalScrollBar()
            bar_height = bar.sizeHint().height() if bar.maximum() else 0
            self.setFixedHeight(self._tiles[0].sizeHint().height() + bar_height)
