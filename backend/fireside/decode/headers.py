"""Reading the header between two sections of a reply: the markers that end one and begin the next.

All text here has a stand-in for each control token of a marker, as `ReplyReader` makes it.
"""

import re
from typing import Literal, NamedTuple

from fireside.values.reasoning import TAG_PART, ReplyMarkers, after_prefix, shared_start, squeezed

Section = Literal["thought", "answer"]
STAND_IN = re.compile("[\ud800-\udfff]")
_TAG = re.compile(f"{STAND_IN.pattern}|{TAG_PART.pattern}")
_PHRASE = re.compile(f"(?:{_TAG.pattern})?(?:(?!{_TAG.pattern}).)*", re.DOTALL)
_LONGEST_HEADER = 120


class Header(NamedTuple):
    """Marker text at the head of a reply's unread text."""

    rest: str
    """What follows it."""
    opens: Section | None = None
    """`None` if more markers may follow."""


class HeaderSyntax:
    """One family's markers, taken apart into phrases: a tag, and any words up to the next one.

    Models skip and repeat phrases, so any of them may come in any order. Where thought and answer
    begin with the same tag, as after gpt-oss's channel names, all up to that tag is a header.
    """

    def __init__(self, markers: ReplyMarkers) -> None:
        self.markers = markers
        opening, closing, answer = map(_phrases, (markers.opening, markers.closing, markers.answer))
        self.leads = [_lead(each) for each in (markers.opening, markers.answer) if each.strip()]
        """How a reply of this family can begin."""
        closers = [_lead(each) for each in (markers.closing, markers.other_closing) if each.strip()]
        words = {each for each in closers if not _TAG.search(each)}
        line = "\n" * markers.closing.startswith("\n")
        self.closers = [line + each if each in words else each for each in closers]
        """What ends a thought. Mere words must begin a line, if the template's do."""
        self.closers += STAND_IN.findall(markers.closing)
        self._only_after_thought = words - {*opening, *answer}
        everything = markers.opening + markers.closing + markers.answer + markers.ending
        self.tokens = STAND_IN.findall(everything)
        self.ending = _lead(markers.ending)
        self._phrases: dict[str, Section | None] = dict.fromkeys(
            [*closers, *opening, *closing, *answer, *_phrases(markers.ending)]
        )
        for last in (*closing[-1:], *answer[-1:], *_phrases(markers.other_closing)):
            self._phrases[last] = "answer"
        if opening:
            self._phrases[opening[-1]] = "thought"
        is_shared = len(opening) > 1 and opening[-1:] == closing[-1:]
        self._terminator = opening[-1] if is_shared else ""
        self._thought_name = squeezed("".join(opening[:-1]))
        shared_words = shared_start(markers.opening.strip(), markers.answer.strip())
        self._header_starts = list(filter(None, [*_TAG.findall(everything), shared_words]))

    def read(self, text: str, *, ends_thought: bool, is_last: bool) -> Header | bool:
        """Return the marker that `text` begins with. Without one, say whether one may yet come."""
        if self._terminator and (header := self._up_to_terminator(text.lstrip(), is_last)):
            return header
        phrases = [it for it in self._phrases if ends_thought or it not in self._only_after_thought]
        found = [each for each in phrases if _begins_with(text, each, is_last)]
        if any(squeezed(it).startswith(squeezed(text)) for it in phrases if it not in found):
            if not is_last:
                return True
            if STAND_IN.match(text.lstrip()) and not found:  # The reply was stopped within it.
                return Header("")
        if not found:
            return False
        phrase = max(found, key=len)
        # One tag may both open and close a thought.
        is_same = ends_thought and squeezed(self.markers.opening) == squeezed(self.markers.closing)
        opens = "answer" if is_same or phrase == self._terminator else self._phrases[phrase]
        return Header(after_prefix(text, phrase) or "", opens)

    def rest_of_closing(self, written: str) -> str:
        """Return what follows `written` in the closing marker, of which a model may skip tags."""
        closing = self.markers.closing
        starts = (0, *(tag.start() for tag in _TAG.finditer(closing)))
        rests = (after_prefix(closing[at:], written) for at in starts)
        return next((rest for rest in rests if rest is not None), "")

    def _up_to_terminator(self, text: str, is_last: bool) -> Header | bool:
        if not any(map(text.startswith, self._header_starts)):
            return not is_last and any(each.startswith(text) for each in self._header_starts)
        before, found, _ = text[:_LONGEST_HEADER].partition(self._terminator)
        if not found:
            return not is_last and len(text) < _LONGEST_HEADER
        header, rest = squeezed(before + found), text[len(before + found) :]
        if self._thought_name in header:
            return Header(rest, "thought")
        closing, ending = squeezed(self.markers.closing), squeezed(self.markers.ending)
        goes_on = header in ending or (closing.startswith(header) and closing != header)
        return Header(rest, None if goes_on else "answer")


def _phrases(marker: str) -> list[str]:
    return list(filter(None, map(str.strip, _PHRASE.findall(marker))))


def _lead(marker: str) -> str:
    """Return a marker up to the end of its first tag."""
    tag = _TAG.search(marker)
    return marker[: tag.end() if tag else None].strip()


def _begins_with(text: str, phrase: str, is_last: bool) -> bool:
    rest = after_prefix(text, phrase)
    if rest is None or not (phrase[-1].isascii() and phrase[-1].isalnum()):
        return rest is not None
    # Its last word must not go on. Scripts such as Chinese leave no space after one.
    return not rest[0].isalnum() if rest else is_last
