"""Tokenizing a rendered prompt."""

import itertools

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.guard import GuardedText


def tokenize(guarded: GuardedText, vocabulary: Vocabulary) -> list[int]:
    """Return the ids, with BOS in front if the model wants one and the template wrote none."""
    edges = (0, *guarded.cuts, len(guarded.text))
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
