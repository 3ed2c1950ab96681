"""Parsing only the end of a long table or paragraph, while it is being written."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fireside_gui.text.parts import Part, Span, pieces, text_of

LOOKAHEAD = 2100
"""How much of a paragraph stays open to change. No inline formula is longer."""
_LEAST_GAIN = 400
_NO_MARKUP = r"[^\s*_`~$\\\[\]<>&|]"
_INSIDE_A_WORD = re.compile(f"(?<={_NO_MARKUP})(?={_NO_MARKUP})")
_MARKERS = re.compile(r"(?:[ \t\n>]|[-*+][ \t\n]|[0-9]{1,9}[.)][ \t\n])*")
_MAY_OPEN = re.compile(r"[*`\[]|~~|\b_")
_STUB_LETTER = "x"


class Resumption(NamedTuple):
    """The settled start of a block. A short stub takes its place before the parser."""

    stub: str
    length: int
    """That of the source which the stub stands for."""
    parts: list[Part]
    is_provisional: bool = False
    """Whether it shows a sign such as `*`, which a partner far ahead could turn into markup."""

    @property
    def skipped(self) -> int:
        return self.length - len(self.stub)

    def shortened(self, source: str) -> str:
        return self.stub + source[self.length :]

    def fits(self, parts: list[Part]) -> bool:
        """Return whether the shortened source is still the same kind of block."""
        return bool(parts) and parts[0].kind == self.parts[0].kind and bool(parts[0].spans)

    def joined(self, parts: list[Part]) -> list[Part]:
        """Return the parts of the whole block, given those of the shortened source."""
        *done, last = self.parts
        if last.kind == "row":
            return self.parts + parts[2:]
        count = _piece_count(parts)
        first, *others = (span for part in parts[:count] for span in part.spans)
        rest = first._replace(text=first.text.removeprefix(_STUB_LETTER))
        return done + pieces(last._replace(spans=(*last.spans, rest, *others))) + parts[count:]


def after_rows(
    earlier: Resumption | None, source: str, table: range, parts: list[Part]
) -> Resumption | None:
    """Settle the rows that are whole. `table` is its lines in `source`, which may be shortened."""
    lines = source.split("\n")
    body, end = table.start + 2, min(table.stop, len(lines) - 1)
    if end <= body:
        return earlier
    length = sum(len(line) + 1 for line in lines[:end]) + (earlier.skipped if earlier else 0)
    stub = "".join(f"{line}\n" for line in lines[:body])
    return Resumption(stub, length, parts[: len(parts) - (table.stop - end)])


def after_words(
    earlier: Resumption | None, source: str, parts: list[Part], parse: Callable[[str], list[Part]]
) -> Resumption | None:
    """Settle a paragraph as far as a word of plain text, well before its end."""
    if len(source) < LOOKAHEAD + 2 * _LEAST_GAIN or _piece_count(parts) < len(parts):
        return earlier
    cut = _INSIDE_A_WORD.search(source, len(source) - LOOKAHEAD - _LEAST_GAIN)
    if cut is None or not (start := parse(source[: cut.start()])):
        return earlier
    is_provisional = any(_MAY_OPEN.search(text_of(part.spans)) for part in start)
    start = earlier.joined(start) if earlier else start
    if not _is_plain_start(start, parts):
        return earlier
    length = cut.start() + (earlier.skipped if earlier else 0)
    markers = _MARKERS.match(source)  # Those of a list item or a quotation around it.
    assert markers
    return Resumption(markers[0] + _STUB_LETTER, length, start, is_provisional)


def _piece_count(parts: list[Part]) -> int:
    """Return how many of the parts belong to the first paragraph."""
    return next((at for at, part in enumerate(parts) if at and not part.continues), len(parts))


def _is_plain_start(start: list[Part], whole: list[Part]) -> bool:
    """Return whether `start`, parsed alone, reads as in `whole`. If so, no markup spans the cut."""
    count = len(start) - 1
    if count >= len(whole) or start[:count] != whole[:count] or not start[-1].spans:
        return False
    *spans, last = start[-1].spans
    others = whole[count].spans
    if len(others) <= len(spans) or list(others[: len(spans)]) != spans:
        return False
    grown = others[len(spans)]
    is_plain = last == Span(last.text) and grown == Span(grown.text)
    return is_plain and grown.text.startswith(last.text) and grown != last
