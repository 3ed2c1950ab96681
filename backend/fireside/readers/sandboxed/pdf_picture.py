"""A picture of a PDF's page, with a passage highlighted."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from fireside.native.pdfium import Box, Glyphs
from fireside.readers.marking import MARKING_COLOR
from fireside.readers.sandboxed.pdf import opened
from fireside.readers.sandboxed.pdf_headings import letters
from fireside.values.errors import InputError

_YELLOW = np.frombuffer(MARKING_COLOR, np.uint8)
_LONGEST_SIDE = 6000
_DISTINCT_LETTERS = 12  # A shorter piece could be anywhere, so it must be near the one before.
_NEAR_LETTERS = 80


def count_pages(path: Path, name: str) -> int:
    with opened(path, name) as document:
        return len(document)


def render(path: Path, name: str, number: int, width: int, marking: str) -> bytes:
    """Return it in PPM format, `width` pixels wide unless a side would be too long."""
    with opened(path, name) as document:
        if not 1 <= number <= len(document):
            raise InputError(f"{name} has no page {number}.")
        page = document[number - 1]
        # PDFium rounds the size up.
        scale = min((max(width, 1) - 0.5) / page.get_width(), _LONGEST_SIDE / max(page.get_size()))
        bitmap = page.render(scale, rev_byteorder=True)
        pixels, to_pixel = bitmap.to_numpy()[:, :, :3], bitmap.get_posconv(page).to_bitmap
        with closing(Glyphs(page)) as glyphs:
            for box in _boxes(glyphs, marking):
                corners = np.clip([to_pixel(*box[:2]), to_pixel(*box[2:])], 0, None)
                (left, top), (right, bottom) = corners.min(0), corners.max(0)
                marked = pixels[top:bottom, left:right]
                np.minimum(marked, _YELLOW, out=marked)
        return b"P6 %d %d 255\n" % (bitmap.width, bitmap.height) + bytes(pixels.tobytes())


def _boxes(glyphs: Glyphs, marking: str) -> Iterator[Box]:
    """Each line is sought by itself, since tables and forms change the page's order."""
    drawn = range(len(glyphs.text))
    # The page is searched in two orders, since a table may be drawn column by column.
    order = [
        *drawn,
        *sorted(drawn, key=lambda it: (-round(glyphs.baselines[it]), glyphs.boxes[it])),
    ]
    spelled = [letters(glyphs.text[index]) for index in order]
    owners = [index for index, each in enumerate(spelled) for _ in each]
    page = "".join(spelled)
    pieces: list[str] = []
    for line in re.split(r"\n|\[Page \d+\]", marking):
        # A row is sought whole if it can be, since other rows may have the same cells.
        pieces += filter(None, map(letters, [line] if letters(line) in page else line.split("|")))
    longest = max(pieces, key=len, default="")
    expected = page.find("".join(pieces))
    if expected < 0:
        expected = page.find(longest) - "".join(pieces).find(longest)
    for piece in pieces:
        starts = (found.start() for found in re.finditer(f"(?={piece})", page))
        start = min(starts, key=lambda at: abs(at - expected), default=None)
        if start is None:
            continue
        if len(piece) < _DISTINCT_LETTERS and abs(start - expected) > _NEAR_LETTERS:
            continue
        expected = start + len(piece)
        indices = order[owners[start] : owners[expected - 1] + 1]
        yield from _joined([glyphs.page_boxes[index] for index in indices])


def _joined(boxes: list[Box]) -> Iterator[Box]:
    """Close the gaps between the words of a line."""
    before = None
    for left, bottom, right, top in (box for box in boxes if box[2] > box[0]):
        is_beside = before and before[1] < (bottom + top) / 2 < before[3]
        yield min(left, before[2]) if before and is_beside else left, bottom, right, top
        before = left, bottom, right, top
