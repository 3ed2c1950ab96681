"""Where the characters of one block of the transcript stand, in the document and on the page."""

import math
import re
from typing import cast

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTextLine

from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.text.source_map import Place

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class BlockText:
    """One of the `contents` of the part at `index`. It holds until that is laid out anew."""

    def __init__(self, view: TranscriptView, index: int, number: int) -> None:
        typesetter = view.typesetter
        self._typesetter, self._index, self._number = typesetter, index, number
        block, _ = list(typesetter.geometry.blocks(index))[number]
        # No layout is kept: once Qt deletes it, PySide would take its wrapper for a new object's.
        self._document, self._start = view.document(), block.position()
        spans = typesetter.placed[index].part.contents[number]
        length = sum(1 if span.latex else len(span.text) for span in spans)
        self._has_a_position_each = length == block.length() - 1
        self._changes_direction = bool(_RIGHT_TO_LEFT.search(block.text()))

    @property
    def origin(self) -> QPointF:
        """Its top left in the document, which moves as its card scrolls."""
        return list(self._typesetter.geometry.blocks(self._index))[self._number][1]

    def positions(self, place: Place) -> tuple[int, int]:
        return self._position(place.start), self._position(place.stop)

    def boxes(self, place: Place) -> list[QRectF]:
        """Return one for each line that some characters are on, from the `origin`."""
        start, stop = (each - self._start for each in self.positions(place))
        boxes, block = [], self._document.findBlock(self._start)
        while start < stop and (line := block.layout().lineForTextPosition(start)).isValid():
            if (end := min(stop, line.textStart() + line.textLength())) <= start:
                break
            left, right = map(round, self._sides(line, start, end))
            boxes.append(QRectF(left, line.y(), right - left, math.ceil(line.height())))
            start = end
        return boxes

    def _position(self, offset: int) -> int:
        if self._has_a_position_each:
            return self._start + offset
        return self._typesetter.position(self._index, self._number, offset)

    def _sides(self, line: QTextLine, start: int, stop: int) -> tuple[float, float]:
        """A cursor cannot stand in a list's margin, and leaps where the text changes direction."""
        left, right = (cast("tuple[float, int]", line.cursorToX(at))[0] for at in (start, stop))
        needs_glyphs = self._changes_direction or (left == 0 and line.x() < 0)
        if needs_glyphs and (runs := line.glyphRuns(start, stop - start)):
            boxes = [each.boundingRect() for each in runs]
            return min(each.left() for each in boxes), max(each.right() for each in boxes)
        return min(left, right), max(left, right)
