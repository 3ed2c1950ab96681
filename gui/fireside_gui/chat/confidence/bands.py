"""The few bands of probability, and how each is painted: a tint, and a kind of underline."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from fireside_gui.state.words import Word
from fireside_gui.theme.colors import DARK, colors

UNSURE = 0.3
_RADIUS = 3


class Band(NamedTuple):
    """The words that are less likely than `below`. Colours are for the light and the dark theme."""

    label: str
    below: float
    tints: tuple[str, str]
    inks: tuple[str, str]
    dashes: tuple[float, ...] = ()
    """The lengths of the underline's strokes and gaps, in its own widths."""
    lines: int = 1


BANDS = (
    Band("under 60%", 0.6, ("#FFF6D9", "#1E1B06"), ("#8F7410", "#BBA550"), dashes=(1, 2)),
    Band("under 30%", UNSURE, ("#FFE3BF", "#38200A"), ("#B0590A", "#F0A050"), dashes=(4, 2)),
    Band("under 10%", 0.1, ("#FFCDC6", "#4E1216"), ("#B3261E", "#FF8F85"), lines=2),
)
CHOSEN = Band("your choice", 0, ("#E0ECFF", "#0A1F3D"), ("#2559A7", "#8DB8F2"), lines=0)


def band_of(word: Word) -> Band | None:
    """Return a word's band. One that the model was fairly sure of has none."""
    if word.is_chosen or word.probability is None:
        return CHOSEN
    return next((each for each in reversed(BANDS) if word.probability < each.below), None)


def is_unsure(word: Word) -> bool:
    """Return whether "Next unsure word" stops at a word."""
    return word.probability is not None and word.probability < UNSURE


def paint_band(painter: QPainter, band: Band, boxes: Iterable[QRectF]) -> None:
    """Paint over text, since inline code has a ground of its own, without dulling the letters."""
    is_dark, modes, boxes = colors() is DARK, QPainter.CompositionMode, list(boxes)
    painter.save()
    painter.setCompositionMode(
        modes.CompositionMode_Screen if is_dark else modes.CompositionMode_Multiply
    )
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(band.tints[is_dark]))
    for box in boxes:
        painter.drawRoundedRect(box, _RADIUS, _RADIUS)
    painter.setCompositionMode(modes.CompositionMode_SourceOver)
    pen = QPen(QColor(band.inks[is_dark]), 1, c=Qt.PenCapStyle.FlatCap)
    if band.dashes:
        pen.setDashPattern(band.dashes)
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for box in boxes:
        for line in range(band.lines):
            height = box.bottom() - 0.5 + 2 * line
            painter.drawLine(QLineF(box.left(), height, box.right(), height))
        if not band.lines:
            painter.drawRoundedRect(box.adjusted(-0.5, 0.5, 0.5, -0.5), _RADIUS, _RADIUS)
    painter.restore()


def paint_focus(painter: QPainter, boxes: Iterable[QRectF]) -> None:
    """Ring the word whose alternatives are showing."""
    painter.setPen(QPen(QColor(colors().text), 1.5))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for box in boxes:
        painter.drawRoundedRect(box.adjusted(-2, -1, 2, 3), _RADIUS + 1, _RADIUS + 1)
