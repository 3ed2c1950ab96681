"""Tokenizing a rendered prompt."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.guard import GuardedText
from fireside.values.cancel import Cancel, raise_if_set

_STRETCH = 32_000
_BETWEEN_WORDS = re.compile(r"(?<=[a-z]) (?=[a-z])")
_LONGEST_RUN = 4000
_HUGE_RUN = re.compile(
    "|".join(rf"(?<!{kind}){kind}{{{2 * _LONGEST_RUN},}}" for kind in (r"\w", r"\s", r"[^\w\s]"))
)


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary, cancel: Cancel) -> None:
        self._vocabulary = vocabulary
        self._cancel = cancel

    def tokenize(self, guarded: GuardedText) -> list[int]:
        """Return the ids, with BOS in front if the model wants one and the template wrote none."""
        tokens, bos = self._stretch(guarded, 0, len(guarded.text)), self._vocabulary.wanted_bos
        return tokens if bos is None or tokens[:1] == [bos] else [bos, *tokens]

    def count(self, text: str) -> int:
        return len(self._stretch(GuardedText(text, (), ""), 0, len(text)))

    def count_from(self, guarded: GuardedText, start: int) -> int:
        return len(self._stretch(guarded, start, len(guarded.text)))

    def offsets(
        self, guarded: GuardedText, tokens: Sequence[int], characters: Sequence[int]
    ) -> list[int]:
        """Return, for each offset in the text, the index of the token that it falls in.

        Tokenizers add and drop spaces, so the two are aligned by counting all other printed bytes.
        The last offset is the reply's, whose leading spaces are its own.
        """

        @functools.cache
        def weight(token: int) -> int:
            piece = self._vocabulary.piece(token)
            return len(b"".join(piece.split())) if piece else 1

        edges = itertools.pairwise((*characters, len(guarded.text)))
        stretches = [self._stretch(guarded, *each) for each in edges]
        ends = [0, *itertools.accumulate(map(weight, tokens))]
        # Counted from the end, since an added BOS is in no stretch.
        after = itertools.accumulate(sum(map(weight, each)) for each in reversed(stretches))
        *starts, _ = [bisect.bisect(ends, ends[-1] - each) - 1 for each in after][::-1]
        return [*starts, max(starts[-1], len(tokens) - len(stretches[-1]))]

    def _stretch(self, guarded: GuardedText, start: int, end: int) -> list[int]:
        text, cuts = guarded.text, guarded.cuts
        inside = cuts[bisect.bisect(cuts, start) : bisect.bisect_left(cuts, end)]
        tokens = []
        for left, right in itertools.pairwise(
            sorted({start, *inside, *_breaks(text, start, end), end})
        ):
            raise_if_set(self._cancel)
            part = text[left:right]
            tokens += (
                self._continuation(part, guarded.mark) if left else self._vocabulary.tokenize(part)
            )
        return tokens

    def _continuation(self, text: str, mark: str) -> list[int]:
        """Tokenize behind `mark`, which takes the space that SentencePiece puts before a text."""
        tokenize = self._vocabulary.tokenize
        lead, tokens = tokenize(mark), tokenize(mark + text)
        return tokens[len(lead) :] if tokens[: len(lead)] == lead else tokenize(text)


def _breaks(text: str, start: int, end: int) -> Iterator[int]:
    """Yield places that keep each call to the tokenizer short."""
    for at in range(start + _STRETCH, end, _STRETCH):
        # No token spans such a place, and Stop is heard there.
        if space := _BETWEEN_WORDS.search(text, at, min(end, at + _STRETCH)):
            yield space.start()
    # Some tokenizers recurse once for each character of a word, and overflow the stack.
    for run in _HUGE_RUN.finditer(text, start, end):
        yield from range(run.start() + _LONGEST_RUN, run.end() - _LONGEST_RUN + 1, _LONGEST_RUN)
