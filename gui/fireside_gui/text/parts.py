"""Styled text, a block at a time."""

from typing import Literal, NamedTuple

Kind = Literal[
    "text", "heading", "rule", "formula", "table", "code_head", "code",
    "bubble", "tools", "toggle", "reasoning", "footer", "divider", "name", "gap",
]  # fmt: skip
LINE_BREAK = "\u2028"  # Breaks a line within a block.
_MOST_SINGLE_LINES, _LINES_IN_A_PART = 200, 40


class Span(NamedTuple):
    """A run of text with one set of styles."""

    text: str
    styles: frozenset[str] = frozenset()
    """Emphasis, "code", "math", "small", or the name of a colour."""
    link: str = ""
    """A web address, or the name of an action on the message."""
    icon: str = ""
    latex: str = ""


Spans = tuple[Span, ...]


class Cell(NamedTuple):
    """One cell of a table."""

    spans: Spans
    alignment: str


class Part(NamedTuple):
    """One block of the transcript, such as a paragraph, a heading or a line of code."""

    kind: Kind
    spans: Spans = ()
    level: int = 0
    """A heading's level, or a gap's height in pixels."""
    indent: int = 0
    quotes: int = 0
    marker: str = ""
    rows: tuple[tuple[Cell, ...], ...] = ()
    sample: str = ""
    """For a bubble: its whole text, if that is short enough to set the width."""


def styled(text: str, *styles: str, link: str = "", icon: str = "") -> Span:
    """Return a span of `text` with the given styles."""
    return Span(text, frozenset(styles), link, icon)


def plain_chunks(text: str) -> list[str]:
    """Split text by line, so that each has its own writing direction, unless they are many."""
    lines = text.split("\n")
    size = 1 if len(lines) <= _MOST_SINGLE_LINES else _LINES_IN_A_PART
    return [LINE_BREAK.join(lines[at : at + size]) for at in range(0, len(lines), size)]
