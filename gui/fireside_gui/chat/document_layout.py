"""Answering Qt's questions about the document from a `Geometry`, for selections and links."""

# ruff: noqa: N802 (Qt's virtual methods)

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QPainter,
    QPainterPath,
    QPyTextObject,
    QTextBlock,
    QTextDocument,
    QTextFormat,
    QTextFrame,
    QTextInlineObject,
    QTextLine,
)

from fireside_gui.chat.geometry import Geometry
from fireside_gui.chat.lines import lines_of
from fireside_gui.chat.text_styles import CARD_PADDING, HEAD_PADDING, LINE_GAP

PICTURE_RISE = 0.27
"""How far above the baseline the middle of a picture is, in ems."""


class _Pictures(QPyTextObject):
    """Draws icons and formulas. Qt keeps its own handler of pictures to its own layout."""

    def intrinsicSize(self, _document: QTextDocument, _at: int, style: QTextFormat) -> QSizeF:
        return QSizeF(style.toImageFormat().width(), style.toImageFormat().height())

    def drawObject(
        self,
        painter: QPainter,
        box: QRectF | QRect,
        document: QTextDocument,
        _at: int,
        style: QTextFormat,
    ) -> None:
        kind, name = QTextDocument.ResourceType.ImageResource, style.toImageFormat().name()
        painter.drawImage(QRectF(box).toRect(), document.resource(kind.value, QUrl(name)))


class DocumentLayout(QAbstractTextDocumentLayout):
    """Lays nothing out itself: the `Typesetter` knows better than Qt what has changed."""

    def __init__(self, document: QTextDocument, geometry: Geometry) -> None:
        super().__init__(document)
        self.geometry = geometry
        self._size = QSizeF(0, 0)
        self.registerHandler(QTextFormat.ObjectTypes.ImageObject.value, _Pictures(self))

    def set_size(self, size: QSizeF) -> None:
        if size != self._size:
            self._size = size
            self.documentSizeChanged.emit(size)

    def documentSize(self) -> QSizeF:
        return self._size

    def pageCount(self) -> int:
        return 1

    def documentChanged(self, _position: int, _removed: int, _added: int) -> None:
        pass

    def draw(self, _painter: QPainter, _context: QAbstractTextDocumentLayout.PaintContext) -> None:
        """The view paints the text, between the layers of its backdrop."""

    def frameBoundingRect(self, _frame: QTextFrame) -> QRectF:
        return QRectF(QPointF(), self._size)

    def blockBoundingRect(self, block: QTextBlock) -> QRectF:
        index = self.geometry.index_at(block.position())
        if index < len(self.geometry.boxes):
            for each, origin in self.geometry.blocks(index):
                if each == block:
                    return QRectF(origin, self.geometry.shape(index).size())
        return QRectF()

    def hitTest(
        self, point: QPointF | QPoint | QPainterPath.Element, accuracy: Qt.HitTestAccuracy
    ) -> int:
        assert isinstance(point, QPointF)
        geometry, is_exact = self.geometry, accuracy == Qt.HitTestAccuracy.ExactHit
        if not geometry.boxes or point.y() > geometry.height:
            return -1 if is_exact else self.document().characterCount() - 1
        index = self._index_at(point)
        if geometry.boxes[index].card:  # What is scrolled out of the card cannot be hit.
            box = geometry.shape(index).adjusted(-CARD_PADDING, 0, CARD_PADDING, 0)
            if is_exact and not box.left() <= point.x() <= box.right():
                return -1
        nearby = (index - 1, index) if geometry.boxes[index].indent else (index,)
        lines = [
            (_distance(point - origin, line), block.position(), point.x() - origin.x(), line, block)
            for each in nearby
            for block, origin in geometry.blocks(each)
            for line in lines_of(block.layout())
        ]
        if not lines:
            return -1 if is_exact else geometry.placed[index].start
        is_row = bool(geometry.placed[index].part.cells)
        distance, start, x, line, _ = min(lines, key=lambda it: sum(it[0]) if is_row else it[0])
        if is_exact:
            on_character = QTextLine.CursorPosition.CursorOnCharacter
            return -1 if any(distance) else start + line.xToCursor(x, on_character)
        return start + line.xToCursor(x)

    def resizeInlineObject(self, item: QTextInlineObject, _at: int, style: QTextFormat) -> None:
        picture = style.toImageFormat()
        rise = picture.font().pixelSize() * PICTURE_RISE
        item.setWidth(picture.width())
        item.setAscent(picture.height() / 2 + rise)
        item.setDescent(picture.height() / 2 - rise)

    def _index_at(self, point: QPointF) -> int:
        index = self.geometry.index_at_height(point.y() + LINE_GAP / 2)
        if card := self.geometry.boxes[index].card:
            head = self.geometry.shape(card.head)
            if head.top() - HEAD_PADDING <= point.y() <= head.bottom() + HEAD_PADDING:
                return card.head
        return index


def _distance(point: QPointF, line: QTextLine) -> tuple[float, float]:
    """Return how far a point is from a line's text: up or down, and sideways."""
    box = line.naturalTextRect().adjusted(0, -LINE_GAP / 2, 0, LINE_GAP / 2)
    return (
        max(0, box.top() - point.y(), point.y() - box.bottom()),
        max(0, box.left() - point.x(), point.x() - box.right()),
    )
