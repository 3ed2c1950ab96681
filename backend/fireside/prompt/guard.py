"""Keeps users' text from being read as control tokens, whatever the template does to it.

A private-use character goes after each character of a message that could begin a control token.
After rendering, those marks show which spellings came from a message. Only there is the text cut
for the tokenizer, so harmless text gets the ids of the whole string.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fireside.values.errors import InputError
from fireside.values.template import Markup

_PRIVATE_USE = (range(0xE000, 0xF900), range(0xF0000, 0xFFFFE))


@dataclass(frozen=True)
class GuardedText:
    """A rendered prompt, and where a message's text merely spells a control token."""

    text: str
    cuts: tuple[int, ...]
    """Offsets that no token may span."""
    mark: str
    """A character that the text lacks."""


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

    def protect(self, text: str) -> str:
        return text.translate(self._marking)

    def resolve(self, rendered: str) -> GuardedText:
        parts = self.unescaped(rendered).split(self.mark)
        text = "".join(parts)
        marks = itertools.accumulate(map(len, parts[:-1]))
        cuts = tuple(at for at in marks if self._spells_a_token(text, at - 1))
        return GuardedText(text, cuts, self.mark)

    def unescaped(self, rendered: str) -> str:
        """Bring back the marks that a template has escaped, by writing ASCII JSON or a `repr`."""
        return self._escaped_mark.sub(self.mark, rendered) if "\\" in rendered else rendered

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
