"""Tokenizing a rendered prompt."""

import itertools
import re
from collections.abc import Iterator

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.guard import GuardedText

# Some tokenizers recurse once for each character of a word, and overflow the stack on a huge one.
_LONGEST_RUN = 4000
_HUGE_RUN = re.compile(
    "|".join(rf"(?<!{kind}){kind}{{{2 * _LONGEST_RUN},}}" for kind in (r"\w", r"\s", r"[^\w\s]"))
)


def tokenize(guarded: GuardedText, vocabulary: Vocabulary) -> list[int]:
    """Return the ids, with BOS in front if the model wants one and the template wrote none."""
    edges = (0, *sorted({*guarded.cuts, *_cuts_in_huge_runs(guarded.text)}), len(guarded.text))
    first, *others = (guarded.text[start:end] for start, end in itertools.pairwise(edges))
    tokens = vocabulary.tokenize(first)
    for part in others:
        tokens += _continuation(part, guarded.mark, vocabulary)
    if vocabulary.wanted_bos is not None and tokens[:1] != [vocabulary.wanted_bos]:
        tokens.insert(0, vocabulary.wanted_bos)
    return tokens


def _continuation(text: str, mark: str, vocabulary: Vocabulary) -> list[int]:
    """Tokenize behind `mark`, which takes the space that SentencePiece puts before a text."""
    lead, tokens = vocabulary.tokenize(mark), vocabulary.tokenize(mark + text)
    return tokens[len(lead) :] if tokens[: len(lead)] == lead else vocabulary.tokenize(text)


def _cuts_in_huge_runs(text: str) -> Iterator[int]:
    for run in _HUGE_RUN.finditer(text):
        yield from range(run.start() + _LONGEST_RUN, run.end() - _LONGEST_RUN + 1, _LONGEST_RUN)
