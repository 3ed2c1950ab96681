"""Breaking the text of one block into lines."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QTextBlock, QTextLayout, QTextLine, QTextOption

from fireside_gui.chat.text_styles import LINE_GAP

UNLIMITED = 4_000_000.0
_TAB_WIDTH = 32
_Wrap = QTextOption.WrapMode
_Direction = Qt.LayoutDirection


class Setting(NamedTuple):
    """How a block's lines are to be set."""

    width: float
    is_right_to_left: bool = False
    alignment: float = 0
    """From 0 for the left to 1 for the right."""
    is_cell: bool = False
    """A cell keeps its words whole, and aligns its lines with the longest of them."""
    tab: QTextOption.Tab | None = None
    indent: float = 0
    """Of the first line. It is negative for a list's marker."""


class Lines(NamedTuple):
    """What a block's lines have come to."""

    width: float
    height: float
    first_baseline: int
    last_baseline: int
    last_width: float
    """How much of the last line is taken, with its indent and any spaces at its end."""


def set_lines(block: QTextBlock, setting: Setting) -> Lines:
    """Lay out a block, with its origin at the top left."""
    layout, lines = block.layout(), list[tuple[QTextLine, float, float]]()
    layout.setTextOption(_option(setting, keeps_words=setting.is_cell))
    layout.beginLayout()
    while (line := layout.createLine()).isValid():
        indent = 0 if lines else setting.indent
        line.setLeadingIncluded(True)
        line.setLineWidth(setting.width - indent)
        lines.append((line, indent, line.naturalTextWidth()))
    layout.endLayout()
    widest, top = max(width for _, _, width in lines), 0.0
    room = widest if setting.is_cell else setting.width
    for line, indent, width in lines:
        left = 0 if setting.is_right_to_left else indent
        line.setPosition(QPointF(left + (room - indent - width) * setting.alignment, top))
        top += math.ceil(line.height()) + LINE_GAP
    last, indent, _ = lines[-1]
    baselines = (round(lines[0][0].ascent()), round(last.y() + last.ascent()))
    return Lines(widest, top - LINE_GAP, *baselines, indent + last.horizontalAdvance())


def first_word_width(block: QTextBlock) -> float:
    """Return the width of a block's text as far as the first place where a line may break."""
    layout = block.layout()
    layout.setTextOption(_option(Setting(0), keeps_words=True))
    layout.beginLayout()
    line = layout.createLine()
    line.setLineWidth(1)
    layout.endLayout()
    return line.naturalTextWidth()


def is_right_to_left(block: QTextBlock) -> bool:
    return block.textDirection() == _Direction.RightToLeft


def lines_of(layout: QTextLayout) -> Iterator[QTextLine]:
    """Yield a layout's lines."""
    return map(layout.lineAt, range(layout.lineCount()))


def _option(setting: Setting, *, keeps_words: bool) -> QTextOption:
    option = QTextOption(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute)
    option.setWrapMode(_Wrap.WordWrap if keeps_words else _Wrap.WrapAtWordBoundaryOrAnywhere)
    option.setTextDirection(
        _Direction.RightToLeft if setting.is_right_to_left else _Direction.LeftToRight
    )
    option.setTabStopDistance(_TAB_WIDTH)
    if setting.tab:
        option.setTabs([setting.tab])
    return option
