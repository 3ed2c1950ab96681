"""Text as the index holds it, and a query as the terms to look up."""

import operator
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from fireside.chats.words import folded
from fireside.documents import stop_words
from fireside.values.text import well_formed

# With M*, the vowel signs of Hindi or Thai do not end a word.
_WORDS = "unicode61 categories 'L* N* M*'"
TOKENIZER = f"porter {_WORDS}"
_MAX_TERMS = 64
_MAX_QUERY_CHARACTERS = 8000

# Chinese characters and Korean syllables, of which one can be a word.
_SINGLES = "\u3005\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA_AND_THAI = "\u30a1-\u30fa\u30fc-\u30ff\u0e01-\u0e4e"
_SINGLE = re.compile(f"[{_SINGLES}]")
_IS_HIRAGANA = re.compile(f"[{_HIRAGANA}]")
_UNSPACED = re.compile(f"[{_SINGLES}{_HIRAGANA}{_KATAKANA_AND_THAI}]+")


@dataclass(frozen=True)
class Query:
    """The stemmed terms to rank by. They are only ever values, so no input is syntax."""

    terms: tuple[str, ...]
    keywords: frozenset[str]
    """The terms that tell the subject. "Thanks!" has none."""


def indexed(text: str) -> str:
    """Fold the text. Where a script has no spaces, each pair of characters becomes a word."""
    text = folded(text)
    return text if text.isascii() else _UNSPACED.sub(_spaced, text)


def parse_query(text: str) -> Query:
    """Return the terms of a message."""
    text = folded(both_ends(text, _MAX_QUERY_CHARACTERS))
    words = _tokenized([_UNSPACED.sub(" ", text)], _WORDS)
    runs = _UNSPACED.findall(stop_words.PHRASES.sub(" ", text))
    grams = [gram for run in runs for gram in _grams(run) if not _is_stop_gram(gram)]
    keywords = stop_words.without_stop_words(words) + list(filter(_is_key_gram, grams))
    # Hiragana is mostly grammar, but can be all that there is.
    keywords = keywords or [gram for gram in grams if stop_words.CHARACTERS.isdisjoint(gram)]
    terms = _stems(keywords + grams) if keywords else _stems([indexed(text)])
    if len(terms) > _MAX_TERMS:
        terms = terms[: _MAX_TERMS // 2] + terms[-_MAX_TERMS // 2 :]
    return Query(tuple(terms), frozenset(_stems(keywords)).intersection(terms))


def is_gram(term: str) -> bool:
    """Return whether a term is from a script without spaces, and so need not be a word."""
    return bool(_UNSPACED.match(term))


def both_ends(message: str, length: int) -> str:
    """Shorten a long message to its start and its end, which are the likeliest to ask something."""
    is_short = len(message) <= length
    return well_formed(
        message if is_short else f"{message[: length // 2]} {message[-length // 2 :]}"
    )


def _spaced(run: re.Match[str]) -> str:
    return f" {' '.join(_grams(run[0]))} "


def _grams(run: str) -> list[str]:
    return [*map(operator.add, run, run[1:]), *_SINGLE.findall(run)]


def _is_stop_gram(gram: str) -> bool:
    return stop_words.CHARACTERS.issuperset(gram)


def _is_key_gram(gram: str) -> bool:
    return stop_words.CHARACTERS.isdisjoint(gram) and not _IS_HIRAGANA.search(gram)


def _stems(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_tokenized(words, TOKENIZER)))


def _tokenized(texts: Iterable[str], tokenizer: str) -> list[str]:
    """Python cannot call FTS5's tokenizers, so the text is put in an index and read back."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE VIRTUAL TABLE query USING fts5(text, tokenize="{tokenizer}")')
        connection.execute("CREATE VIRTUAL TABLE terms USING fts5vocab(query, instance)")
        connection.execute("INSERT INTO query VALUES (?)", (" ".join(texts),))
        return [term for (term,) in connection.execute("SELECT term FROM terms ORDER BY offset")]
