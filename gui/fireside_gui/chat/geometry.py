"""Where each block of the transcript's document stands.

Qt's own layout cannot scroll one block sideways, and sets a whole table or paragraph again for
every word that is added to it.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTextBlock, QTextDocument, QTextOption

from fireside_gui.chat.card import Card, wrap_width
from fireside_gui.chat.lines import (
    UNLIMITED,
    Lines,
    Setting,
    first_word_width,
    is_right_to_left,
    set_lines,
)
from fireside_gui.chat.text_styles import (
    CARD_FOOT,
    CARD_PADDING,
    CELL_PADDING,
    HEAD_PADDING,
    INDENT,
    LINE_GAP,
    TextStyles,
    space_between,
)
from fireside_gui.text.parts import CONTROLS, HEADS, Part

_ALIGNMENTS = {"left": 0, "center": 0.5, "formula": 0.5, "divider": 0.5, "right": 1, "tools": 1}
_DECIDING_ROWS = 12  # Later rows can widen a column, but never have those above wrapped anew.
_NARROWEST_WRAP = 11  # In ems.
_Tab = QTextOption.TabType


class Placed(NamedTuple):
    """A display part that is in the document."""

    message: int
    part: Part
    start: int
    """Where its first block begins, in UTF-16 units."""


class Box(NamedTuple):
    """The place of a display part. `left` is from that of the column."""

    left: float
    top: float
    width: float
    lines: tuple[Lines, ...]
    """For each of its blocks."""
    is_right_to_left: bool = False
    indent: float = 0
    """How much of its first line the piece before it takes."""
    card: Card | None = None
    columns: tuple[float, ...] = ()
    """The card's columns, as far as this part."""

    @property
    def bottom(self) -> float:
        return self.top + self.baseline + max(it.height - it.first_baseline for it in self.lines)

    @property
    def baseline(self) -> int:
        """That of the first line, which all the cells of a row share."""
        return max(each.first_baseline for each in self.lines)


class Geometry:
    """A `Box` for each placed part. Scrolling a card sideways lays nothing out again."""

    def __init__(self, document: QTextDocument, styles: TextStyles, placed: list[Placed]) -> None:
        self.boxes: list[Box] = []
        self.placed = placed
        self.styles = styles
        self.left = self.view_top = 0.0
        """The left of the column and the top of the view, in the document."""
        self._document = document
        self._cards: dict[tuple[int, str], Card] = {}
        """By message and Copy link, so that a card that is set anew stays scrolled."""

    @property
    def height(self) -> float:
        if not self.boxes:
            return self.styles.top_margin
        is_in_card = self.boxes[-1].card or self.placed[len(self.boxes) - 1].part.within == "call"
        return self.boxes[-1].bottom + (CARD_FOOT if is_in_card else LINE_GAP)

    def forget_from(self, index: int) -> None:
        del self.boxes[max(0, index) :]

    def complete(self) -> float:
        """Lay out the parts that have no box. Return the height from which anything has moved."""
        first = len(self.boxes)
        card = self.boxes[-1].card if self.boxes else None
        before = card and (card.columns, card.wrap_width)
        if card:
            card.last, card.columns = first - 1, self.boxes[-1].columns
        while len(self.boxes) < len(self.placed):
            self._add(len(self.boxes))
        if card and before != (card.columns, card.wrap_width):
            first = card.head
        return self.boxes[first].top if 0 < first < len(self.boxes) else 0

    def index_at(self, position: int) -> int:
        return max(0, bisect.bisect(self.placed, position, key=lambda each: each.start) - 1)

    def index_at_height(self, height: float) -> int:
        return max(0, bisect.bisect(self.boxes, height, key=lambda box: box.top) - 1)

    def between(self, top: float, bottom: float) -> range:
        """Return the indexes of the parts between two heights."""
        first, last = self.index_at_height(top), self.index_at_height(bottom)
        if first and self.boxes[first].indent:  # The piece before it shares its first line.
            first -= 1
        return range(first, min(len(self.boxes), last + 1))

    def cards(self, indexes: range) -> list[Card]:
        cards = (self.boxes[index].card for index in indexes)
        return list({card.head: card for card in cards if card}.values())

    def shape(self, index: int) -> QRectF:
        """Return the box around a part's lines. A card's head stays in view while the card does."""
        box = self.boxes[index]
        top, height = box.top, box.bottom - box.top
        if box.card and box.card.head == index and box.card.last < len(self.boxes):
            lowest = self.boxes[box.card.last].top - height - 2 * HEAD_PADDING
            top = max(top, min(self.view_top + HEAD_PADDING, lowest))
        return QRectF(self.left + box.left, top, box.width, height)

    def outline(self, card: Card) -> QRectF:
        head, last = self.boxes[card.head], self.boxes[card.last]
        is_snug = self.placed[card.last].part.cells and not card.overflow
        box = QRectF(self.left + head.left, head.top, head.width, last.bottom - head.top)
        foot = CELL_PADDING if is_snug else CARD_FOOT
        return box.adjusted(-CARD_PADDING, -HEAD_PADDING, CARD_PADDING, foot)

    def blocks(self, index: int) -> Iterator[tuple[QTextBlock, QPointF]]:
        """Yield each block of a part, with its origin."""
        box, part = self.boxes[index], self.placed[index].part
        if box.card is None or part.kind in HEADS:
            yield next(self._blocks(index)), self.shape(index).topLeft()
            return
        usual, places = int(box.card.is_right_to_left), box.card.spread()
        baseline = box.top + box.baseline
        alignments = [_ALIGNMENTS.get(cell.alignment, usual) for cell in part.cells] or [0]
        for block, lines, (left, width), alignment in zip(
            self._blocks(index), box.lines, places, alignments, strict=False
        ):
            left += self.left + box.left + (width - lines.width) * alignment
            yield block, QPointF(round(left), baseline - lines.first_baseline)

    def _blocks(self, index: int) -> Iterator[QTextBlock]:
        _, part, start = self.placed[index]
        block = self._document.findBlock(start)
        for _ in part.cells or (part,):
            yield block
            block = block.next()

    def _add(self, index: int) -> None:
        part, before = self.placed[index].part, self.boxes[-1] if self.boxes else None
        if before and before.card and part.cells:
            self._add_row(index, before.card)
        elif before and before.card and part.kind == "code":
            lines = set_lines(next(self._blocks(index)), Setting(UNLIMITED))
            self._add_to_card(before.card, (lines,))
        elif before and part.continues:
            self.boxes.append(self._continuation(index, before))
        else:
            self.boxes.append(self._paragraph(index, self._top(index)))

    def _top(self, index: int) -> float:
        if not index:
            return self.styles.top_margin
        before, this = self.placed[index - 1], self.placed[index]
        space = space_between(before.part, this.part, begins_message=before.message != this.message)
        return self.boxes[-1].bottom + LINE_GAP + space

    def _paragraph(self, index: int, top: float) -> Box:
        part, block = self.placed[index].part, next(self._blocks(index))
        is_backward = part.kind not in (*CONTROLS, "call", "literal") and is_right_to_left(block)
        left, right = self.styles.margins(part, is_right_to_left=is_backward)
        width = self.styles.width - left - right
        usual = int(is_backward or part.within == "question")
        setting = Setting(width, is_backward, _ALIGNMENTS.get(part.kind, usual))
        if part.marker:  # Qt swaps left and right tabs in right-to-left text.
            tab = QTextOption.Tab(INDENT - 4, _Tab.RightTab if is_backward else _Tab.LeftTab)
            setting = setting._replace(tab=tab, indent=4 - INDENT)
        elif part.kind in ("footer", *HEADS):
            setting = setting._replace(tab=QTextOption.Tab(width - 1, _Tab.RightTab))
        lines, card = set_lines(block, setting), None
        if part.kind == "gap":
            lines = lines._replace(height=part.level)
        elif part.kind in HEADS:
            key = self.placed[index].message, part.spans[-1].link
            scrolled = self._cards[key].scrolled if key in self._cards else 0
            card = self._cards[key] = Card(index, index, width, scrolled=scrolled)
        return Box(left, top, width, (lines,), is_backward, card=card)

    def _continuation(self, index: int, before: Box) -> Box:
        """Set a piece of a paragraph so that it goes on where the piece before it ends."""
        block, taken = next(self._blocks(index)), before.lines[0].last_width
        word = first_word_width(block)
        has_room = taken + word <= before.width or taken < before.width * 0.9 < word
        is_backward, indent = before.is_right_to_left, taken if has_room else 0
        lines = set_lines(block, Setting(before.width, is_backward, is_backward, indent=indent))
        level = before.top + before.lines[0].last_baseline - lines.first_baseline
        top = max(level, before.top) if has_room else before.bottom + LINE_GAP
        return before._replace(top=top, lines=(lines,), indent=indent)

    def _add_row(self, index: int, card: Card) -> None:
        part, row, first = self.placed[index].part, index - card.head - 1, index
        if row == 0:
            worded = [each for each in self._blocks(index) if any(map(str.isalpha, each.text()))]
            card.is_right_to_left = 2 * sum(map(is_right_to_left, worded)) > len(worded)
        if row < _DECIDING_ROWS:
            widths = (set_lines(each, Setting(UNLIMITED)).width for each in self._blocks(index))
            card.unwrapped[row:] = [_widest(card.unwrapped[row - 1] if row else (), tuple(widths))]
            narrowest = _NARROWEST_WRAP * self.styles.characters(part).font().pixelSize()
            old, card.wrap_width = (
                card.wrap_width,
                wrap_width(card.unwrapped[-1], card.width, narrowest),
            )
            if old != card.wrap_width and min(old, card.wrap_width) < max(card.unwrapped[-1]):
                first = card.head + 1
        del self.boxes[first:]
        for each in range(first, index + 1):
            self._add_to_card(card, tuple(self._set_cells(each, card)))

    def _set_cells(self, index: int, card: Card) -> Iterator[Lines]:
        for block, cell in zip(self._blocks(index), self.placed[index].part.cells, strict=True):
            alignment = _ALIGNMENTS.get(cell.alignment, int(card.is_right_to_left))
            yield set_lines(
                block, Setting(card.wrap_width, is_right_to_left(block), alignment, is_cell=True)
            )

    def _add_to_card(self, card: Card, lines: tuple[Lines, ...]) -> None:
        before, card.last = self.boxes[-1], len(self.boxes)
        card.columns = _widest(before.columns, tuple(each.width for each in lines))
        self.boxes.append(
            before._replace(top=self._top(card.last), lines=lines, columns=card.columns)
        )


def _widest(columns: tuple[float, ...], cells: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(map(max, columns, cells)) if columns else cells
