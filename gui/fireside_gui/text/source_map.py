"""Where each character of a reply's source ends up among its display parts.

The Markdown parser keeps no places within a paragraph, and JSON is laid out anew. But all that
shows comes in the order of the source, so the two are matched up, passing over the markup.
"""

import bisect
import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fireside.chats.probabilities import TextSection
from fireside_gui.text.parts import Kind, Part

_FROM_THE_SOURCE: tuple[Kind, ...] = ("text", "heading", "formula", "row", "code")
_MARKUP = (
    r"\]\((?:[^()\n]|\([^()\n]*\))*+\)|\]\[[^\[\]\n]*+\]"  # A link's address, or its label.
    r"|(?i:<br ?/?>)|\[[xX]\](?=\s)|\d{1,9}[.)](?=\s)|&#?\w{1,32};|\s+|[\W_]"
)
_IN_PROSE, _BEFORE_CODE = re.compile(_MARKUP), re.compile(rf"(?:```|~~~)[^\n]*|{_MARKUP}")
_REWRITTEN = re.compile(r"&#?\w{1,32};|!\[(?=\]\()")  # An entity, or a picture with no text.
_UNDER_A_TABLE_HEAD = re.compile(r"^[ \t>|:]*-[ \t|:-]*\r?$", re.MULTILINE)
_UP_TO_AN_ENTITY = re.compile(r"\S[^&]{0,400}")
_WORD = re.compile(r"\w+|.")
_CONTEXT, _FURTHEST_JUMP = 16, 2000


class Run(NamedTuple):
    """Characters of the source, and those that they show as in one of a part's `contents`."""

    start: int
    stop: int
    block: int
    shown: range
    """A formula counts as one. If the lengths differ, the whole stands for the whole."""


class Place(NamedTuple):
    """Characters of one of a part's `contents`."""

    block: int
    start: int
    stop: int


class _Match(NamedTuple):
    start: int
    stop: int
    shown: int
    """How many characters of the part it accounts for."""


class SourceMap:
    """The runs of one reply's parts. As it grows, only those that have changed are matched anew."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._runs: list[list[Run]] = []
        self._ends: list[dict[TextSection, int]] = [{"reasoning": 0, "answer": 0}]

    def runs(self, parts: list[Part], sources: dict[TextSection, str]) -> list[Run]:
        """Return those of the last of `parts`, which are the reply's from its first."""
        if self._parts[: len(parts)] != parts:
            pairs = enumerate(zip(self._parts, parts, strict=False))
            same = next((at for at, (a, b) in pairs if a is not b and a != b), len(self._parts))
            del self._runs[same:], self._ends[same + 1 :]
            for part in parts[same:]:
                self._add(part, sources)
            self._parts = parts
        return self._runs[len(parts) - 1]

    def _add(self, part: Part, sources: dict[TextSection, str]) -> None:
        ends, runs = self._ends[-1], []
        if section := section_of(part):
            cursor = _Cursor(sources[section], ends[section], part)
            runs = list(cursor.runs())
            ends = ends | {section: cursor.at}
        self._runs.append(runs)
        self._ends.append(ends)


def section_of(part: Part) -> TextSection | None:
    """Return which text of a reply a part shows, unless it is a control or a call."""
    if part.kind not in _FROM_THE_SOURCE or part.within not in ("", "reasoning"):
        return None
    return "reasoning" if part.within else "answer"


def place_of(runs: Sequence[Run], start: int, stop: int) -> Place | None:
    """Return where a stretch of the source shows, as far as it does in the first block of it."""
    place = None
    for at in range(bisect.bisect(runs, start, key=lambda run: run.stop), len(runs)):
        run, shown = runs[at], runs[at].shown
        if run.start >= stop or (place and place.block != run.block):
            break
        if len(shown) == run.stop - run.start:
            shown = shown[max(0, start - run.start) : stop - run.start]
        place = Place(run.block, place.start if place else shown.start, shown.stop)
    return place


class _Cursor:
    """Moves through the source while it goes through one part."""

    def __init__(self, source: str, at: int, part: Part) -> None:
        self.at, self._source, self._part = at, source, part
        self._markup = _BEFORE_CODE if part.kind == "code" else _IN_PROSE

    def runs(self) -> Iterator[Run]:
        for block, spans in enumerate(self._part.contents):
            offset = 0
            for span in spans:
                # Small print is the app's own, such as whether a reply follows its format.
                own = [] if "small" in span.styles else list(self._follow(span.text, block, offset))
                if span.latex and own:
                    own = [Run(own[0].start, own[-1].stop, block, range(offset, offset + 1))]
                yield from own
                offset += 1 if span.latex else len(span.text)
        is_head = self._part.cells and self._part.level
        if is_head and (line := _UNDER_A_TABLE_HEAD.search(self._source, self.at)):
            self.at = line.end()

    def _follow(self, text: str, block: int, offset: int) -> Iterator[Run]:
        done = 0
        while ahead := _UP_TO_AN_ENTITY.search(text, done):
            done = ahead.start()
            if match := self._past_markup(text, ahead) or self._further_on(ahead[0]):
                shown = range(offset + done, offset + done + match.shown)
                yield Run(match.start, match.stop, block, shown)
                self.at, done = match.stop, done + match.shown
            else:  # The source does not have it: a bullet, say.
                done += len(_first_word(ahead[0]))

    def _past_markup(self, text: str, ahead: re.Match[str]) -> _Match | None:
        """Return the longest match that only markup stands before. A sign may be either."""
        source, at, wanted, best = self._source, self.at, ahead[0], None
        while at < len(source):
            if rewritten := _REWRITTEN.match(source, at):
                shown = html.unescape(rewritten[0]) if source[at] == "&" else "image"
                is_verbatim = text.startswith(rewritten[0], ahead.start())
                if text.startswith(shown, ahead.start()) and not is_verbatim:
                    return _Match(at, rewritten.end(), len(shown))
            if source[at] == wanted[0]:
                if source.startswith(wanted, at):
                    return _Match(at, at + len(wanted), len(wanted))
                length = next(n for n, it in enumerate(wanted) if not source.startswith(it, at + n))
                if not best or length > best.shown:
                    best = _Match(at, at + length, length)
            if not (markup := self._markup.match(source, at)):
                break
            at = markup.end()
        return best

    def _further_on(self, wanted: str) -> _Match | None:
        """Get back in step after words that do not show, such as a row's surplus cells."""
        for each in (wanted[:_CONTEXT], _first_word(wanted)) if wanted[0].isalnum() else ():
            if (at := self._source.find(each, self.at, self.at + _FURTHEST_JUMP)) >= 0:
                return _Match(at, at + len(each), len(each))
        return None


def _first_word(text: str) -> str:
    return next(_WORD.finditer(text))[0]
