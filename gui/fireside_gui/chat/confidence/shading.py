"""Finding the words of shaded replies in the transcript, and painting them."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from fireside.chats.probabilities import SECTIONS, Probabilities
from fireside.chats.records import Node
from fireside_gui.chat.confidence.bands import BANDS, Band, band_of, paint_band, paint_focus
from fireside_gui.chat.confidence.block_text import BlockText
from fireside_gui.chat.geometry import Box
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.chat import Chat
from fireside_gui.state.words import Word, text_in, words_in
from fireside_gui.text.source_map import Place, Run, SourceMap, place_of, section_of

_MOST_PARTS_KEPT = 2000


@dataclass
class ShownWord:
    """A word, and where it is in the transcript until that is laid out anew."""

    node: Node
    word: Word
    index: int
    """That of its part."""
    place: Place
    text: BlockText

    @property
    def key(self) -> tuple[int, str, int]:
        """What it is known by in any layout."""
        return self.node.id, self.word.section, self.word.start

    @property
    def positions(self) -> tuple[int, int]:
        return self.text.positions(self.place)

    @functools.cached_property
    def boxes(self) -> list[QRectF]:
        """One for each line that it is on, from the origin of its block."""
        return self.text.boxes(self.place)

    def in_document(self) -> list[QRectF]:
        return [each.translated(self.text.origin) for each in self.boxes]


class _Found(NamedTuple):
    """The words of a part, and what they were worked out from."""

    box: Box
    probabilities: Probabilities
    token_count: int | None
    """`None` once there are tokens beyond the part, so that more of them change nothing."""
    words: list[ShownWord]


class Shading:
    """Works out only the parts that are painted, and keeps that until one is laid out anew."""

    def __init__(self, view: TranscriptView, chat: Callable[[], Chat]) -> None:
        self.focus: ShownWord | None = None
        self._view, self._chat = view, chat
        self._maps: dict[int, SourceMap] = {}
        self._found: dict[int, _Found] = {}
        view.paint_on_part = self._paint

    def forget(self) -> None:
        self._maps.clear()
        self._found.clear()

    def words(self, index: int) -> list[ShownWord]:
        """Return those of a part, in reading order."""
        typesetter, chat = self._view.typesetter, self._chat()
        message, part, _ = typesetter.placed[index]
        section, node = section_of(part), chat.branch.find(message)
        if not (section and node and (probabilities := chat.confidence.of(node))):
            return []
        box, tokens = typesetter.geometry.boxes[index], probabilities.tokens(section)
        old = self._found.get(index)
        is_same = old and old.box is box and old.probabilities is probabilities
        if old and is_same and old.token_count in (None, len(tokens)):
            return old.words
        if len(self._found) > _MOST_PARTS_KEPT:
            self.forget()
        first = typesetter.indexes_of(message).start
        runs = self._maps.setdefault(message, SourceMap()).runs(
            [each.part for each in typesetter.placed[first : index + 1]],
            {each: text_in(node.message, each) for each in SECTIONS},
        )
        start, stop = (runs[0].start, runs[-1].stop) if runs else (0, 0)
        words = _placed(
            words_in(section, text_in(node.message, section), tokens, start, stop), runs
        )
        texts = [BlockText(self._view, index, number) for number in range(len(part.contents))]
        shown = [ShownWord(node, it, index, at, texts[at.block]) for at, it in words.items()]
        count = None if tokens and tokens[-1].start > stop else len(tokens)
        self._found[index] = _Found(box, probabilities, count, shown)
        return shown

    def at(self, point: QPoint) -> ShownWord | None:
        """Return the word at a point of the viewport."""
        view = self._view
        where = QPointF(point.x(), point.y() + view.verticalScrollBar().value())
        position = view.document().documentLayout().hitTest(where, Qt.HitTestAccuracy.ExactHit)
        words = self.words(view.typesetter.index_at(position)) if position >= 0 else []
        return next((each for each in words if position in range(*each.positions)), None)

    def walk(self, index: int, step: int) -> Iterator[ShownWord]:
        """Yield the words from a part on, or back, through all the replies that are laid out."""
        for at in range(index, len(self._view.typesetter.placed) if step > 0 else -1, step):
            yield from self.words(at)[::step]

    def beyond(self, shown: ShownWord, step: int) -> Iterator[ShownWord]:
        """Yield the words after one, or before it."""
        for each in self.walk(shown.index, step):
            is_behind = each.index == shown.index and (each.place < shown.place) == (step > 0)
            if each.key != shown.key and not is_behind:
                yield each

    def again(self, shown: ShownWord) -> ShownWord | None:
        """Return a word as it is laid out now, if it still shows."""
        indexes = self._view.typesetter.indexes_of(shown.node.id)
        nearest_first = sorted(indexes, key=lambda index: abs(index - shown.index))
        found = (each for index in nearest_first for each in self.words(index))
        return next((each for each in found if each.key == shown.key), None)

    def _paint(self, painter: QPainter, index: int) -> None:
        if not self._chat().confidence.is_on:
            return
        origins = [origin for _, origin in self._view.typesetter.geometry.blocks(index)]
        boxes: dict[Band, list[QRectF]] = {}
        for band, block, own in (*self._shaded(index), *self._samples(index)):
            boxes.setdefault(band, []).extend(each.translated(origins[block]) for each in own)
        for band, each in boxes.items():
            paint_band(painter, band, each)
        for shown in self.words(index) if self.focus else ():
            if self.focus and shown.key == self.focus.key:
                paint_focus(painter, shown.in_document())

    def _shaded(self, index: int) -> Iterator[tuple[Band, int, list[QRectF]]]:
        for shown in self.words(index):
            if band := band_of(shown.word):
                yield band, shown.place.block, shown.boxes

    def _samples(self, index: int) -> Iterator[tuple[Band, int, list[QRectF]]]:
        part, offset = self._view.typesetter.placed[index].part, 0
        for span in part.spans if part.kind == "legend" else ():
            place, offset = Place(0, offset, offset + len(span.text)), offset + len(span.text)
            for band in (each for each in BANDS if each.label in span.styles):
                yield band, 0, BlockText(self._view, index, 0).boxes(place)


def _placed(words: Iterable[Word], runs: list[Run]) -> dict[Place, Word]:
    """All the words of a formula have one place, and the least likely stands for them."""
    placed: dict[Place, Word] = {}
    for word in words:
        if place := place_of(runs, word.start, word.stop):
            other = placed.setdefault(place, word)
            if (word.probability or 0) < (other.probability or 0):
                placed[place] = word
    return placed
