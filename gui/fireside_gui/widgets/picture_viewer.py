"""A picture at full size, with the others of its message a key away."""

import functools
from collections.abc import Sequence
from pathlib import PurePath

import shiboken6
from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QGuiApplication,
    QImage,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShortcut,
)
from PySide6.QtWidgets import QAbstractScrollArea, QWidget

from fireside.chats.file_names import file_stem
from fireside.files.disk import explaining_failure, replacing
from fireside.values.errors import StorageError
from fireside.values.parts import Image
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row
from fireside_gui.widgets.cards import Line, facts, wrapping
from fireside_gui.widgets.picture_wording import dimensions
from fireside_gui.widgets.save_dialog import ask_where_to_save
from fireside_gui.widgets.stepper import Stepper
from fireside_gui.widgets.tab_order import Dialog
from fireside_gui.widgets.thumbnails import thumbnails

_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg"}
_SCROLL_STEP = 40


class PictureView(QAbstractScrollArea):
    """Shows a picture fitted, or with one of its pixels to each of the screen's."""

    zoomed = Signal()
    stepped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.picture = self._fitted = QImage()
        self.is_fitted = True
        self._held = QPoint()
        self.setProperty("look", "picture")
        self.viewport().setProperty("look", "clear")

    @property
    def scale(self) -> float:
        whole, room = self.picture.size(), self.viewport().size() * self.devicePixelRatio()
        if not self.is_fitted or whole.isEmpty():
            return 1
        return min(1, room.width() / whole.width(), room.height() / whole.height())

    def show_picture(self, picture: QImage) -> None:
        self.picture, self._fitted, self.is_fitted = picture, QImage(), True
        self._arrange()

    def toggle_zoom(self, around: QPointF | None = None) -> None:
        """The point of the picture that is at `around`, or in the middle, stays there."""
        if around is None:
            around = QRectF(self.viewport().rect()).center()
        offset = (around - self._place().topLeft()) / self.scale - around
        self.is_fitted = not self.is_fitted
        self._arrange()
        self._scroll_to(offset.toPoint())

    def paintEvent(self, event: QPaintEvent) -> None:
        size = self.picture.size() * self.scale
        if self._fitted.size() != size and not size.isEmpty():
            # A painter scales from four pixels at most, which would break up thin lines.
            self._fitted = self.picture.scaled(
                size, mode=Qt.TransformationMode.SmoothTransformation
            )
        with QPainter(self.viewport()) as painter:
            painter.drawImage(self._place(), self._fitted)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_sideways = event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        if event.key() == Qt.Key.Key_Space:
            self.toggle_zoom()
        elif is_sideways and not self.horizontalScrollBar().maximum():
            self.stepped.emit(-1 if event.key() == Qt.Key.Key_Left else 1)
        else:
            super().keyPressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.toggle_zoom(event.position())
        self.mousePressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held = self._scrolled() + event.position().toPoint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._scroll_to(self._held - event.position().toPoint())

    def _scrolled(self) -> QPoint:
        return QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())

    def _scroll_to(self, corner: QPoint) -> None:
        self.horizontalScrollBar().setValue(corner.x())
        self.verticalScrollBar().setValue(corner.y())

    def _place(self) -> QRectF:
        size = QSizeF(self.picture.size() * self.scale) / self.devicePixelRatio()
        spare = (self.viewport().size() - size.toSize()).expandedTo(QSize(0, 0))
        return QRectF(QPoint(spare.width() // 2, spare.height() // 2) - self._scrolled(), size)

    def _arrange(self) -> None:
        room = self.viewport().size()
        hidden = QSize(0, 0) if self.is_fitted else self._place().size().toSize() - room
        for bar, page, rest in (
            (self.horizontalScrollBar(), room.width(), hidden.width()),
            (self.verticalScrollBar(), room.height(), hidden.height()),
        ):
            bar.setSingleStep(_SCROLL_STEP)
            bar.setPageStep(page)
            bar.setRange(0, max(rest, 0))
        self.viewport().update()
        self.zoomed.emit()


class PictureViewer(Dialog):
    """Shows each picture as the chat keeps it, which is what a model is given."""

    def __init__(self, parent: QWidget, images: Sequence[Image], first: int) -> None:
        super().__init__(parent)
        self._images, self.image = images, images[first]
        self.view = PictureView()
        self._name, self._about = Line("", "strong"), Label(look="hint")
        self._note, self._problem = wrapping("", "hint"), wrapping("", "problem")
        self._stepper = Stepper("picture", len(images), self._show)
        self._zoom = Button("Actual size", self.view.toggle_zoom)
        self._copy = Button("Copy", lambda: QGuiApplication.clipboard().setImage(self.view.picture))
        heading = row(column(self._name, self._about, self._note, spacing=2), self._stepper)
        heading.setStretch(0, 1)
        save, close = Button("Save as…", self._save), Button("Close", self.reject)
        buttons = row(self._copy, save, self._zoom, STRETCH, close)
        parts = (heading, self.view, self._problem, buttons)
        self.setLayout(column(*parts, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Picture – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(960, 740)
        QShortcut(QKeySequence.StandardKey.Copy, self, self._copy.click)
        QShortcut(QKeySequence.StandardKey.Save, self, self._save)
        self.view.zoomed.connect(self._describe)
        self.view.stepped.connect(self._stepper.step)
        self._stepper.go_to(first)
        self.view.setFocus()

    def _show(self, index: int) -> None:
        self.image = image = self._images[index]
        self._name.setText(" ".join(image.name.split()))
        self._note.say(image.note[:600])
        self._problem.say("")
        self.view.setAccessibleName(image.name)
        self.view.show_picture(QImage())
        arrive = functools.partial(self._on_decoded, image)
        thumbnails().decode(image, QSize(image.width, image.height), arrive)

    def _on_decoded(self, image: Image, picture: QImage) -> None:
        if shiboken6.isValid(self) and image is self.image:
            self.view.show_picture(picture)
            self._problem.say("The stored picture is damaged." if picture.isNull() else "")

    def _describe(self) -> None:
        image, view, is_shown = self.image, self.view, not self.view.picture.isNull()
        scale = f"{view.scale:.0%}" if is_shown else ""
        self._about.setText(facts(f"{dimensions(image)} pixels", scale))
        self._zoom.relabel("Actual size" if view.is_fitted else "Fit to window")
        self._copy.setEnabled(is_shown)

    def _save(self) -> None:
        stem = file_stem(PurePath(self.image.name).stem, "Picture")
        name = stem + _SUFFIXES[self.image.media_type]
        if path := ask_where_to_save(self, "Save the picture", name):
            try:
                with explaining_failure(path), replacing(path) as target:
                    target.write(self.image.data)
            except StorageError as error:
                self._problem.say(str(error))
            else:
                self._problem.say("")


def show_picture(image: Image, parent: QWidget, among: Sequence[Image] = ()) -> PictureViewer:
    """Open a picture. Previous and next go through `among`, the pictures of its message."""
    images = among if image in among else [image]
    viewer = PictureViewer(parent.window(), images, images.index(image))
    viewer.show()
    return viewer
