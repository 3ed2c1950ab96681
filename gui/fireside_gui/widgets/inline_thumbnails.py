"""Thumbnails that stand in the text of a document, each with a few words on it."""

# ruff: noqa: N802 (Qt's virtual methods)

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QPainter,
    QPyTextObject,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextImageFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from fireside.values.parts import Image
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.thumbnails import paint_thumbnail, thumbnail_size, thumbnails

_TYPE = QTextFormat.ObjectTypes.UserObject.value
_SMALLEST_FRAME = QSize(112, 84)  # Holds the longest label clear of a tiny picture.
_RADIUS, _LABEL_INSET, _LABEL_PADDING = 8, 5, 7
_FADED = 0.45


class Labelled(NamedTuple):
    """A picture as it is to be painted. One that the model does not see is faded."""

    image: Image
    label: str = ""
    is_unseen: bool = False


def frame_size(image: Image, room: QSize) -> QSize:
    """Return the room that a thumbnail takes, which is known before anything is decoded."""
    return thumbnail_size(image, room).expandedTo(_SMALLEST_FRAME)


def insert_thumbnail(cursor: QTextCursor, size: QSize, style: QTextCharFormat) -> None:
    """Leave room for a thumbnail. `style` must tell `InlineThumbnails` which picture it is."""
    frame = QTextImageFormat()
    frame.merge(style)
    frame.setWidth(size.width())
    frame.setHeight(size.height())
    frame.setObjectType(_TYPE)
    cursor.insertText("\ufffc", frame)


class InlineThumbnails(QPyTextObject):
    """Paints a view's thumbnails. Only those in sight are decoded, and a label moves nothing."""

    def __init__(
        self, view: QTextEdit | QPlainTextEdit, find: Callable[[QTextFormat], Labelled | None]
    ) -> None:
        super().__init__(view)
        self._find = find
        view.document().documentLayout().registerHandler(_TYPE, self)
        thumbnails().arrived.connect(view.viewport().update)

    def intrinsicSize(self, _document: QTextDocument, _at: int, style: QTextFormat) -> QSizeF:
        return QSizeF(style.toImageFormat().width(), style.toImageFormat().height())

    def drawObject(
        self,
        painter: QPainter,
        box: QRectF | QRect,
        _document: QTextDocument,
        _at: int,
        style: QTextFormat,
    ) -> None:
        if shown := self._find(style):
            frame = QRect(QRectF(box).topLeft().toPoint(), QSizeF(box.size()).toSize())
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            _paint_picture(painter, frame, shown)
            if shown.label:
                _paint_label(painter, frame, shown)
            painter.restore()


def _paint_picture(painter: QPainter, frame: QRect, shown: Labelled) -> None:
    place = QRect(frame.topLeft(), thumbnail_size(shown.image, frame.size()))
    spare = frame.size() - place.size()
    if max(spare.width(), spare.height()) <= _RADIUS:  # A sliver of frame would look like a fault.
        place = frame
    else:
        place.moveCenter(frame.center())
        painter.setPen(QColor(colors().line))
        painter.setBrush(QColor(colors().panel))
        painter.drawRoundedRect(QRectF(frame).adjusted(0.5, 0.5, -0.5, -0.5), _RADIUS, _RADIUS)
    painter.setOpacity(_FADED if shown.is_unseen else 1)
    paint_thumbnail(painter, QRectF(place), shown.image)
    painter.setOpacity(1)


def _paint_label(painter: QPainter, frame: QRect, shown: Labelled) -> None:
    painter.setFont(font(-3))
    metrics = painter.fontMetrics()
    box = QRect(
        0, 0, metrics.horizontalAdvance(shown.label) + 2 * _LABEL_PADDING, metrics.height() + 4
    )
    box.moveBottomLeft(frame.adjusted(_LABEL_INSET, 0, 0, -_LABEL_INSET).bottomLeft())
    painter.setPen(QColor(colors().line))
    painter.setBrush(QColor(colors().card))
    painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
    painter.setPen(QColor(colors().accent if shown.is_unseen else colors().quiet))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, shown.label)
