"""The shapes that are painted behind the transcript's text."""

import itertools

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen

from fireside_gui.chat.text_styles import BUBBLE_PADDING_X, BUBBLE_PADDING_Y, CODE_PADDING, INDENT
from fireside_gui.chat.typesetter import Typesetter
from fireside_gui.theme.colors import colors

_BEYOND = 40  # Takes a corner out of sight, where a shape goes on outside the painted area.


def paint_backdrop(painter: QPainter, typesetter: Typesetter, indexes: range) -> None:
    """Paint the bubbles, code cards and rules of parts at `indexes`, in document coordinates."""
    placed = typesetter.placed

    def family(index: int) -> str:
        part = placed[index].part if 0 <= index < len(placed) else None
        return "" if part is None else "code" if part.kind == "code_head" else part.kind

    heads = itertools.accumulate(placed[at].part.kind == "code_head" for at in indexes)
    for (kind, _), group in itertools.groupby(
        zip(indexes, heads, strict=True), lambda each: (family(each[0]), each[1])
    ):
        first, *others = (index for index, _ in group)
        last = others[-1] if others else first
        if kind in ("bubble", "code"):
            box = typesetter.shape(first).united(typesetter.shape(last))
            has_top = family(first - 1) != kind or placed[first].part.kind == "code_head"
            has_foot = family(last + 1) != kind or placed[last + 1].part.kind == "code_head"
            box.adjust(0, 0 if has_top else -_BEYOND, 0, 0 if has_foot else _BEYOND)
            if kind == "bubble":
                _bubble(painter, box)
            else:
                _code_card(painter, box, typesetter.shape(first) if has_top else None)
    for index in indexes:
        _lines(painter, typesetter, index)


def paint_mark(painter: QPainter, box: QRectF) -> None:
    """Paint a bar in the accent colour: a reply's caret, or the marker of the selected message."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colors().accent))
    painter.drawRoundedRect(box, 1.5, 1.5)


def _bubble(painter: QPainter, text: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colors().bubble))
    box = text.adjusted(-BUBBLE_PADDING_X, -BUBBLE_PADDING_Y, BUBBLE_PADDING_X, BUBBLE_PADDING_Y)
    painter.drawRoundedRect(box, 16, 16)


def _code_card(painter: QPainter, text: QRectF, head: QRectF | None) -> None:
    box = QRectF(text.adjusted(-CODE_PADDING, -8, CODE_PADDING, 11).toRect()).adjusted(
        0.5, 0.5, -0.5, -0.5
    )
    painter.setPen(QColor(colors().line))
    painter.setBrush(QColor(colors().panel))
    painter.drawRoundedRect(box, 10, 10)
    if head:
        height = round(head.bottom()) + 7.5
        painter.drawLine(QLineF(box.left(), height, box.right(), height))


def _lines(painter: QPainter, typesetter: Typesetter, index: int) -> None:
    part, scheme = typesetter.placed[index].part, colors()
    if not (part.quotes or part.kind in ("rule", "divider")):
        return
    box = typesetter.shape(index)
    middle = round(box.center().y()) + 0.5
    if part.quotes:
        left = (
            box.left()
            - INDENT * (part.quotes + part.indent)
            - (CODE_PADDING if "code" in part.kind else 0)
        )
        painter.fillRect(QRectF(left + 6, box.top() - 7, 3, box.height() + 14), QColor(scheme.line))
    if part.kind == "rule":
        painter.setPen(QColor(scheme.line))
        painter.drawLine(QLineF(box.left(), middle, box.right(), middle))
    if part.kind == "divider":
        metrics = QFontMetricsF(typesetter.styles.characters(part).font())
        side = (
            box.width() - metrics.horizontalAdvance("".join(each.text for each in part.spans))
        ) / 2 - 12
        painter.setPen(QPen(QColor(scheme.quiet), 0.6, Qt.PenStyle.DashLine))
        for left in (box.left(), box.right() - side) if side > 0 else ():
            painter.drawLine(QLineF(left, middle, left + side, middle))
