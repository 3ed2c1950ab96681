"""Tokenizing a rendered prompt, in chunks that are remembered, so that only a change costs time."""

import bisect
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.guard import GuardedText
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.parts import Image

TokenArray = NDArray[np.int32]
TokenizeImage = Callable[[Image, Cancel], TokenArray]
_CHUNK, _LONGEST_REMEMBERED, _MOST_REMEMBERED = 4000, 16_000, 512
_LONGEST_RUN = 4000
_HUGE_RUN = re.compile(
    "|".join(rf"(?<!{kind}){kind}{{{2 * _LONGEST_RUN},}}" for kind in (r"\w", r"\s", r"[^\w\s]"))
)


class Tokenizer:
    """Gives the ids that the whole text would get in one call. One thread at a time may use it."""

    def __init__(self, vocabulary: Vocabulary, tokenize_image: TokenizeImage | None = None) -> None:
        self.vocabulary, self._tokenize_image = vocabulary, tokenize_image
        self._remembered = functools.lru_cache(_MOST_REMEMBERED)(self._chunk)
        self._weights = np.full(vocabulary.size, -1, np.int32)
        # No token spans the space between two words, nor the start of a control token, unless
        # that one strips the white space before it.
        tokenize, ends = vocabulary.tokenize, sorted(vocabulary.markup.end_tokens)
        ends = [it for it in ends if tokenize(f"a\n{it}") == tokenize("a\n") + tokenize(it)]
        self._boundary = re.compile("|".join(["(?<=[a-z]) [a-z]", *map(re.escape, ends)]))

    def tokenize(self, guarded: GuardedText, cancel: Cancel) -> TokenArray:
        """Return the ids, with BOS in front if the model wants one and the template wrote none."""
        tokens = self._between(guarded, 0, len(guarded.text), cancel)
        bos = self.vocabulary.wanted_bos
        return tokens if bos is None or bos in tokens[:1] else np.insert(tokens, 0, bos)

    def count(self, text: str, cancel: Cancel) -> int:
        return self.count_from(GuardedText(text, (), ""), 0, cancel)

    def count_image(self, image: Image, cancel: Cancel) -> int:
        return len(self._image(image, cancel))

    def count_from(self, guarded: GuardedText, start: int, cancel: Cancel) -> int:
        return len(self._between(guarded, start, len(guarded.text), cancel))

    def tokens_from(self, guarded: GuardedText, start: int, cancel: Cancel) -> list[int]:
        return list(self._between(guarded, start, len(guarded.text), cancel).tolist())

    def exceeds(self, text: str, limit: int, cancel: Cancel) -> bool:
        """Whether the text has more than about `limit` tokens. What lies past that is not read."""
        starts = range(0, len(text), _CHUNK) if len(text) > limit else ()
        counts = (self.count(text[at : at + _CHUNK], cancel) for at in starts)
        return any(total > limit for total in itertools.accumulate(counts))

    def offsets(
        self, guarded: GuardedText, tokens: TokenArray, characters: Sequence[int], cancel: Cancel
    ) -> list[int]:
        """Return, for each offset in the text, the index of the token that it falls in.

        Tokenizers add and drop spaces, so the two are aligned by counting all other printed bytes.
        The last offset is the reply's, whose leading spaces are its own.
        """
        edges = itertools.pairwise((*characters, len(guarded.text)))
        stretches = [self._between(guarded, *each, cancel) for each in edges]
        ends = np.append(0, self._printed_bytes(tokens).cumsum())
        # Counted from the end, since an added BOS is in no stretch.
        after = np.cumsum([self._printed_bytes(each).sum() for each in reversed(stretches)])
        *starts, _ = (ends.searchsorted(ends[-1] - after[::-1], "right") - 1).tolist()
        return [*starts, max(starts[-1], len(tokens) - len(stretches[-1]))]

    def forget(self) -> None:
        """Drop the text that is remembered."""
        self._remembered.cache_clear()

    def _printed_bytes(self, tokens: TokenArray) -> TokenArray:
        """Return each token's bytes other than white space. One that prints none counts as one."""
        texts = tokens.clip(0)
        for token in set(texts[self._weights[texts] < 0].tolist()):
            piece = self.vocabulary.piece(token)
            self._weights[token] = len(b"".join(piece.split())) if piece else 1
        return np.where(tokens < 0, 1, self._weights[texts])

    def _between(self, guarded: GuardedText, start: int, end: int, cancel: Cancel) -> TokenArray:
        cuts = guarded.cuts[
            bisect.bisect(guarded.cuts, start) : bisect.bisect_left(guarded.cuts, end)
        ]
        images = {span.start: image for span, image in guarded.images}
        # As in llama.cpp, the text after a picture is tokenized as if it began the prompt.
        beginnings = {0, *(span.stop for span, _ in guarded.images)}
        edges = sorted({*cuts, *(at for at in (*images, *beginnings) if start < at < end)})
        chunks = [np.empty(0, np.int32)]
        for left, right in itertools.pairwise((start, *edges, end)):
            if left in images and left < right:
                chunks.append(self._image(images[left], cancel))
                continue
            for at, to in itertools.pairwise(
                (left, *self._breaks(guarded.text, left, right), right)
            ):
                raise_if_set(cancel)
                tokenize = self._remembered if to - at <= _LONGEST_REMEMBERED else self._chunk
                chunks.append(
                    tokenize(guarded.text[at:to], "" if at in beginnings else guarded.mark)
                )
        return np.concatenate(chunks)

    def _image(self, image: Image, cancel: Cancel) -> TokenArray:
        assert self._tokenize_image, "only a model that sees has pictures in its prompt"
        return self._tokenize_image(image, cancel)

    def _breaks(self, text: str, start: int, end: int) -> Iterator[int]:
        """Yield where chunks end. Each place depends only on the text up to it."""
        while start < end:
            boundary = self._boundary.search(text, start + _CHUNK, end)
            stop = boundary.start() if boundary else end
            # Some tokenizers recurse once for each character of a word, and overflow the stack.
            runs = _HUGE_RUN.finditer(text, start, stop) if stop - start >= 2 * _LONGEST_RUN else ()
            for run in runs:
                yield from range(
                    run.start() + _LONGEST_RUN, run.end() - _LONGEST_RUN + 1, _LONGEST_RUN
                )
            if boundary:
                yield stop
            start = stop

    def _chunk(self, text: str, mark: str) -> TokenArray:
        """Tokenize behind any `mark`, which takes SentencePiece's leading space."""
        tokenize = self.vocabulary.tokenize
        lead, tokens = tokenize(mark), tokenize(mark + text)
        tokens = tokens[len(lead) :] if tokens[: len(lead)] == lead else tokenize(text)
        return np.array(tokens, np.int32)
