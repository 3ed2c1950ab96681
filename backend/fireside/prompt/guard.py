"""Keeps users' text from being read as control tokens, whatever the template does to it.

A private-use character goes after each character of a message that could begin a control token.
After rendering, those marks show which spellings came from a message. Only there is the text cut
for the tokenizer, so harmless text gets the ids of the whole string. A picture is a label
between doubled marks, which no text can give.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fireside.values.errors import InputError
from fireside.values.events import PlacedImage
from fireside.values.parts import Image
from fireside.values.template import Markup

_PRIVATE_USE = (range(0xE000, 0xF900), range(0xF0000, 0xFFFFE))
_LABEL_DIGITS = 12


@dataclass(frozen=True)
class GuardedText:
    """A rendered prompt, and where a message's text merely spells a control token."""

    text: str
    cuts: tuple[int, ...]
    """Offsets that no token may span."""
    mark: str
    """A character that the text lacks."""
    images: tuple[PlacedImage, ...] = ()


class Guard:
    """Marks messages before they are rendered, and finds the marks afterwards."""

    def __init__(self, markup: Markup, texts: Iterable[str], openings: Iterable[str]) -> None:
        """`texts` is all that will go into the prompt, and `openings` are those of a thought."""
        self._spellings, self._lengths, initials = _index(markup)
        # An opening is broken at its first sign, since a letter would be marked everywhere.
        initials |= {
            sign[0] for each in openings if (sign := re.search(r"[^\w\s]|\S(?=\s*$)", each))
        }
        texts = list(texts)
        self.mark = next(
            mark
            for mark in unused_characters(texts)
            if not any("\\" in text and _escapes_of(mark).search(text) for text in texts)
        )
        self._escaped_mark = _escapes_of(self.mark)
        self._marking = {ord(initial): initial + self.mark for initial in initials}
        self._images: dict[str, Image] = {}

    def protect(self, text: str) -> str:
        return text.translate(self._marking)

    def placeholder(self, image: Image) -> str:
        """Return what stands for a picture while the template runs."""
        label = f"[picture {image.digest[:_LABEL_DIGITS]}]"
        self._images[label] = image
        return 2 * self.mark + label + 2 * self.mark

    def resolve(self, rendered: str) -> GuardedText:
        rendered = self.unescaped(rendered)
        parts = rendered.split(self.mark)
        text = "".join(parts)
        marks = itertools.accumulate(map(len, parts[:-1]))
        cuts = tuple(at for at in marks if self._spells_a_token(text, at - 1))
        return GuardedText(text, cuts, self.mark, tuple(self._placed(rendered)))

    def unescaped(self, rendered: str) -> str:
        """Bring back the marks that a template has escaped, by writing ASCII JSON or a `repr`."""
        return self._escaped_mark.sub(self.mark, rendered) if "\\" in rendered else rendered

    def _placed(self, rendered: str) -> Iterator[PlacedImage]:
        if not self._images:
            return
        labels = "|".join(map(re.escape, self._images))
        for match in re.finditer(f"{self.mark}{{2}}({labels}){self.mark}{{2}}", rendered):
            start = match.start() - rendered.count(self.mark, 0, match.start())
            yield PlacedImage(range(start, start + len(match[1])), self._images[match[1]])

    def _spells_a_token(self, text: str, start: int) -> bool:
        return any(text[start : start + length] in self._spellings for length in self._lengths)


def control_spans(guarded: GuardedText, markup: Markup) -> list[range]:
    """Return where the text has control tokens, as opposed to their spelling in a message."""
    used = sorted((each for each in markup.specials if each in guarded.text), key=len, reverse=True)
    found = re.finditer("|".join(map(re.escape, used)), guarded.text) if used else ()
    cuts = set(guarded.cuts)
    return [range(*match.span()) for match in found if match.start() + 1 not in cuts]


def unused_characters(texts: Iterable[str]) -> Iterator[str]:
    used = set().union(*texts)
    yield from (char for char in map(chr, itertools.chain(*_PRIVATE_USE)) if char not in used)
    raise InputError("The text holds every private-use character, so it cannot be sent safely.")


def _escapes_of(mark: str) -> re.Pattern[str]:
    spellings = (json.dumps(mark)[1:-1], ascii(mark)[1:-1])
    return re.compile("|".join(each.replace("\\", r"\\+") for each in spellings))


@functools.lru_cache(maxsize=4)
def _index(markup: Markup) -> tuple[frozenset[str], frozenset[int], frozenset[str]]:
    # Marks never follow white space, so a template can still trim a message.
    spellings = frozenset(special.strip() for special in markup.specials)
    return spellings, frozenset(map(len, spellings)), frozenset(it[0] for it in spellings)
