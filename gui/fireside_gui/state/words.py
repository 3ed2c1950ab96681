"""Grouping a reply's tokens into the words and figures that a reader sees."""

import bisect
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fireside.chats.probabilities import TextSection, Token
from fireside.values.messages import Message

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
_WITHIN_A_WORD = re.compile(
    r"(?<=\d)[.,:]\d|(?<=\d[.,:])\d|(?<=[^\W_])['’_][^\W_]|(?<=[^\W_]['’_])[^\W_]"
    "|[\u200d\U0001f3fb-\U0001f3ff]|(?<=\u200d)."  # These make one emoji of several.
)


class Word(NamedTuple):
    """One or more tokens. Its ends count characters of its section, and leave out any space."""

    section: TextSection
    start: int
    stop: int
    tokens: range
    """Their indexes in the section."""
    probability: float | None
    """That of all its tokens in a row, so one guessed digit makes a guess of the whole figure."""
    is_chosen: bool


def text_in(message: Message, section: TextSection) -> str:
    """Return a reply's answer or its reasoning."""
    return message.content if section == "answer" else message.reasoning


def is_letter(character: str) -> bool:
    """Return whether it belongs to a word, in a script that puts spaces between them."""
    return unicodedata.category(character)[0] in "LNM" and not _UNSPACED.match(character)


def words_in(
    section: TextSection, text: str, tokens: Sequence[Token], start: int, stop: int
) -> Iterator[Word]:
    """Yield the words that have a token between two places in the text."""

    def goes_on(index: int) -> bool:
        is_inside = 0 < index < len(tokens) and tokens[index - 1].stop == tokens[index].start
        return is_inside and _is_within_a_word(text, tokens[index].start)

    first = bisect.bisect(tokens, start, key=lambda token: token.stop)
    while goes_on(first):
        first -= 1
    while first < len(tokens) and tokens[first].start < stop:
        end = first + 1
        while goes_on(end):
            end += 1
        own = tokens[first:end]
        spelled = text[own[0].start : own[-1].stop]
        if length := len(spelled.strip()):
            at = own[-1].stop - len(spelled.lstrip())
            is_chosen = any(each.is_chosen for each in own)
            yield Word(section, at, at + length, range(first, end), _probability(own), is_chosen)
        first = end


def _probability(tokens: Sequence[Token]) -> float | None:
    known = [each.logprob for each in tokens if each.logprob is not None]
    return math.exp(sum(known)) if len(known) == len(tokens) else None


def _is_within_a_word(text: str, at: int) -> bool:
    if at >= len(text) or text[at] == " ":
        return False
    if unicodedata.category(text[at])[0] == "M" or _WITHIN_A_WORD.match(text, at):
        return True
    return is_letter(text[at - 1]) and is_letter(text[at])
