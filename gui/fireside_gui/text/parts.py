"""Styled text, a block at a time."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal[
    "text", "heading", "rule", "formula", "table_head", "row", "code_head", "code",
    "bubble", "tools", "toggle", "footer", "divider", "name", "gap", "sources", "call", "literal",
    "pictures", "caption", "legend",
]  # fmt: skip
Within = Literal["", "bubble", "question", "reasoning", "call"]
"""With "question", a part of the user's message stands outside its bubble."""
HEADS: tuple[Kind, ...] = ("code_head", "table_head")
"""The first part of a code block or a table: the bar with its Copy links."""
CONTROLS: tuple[Kind, ...] = (
    "tools", "toggle", "footer", "divider", "name", "gap", "sources", "pictures", "legend", *HEADS,
)  # fmt: skip
"""The kinds that are no part of what a message says."""
LINE_BREAK = "\u2028"  # Breaks a line within a block.
_MOST_SINGLE_LINES, _LINES_IN_A_PART = 200, 40
_PIECE_LENGTH = 1000
_PLACE_TO_BREAK = re.compile(rf"[ {LINE_BREAK}]|[。、\uff0c](?=\w)")


class Span(NamedTuple):
    """A run of text with one set of styles."""

    text: str
    styles: frozenset[str] = frozenset()
    """Emphasis, "code", "math", "small", or the name of a colour."""
    link: str = ""
    """A web address, or the name of an action on the message."""
    icon: str = ""
    latex: str = ""
    thumbnail: tuple[int, int] | None = None
    """The width and height to leave for the picture that `link` opens."""


Spans = tuple[Span, ...]


class Cell(NamedTuple):
    """One cell of a table."""

    spans: Spans
    alignment: str
    source: str
    """Its Markdown."""


class Part(NamedTuple):
    """One block of the transcript, such as a paragraph, a heading, a line of code or a row."""

    kind: Kind
    spans: Spans = ()
    level: int = 0
    """A heading's level, a gap's height in pixels, or 1 for a table's first row."""
    indent: int = 0
    quotes: int = 0
    marker: str = ""
    cells: tuple[Cell, ...] = ()
    sample: str = ""
    """For a bubble: its whole text, if that is short enough to set the width."""
    within: Within = ""
    continues: bool = False
    """Whether it is a later piece of a long paragraph or line of code."""

    @property
    def contents(self) -> tuple[Spans, ...]:
        """The spans of each block that it takes in the document: a row has one for each cell."""
        if self.cells:
            return tuple(cell.spans for cell in self.cells)
        return ((styled(f"{self.marker} \t", "quiet"), *self.spans) if self.marker else self.spans,)


def styled(text: str, *styles: str, link: str = "", icon: str = "") -> Span:
    """Return a span of `text` with the given styles."""
    return Span(text, frozenset(styles), link, icon)


def plain_chunks(text: str) -> list[str]:
    """Split text by line, so that each has its own writing direction, unless they are many."""
    lines = text.split("\n")
    size = 1 if len(lines) <= _MOST_SINGLE_LINES else _LINES_IN_A_PART
    return [LINE_BREAK.join(lines[at : at + size]) for at in range(0, len(lines), size)]


def text_of(spans: Spans) -> str:
    """Return the text of spans, with formulas as their source."""
    return "".join(span.text for span in spans).replace(LINE_BREAK, "\n")


def body_of(parts: Sequence[Part], head: int) -> Sequence[Part]:
    """Return the lines or rows that follow the head of a code block or a table."""
    kind = "code" if parts[head].kind == "code_head" else "row"
    end = next((at for at in range(head + 1, len(parts)) if parts[at].kind != kind), len(parts))
    return parts[head + 1 : end]


def pieces(paragraph: Part) -> list[Part]:
    """Split a long paragraph, so that only its last piece is laid out again as it grows.

    More text never moves a cut, so a streamed paragraph has the pieces of a finished one.
    """
    groups: list[list[Span]] = [[]]
    length, is_full = 0, False
    for span in _merged(paragraph.spans):
        start = 0
        while start < len(span.text):
            if is_full:
                groups.append([])
                length = 0
            least, most = (start + n * _PIECE_LENGTH - length for n in (1, 2))
            found = _PLACE_TO_BREAK.search(span.text, max(start, least), most)
            end = len(span.text) if span.latex else found.end() if found else most
            text = span.text[start:end]
            groups[-1].append(span if text == span.text else span._replace(text=text))
            start, length = end, length + len(text)
            is_full = bool(found and not span.latex) or length >= 2 * _PIECE_LENGTH
    later = paragraph._replace(marker="", continues=True)
    return [
        (later if number else paragraph)._replace(spans=tuple(group))
        for number, group in enumerate(groups)
    ]


def _merged(spans: Spans) -> list[Span]:
    """Join neighbours of one style, so that the same text always has the same spans."""
    merged: list[Span] = []
    for span in spans:
        if merged and merged[-1][1:] == span[1:] and not (span.latex or span.icon):
            merged[-1] = span._replace(text=merged[-1].text + span.text)
        else:
            merged.append(span)
    return merged
