"""Text as the search index sees it: no case, no accents, and no need of spaces between words."""

import bisect
import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
# Each of these is a word of its own: scripts without spaces, emoji, and the signs in C++ and C#.
_SINGLES = re.compile(
    "([+#\u0e00-\u0eff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U0001f000-\U0003ffff])"
)
_WORD = re.compile(rf"[^\W_]+|{_SINGLES.pattern}")
_SPACE = re.compile(r"\s")
_EXCERPT_BEFORE, _EXCERPT_LENGTH = 14, 90


def folded(text: str) -> str:
    """Return text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def indexed(text: str) -> str:
    """Return text as the index stores it: folded, and with spaces in scripts that have none."""
    return _SINGLES.sub(r" \1 ", folded(text))


def match_expression(query: str) -> str:
    """Return an FTS5 query for all the words, or their beginnings. No input is syntax."""
    phrases = []
    for term in query.replace("\0", " ").split():
        # After folding, which makes a quotation mark of a full-width one.
        words = indexed(term).replace('"', " ")
        if re.search(r"[^\W_]", words) or _SINGLES.search(words):
            phrases.append(f'"{words}"' + ("*" if re.search(r"\w\w$", words) else ""))
    return " ".join(phrases)


def has_all(text: str, query: str) -> bool:
    """Return whether text that is not in the index has all the words, or their beginnings."""
    haystack = _spaced(text)
    return all(_spaced(term) in haystack for term in query.split())


def locate(text: str, query: str) -> range:
    """Return where the query, or else a word of it, first is in `text`; empty if nowhere."""
    haystack = folded(text)
    terms = folded(query).split()
    needles = [" ".join(terms)]
    for term in sorted(terms, key=len, reverse=True):
        needles += [term, *re.findall(r"\w+", term)]
    for needle in needles:
        if (start := haystack.find(needle)) >= 0:
            ends = (start, start + len(needle))
            return range(*(at if len(haystack) == len(text) else _unfold(text, at) for at in ends))
    return range(0)


def excerpt(text: str, query: str) -> str:
    """Return a line of `text` around the first word of the query."""
    found = locate(text, query).start
    start = max(0, found - _EXCERPT_BEFORE)
    if start and (space := _SPACE.search(text, start - 1, found)):  # Begin with a whole word.
        start = space.end()
    return ("…" if start else "") + " ".join(text[start : start + _EXCERPT_LENGTH].split())


def _spaced(text: str) -> str:
    """Return the words of a text, each after a space."""
    return "".join(f" {word[0]}" for word in _WORD.finditer(indexed(text)))


def _unfold(text: str, offset: int) -> int:
    """Return the place in `text` that folds to `offset`."""
    return bisect.bisect_left(range(len(text)), offset, key=lambda end: len(folded(text[:end])))
