"""The shapes that are painted behind the transcript's text, in the document's coordinates."""

from collections.abc import Iterator

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPen

from fireside_gui.chat.card import Card
from fireside_gui.chat.geometry import Geometry
from fireside_gui.chat.text_styles import (
    BUBBLE_PADDING_X,
    BUBBLE_PADDING_Y,
    CARD_PADDING,
    CELL_PADDING,
    HEAD_PADDING,
    INDENT,
)
from fireside_gui.text.parts import text_of
from fireside_gui.theme.colors import colors

_BEYOND = 40  # Takes a corner out of sight, where a shape goes on outside the painted area.
_CARD_RADIUS = 10


def paint_backdrop(painter: QPainter, geometry: Geometry, indexes: range) -> None:
    """Paint the bubbles, cards and rules of the parts at `indexes`."""
    bubbles: dict[int, list[int]] = {}
    for index in indexes:
        if geometry.placed[index].part.within == "bubble":
            bubbles.setdefault(geometry.placed[index].message, []).append(index)
    for inside in bubbles.values():
        _bubble(painter, geometry, inside[0], inside[-1])
    for first, last in _calls(geometry, indexes):
        _call_card(painter, geometry, first, last)
    for card in geometry.cards(indexes):
        box = _sharp(geometry.outline(card))
        painter.setPen(QColor(colors().line))
        is_table = geometry.placed[card.head].part.kind == "table_head"
        painter.setBrush(QColor(colors().page if is_table else colors().panel))
        top, bottom = geometry.boxes[indexes[0]].top, geometry.boxes[indexes[-1]].bottom
        box.setTop(max(box.top(), top - 2 * _BEYOND))
        box.setBottom(min(box.bottom(), bottom + 2 * _BEYOND))
        painter.drawRoundedRect(box, _CARD_RADIUS, _CARD_RADIUS)
    for index in indexes:
        _rules(painter, geometry, index)


def paint_head(painter: QPainter, geometry: Geometry, card: Card) -> None:
    """Paint a card's bar, which covers the lines that have scrolled under it."""
    padding = (-CARD_PADDING, -HEAD_PADDING, CARD_PADDING, HEAD_PADDING)
    box = _sharp(geometry.shape(card.head).adjusted(*padding))
    bar, rounded = QPainterPath(), QPainterPath()
    bar.addRect(box)
    if geometry.shape(card.head).top() == geometry.boxes[card.head].top:
        rounded.addRoundedRect(box.adjusted(0, 0, 0, _BEYOND), _CARD_RADIUS, _CARD_RADIUS)
        bar = bar.intersected(rounded)
    painter.setPen(QColor(colors().line))
    painter.setBrush(QColor(colors().panel))
    painter.drawPath(bar)


def paint_mark(painter: QPainter, box: QRectF) -> None:
    """Paint a bar in the accent colour: a reply's caret, or the marker of the selected message."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colors().accent))
    painter.drawRoundedRect(box, 1.5, 1.5)


def paint_focus_ring(painter: QPainter, box: QRectF) -> None:
    painter.setPen(QColor(colors().accent))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(_sharp(box), 4, 4)


def _sharp(box: QRectF) -> QRectF:
    return QRectF(box.toRect()).adjusted(0.5, 0.5, -0.5, -0.5)


def _bubble(painter: QPainter, geometry: Geometry, first: int, last: int) -> None:
    def extent(index: int) -> QRectF:
        card = geometry.boxes[index].card
        return geometry.outline(card) if card else geometry.shape(index)

    def beyond(index: int, neighbour: int) -> int:
        placed = geometry.placed
        goes_on = 0 <= neighbour < len(placed) and placed[neighbour].part.within == "bubble"
        return _BEYOND if goes_on and placed[neighbour].message == placed[index].message else 0

    above = BUBBLE_PADDING_Y + beyond(first, first - 1)
    below = BUBBLE_PADDING_Y + beyond(last, last + 1)
    box = extent(first).united(extent(last))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colors().bubble))
    painter.drawRoundedRect(
        box.adjusted(-BUBBLE_PADDING_X, -above, BUBBLE_PADDING_X, below), 16, 16
    )


def _calls(geometry: Geometry, indexes: range) -> Iterator[tuple[int, int]]:
    """Yield the first and the last of each call's parts among `indexes`."""
    first = indexes.start
    for index in indexes:
        if not _goes_on_with_call(geometry, index):
            first = index
        is_end = index == indexes[-1] or not _goes_on_with_call(geometry, index + 1)
        if is_end and geometry.placed[index].part.within == "call":
            yield first, index


def _goes_on_with_call(geometry: Geometry, index: int) -> bool:
    parts = (each.part for each in geometry.placed[index : index + 1])
    return any(part.within == "call" and part.kind != "call" for part in parts)


def _call_card(painter: QPainter, geometry: Geometry, first: int, last: int) -> None:
    above = CARD_PADDING + _BEYOND * _goes_on_with_call(geometry, first)
    below = CARD_PADDING + _BEYOND * _goes_on_with_call(geometry, last + 1)
    box = geometry.shape(first).united(geometry.shape(last))
    painter.setPen(QColor(colors().line))
    painter.setBrush(QColor(colors().card))
    painter.drawRoundedRect(
        _sharp(box.adjusted(-CARD_PADDING, -above, CARD_PADDING, below)), _CARD_RADIUS, _CARD_RADIUS
    )


def _rules(painter: QPainter, geometry: Geometry, index: int) -> None:
    part, place = geometry.placed[index].part, geometry.boxes[index]
    if not (
        part.quotes or part.cells or part.within == "reasoning" or part.kind in ("rule", "divider")
    ):
        return
    box = QRectF(geometry.left + place.left, place.top, place.width, place.bottom - place.top)
    line, middle = QColor(colors().line), round(box.center().y()) + 0.5
    if part.within == "reasoning":
        painter.fillRect(QRectF(geometry.left + 6, box.top() - 2, 1, _reach(geometry, index)), line)
    if part.quotes:
        inset = INDENT * (part.quotes + part.indent) + (CARD_PADDING if place.card else 0) - 6
        left = box.right() + inset - 3 if place.is_right_to_left else box.left() - inset
        painter.fillRect(
            QRectF(left, box.top() - 7, 3, box.height() + (18 if place.card else 14)), line
        )
    if part.cells and not part.level:
        top, width = round(box.top()) - CELL_PADDING, box.width() + 2 * CARD_PADDING
        painter.fillRect(QRectF(box.left() - CARD_PADDING, top, width, 1), line)
    if part.kind == "rule":
        painter.setPen(line)
        painter.drawLine(QLineF(box.left(), middle, box.right(), middle))
    if part.kind == "divider":
        metrics = QFontMetricsF(geometry.styles.characters(part).font())
        side = (box.width() - metrics.horizontalAdvance(text_of(part.spans))) / 2 - 12
        painter.setPen(QPen(QColor(colors().quiet), 0.6, Qt.PenStyle.DashLine))
        for left in (box.left(), box.right() - side) if side > 0 else ():
            painter.drawLine(QLineF(left, middle, left + side, middle))


def _reach(geometry: Geometry, index: int) -> float:
    """Return the length of the rule beside a part of the reasoning, as far as the next one."""
    box, following = geometry.boxes[index], geometry.placed[index + 1 : index + 2]
    goes_on = following and following[0].part.within == "reasoning"
    return (geometry.boxes[index + 1].top if goes_on else box.bottom + 4) - box.top
