"""The card of a code block or a table, whose content scrolls sideways."""

from dataclasses import dataclass, field

from fireside_gui.chat.text_styles import CARD_PADDING

COLUMN_GAP = 2 * CARD_PADDING
_WRAP_STEP = 24


@dataclass
class Card:
    """Lengths are in pixels, and places are measured from the left of the card's text."""

    head: int
    """The index of its first part."""
    last: int
    width: float
    """The room for its text."""
    is_right_to_left: bool = False
    columns: tuple[float, ...] = ()
    """The width of the widest cell in each column. Code has one column."""
    unwrapped: list[tuple[float, ...]] = field(default_factory=list)
    """For each of a table's first rows: the columns so far, if no cell wrapped."""
    wrap_width: float = 0
    """The width at which its cells wrap."""
    scrolled: float = 0
    """From the side where reading starts."""

    @property
    def overflow(self) -> int:
        return max(0, round(self._content_width - self.width))

    @property
    def _content_width(self) -> float:
        return sum(self.columns) + COLUMN_GAP * (len(self.columns) - 1)

    def scroll_to(self, distance: float) -> None:
        self.scrolled = max(0, min(distance, self.overflow))

    def scroll_right(self, distance: float) -> None:
        self.scroll_to(self.scrolled + (-distance if self.is_right_to_left else distance))

    def spread(self) -> list[tuple[float, float]]:
        """Return the left and the width of each column. They share any room to spare."""
        spare = max(0, self.width - self._content_width) / max(1, len(self.columns))
        start, places = -min(self.scrolled, self.overflow), []
        for least in self.columns:
            width = least + spare
            places.append((self.width - start - width if self.is_right_to_left else start, width))
            start += width + COLUMN_GAP
        return places


def wrap_width(unwrapped: tuple[float, ...], room: float, least: float) -> float:
    """Return the greatest width of a cell that lets a table fit, given its columns' own widths.

    Below `least`, scrolling reads better, and then there is no need to stint. The width moves in
    steps, so that a growing table is seldom wrapped anew.
    """
    room -= COLUMN_GAP * (len(unwrapped) - 1)
    *narrower, _ = ordered = sorted(unwrapped)
    left = len(ordered)
    for width in narrower:
        if width > room / left:
            break
        room, left = room - width, left - 1
    share = room / left
    if share < min(least, ordered[-1]):
        return 2 * least
    stepped = share // _WRAP_STEP * _WRAP_STEP
    return max(least, share if stepped < ordered[-1] <= share else stepped)
