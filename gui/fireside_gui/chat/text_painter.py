"""Painting the transcript's text, with its selection and the matches of a search."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QTextCharFormat, QTextLayout

from fireside_gui.chat.backdrop import paint_backdrop, paint_head
from fireside_gui.chat.geometry import Geometry
from fireside_gui.chat.text_styles import CARD_PADDING
from fireside_gui.theme.colors import colors

_OVERLAP = 30  # How far a part's shape can reach beyond its text.
_MATCH_OPACITY = 0.28


class Highlight(NamedTuple):
    """A range of positions in the document."""

    start: int
    end: int
    is_strong: bool


def paint_text(
    painter: QPainter,
    geometry: Geometry,
    area: QRectF,
    highlights: Callable[[range], Iterable[Highlight]],
    paint_on_part: Callable[[QPainter, int], None],
) -> range:
    """Paint an area of the document, and return the indexes of the parts in it.

    What `paint_on_part` adds to a part scrolls with a card, and passes under its head.
    """
    indexes = geometry.between(area.top() - _OVERLAP, area.bottom() + _OVERLAP)
    marked = list(highlights(indexes))
    paint_backdrop(painter, geometry, indexes)
    for index in indexes:
        card = geometry.boxes[index].card
        if card is None:
            _paint_part(painter, geometry, index, area, marked)
            paint_on_part(painter, index)
    for card in geometry.cards(indexes):
        inside = geometry.outline(card).adjusted(1, 0, -1, 0).intersected(area)
        painter.save()
        painter.setClipRect(inside)
        for index in range(max(card.head + 1, indexes.start), min(card.last + 1, indexes.stop)):
            _paint_part(painter, geometry, index, inside, marked)
            paint_on_part(painter, index)
        painter.restore()
        paint_head(painter, geometry, card)
        _paint_part(painter, geometry, card.head, area, [])
    return indexes


def _paint_part(
    painter: QPainter, geometry: Geometry, index: int, area: QRectF, marked: list[Highlight]
) -> None:
    for (block, origin), lines in zip(
        geometry.blocks(index), geometry.boxes[index].lines, strict=True
    ):
        is_beside = (
            origin.x() > area.right() or origin.x() + lines.width < area.left() - CARD_PADDING
        )
        if is_beside and geometry.placed[index].part.cells:
            continue
        start, length, layout = block.position(), block.length(), block.layout()
        ranges = [
            _range(each, start, length)
            for each in marked
            if each.start < start + length and each.end > start
        ]
        layout.setPosition(origin)
        layout.draw(painter, QPointF(), ranges, area)


def _range(highlight: Highlight, start: int, length: int) -> QTextLayout.FormatRange:
    style, color = QTextCharFormat(), QColor(colors().accent)
    if highlight.is_strong:
        style.setForeground(QColor(colors().on_accent))
    else:
        color.setAlphaF(_MATCH_OPACITY)
    style.setBackground(color)
    result = QTextLayout.FormatRange()
    result.start = max(0, highlight.start - start)
    result.length = min(highlight.end - start, length - 1) - result.start
    result.format = style
    return result
