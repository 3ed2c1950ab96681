"""Reading a token's log probability, and the likeliest tokens, from the model's logits."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fireside.native.sequence import Logits
from fireside.native.vocabulary import Vocabulary
from fireside.values.logprobs import Alternative, Logprob, RemovedBy

Causes = Callable[[list[int]], list[RemovedBy]]
"""Says what has ruled out each of some tokens."""
_BLOCK = 512
_IMPOSSIBLE = -9999.0  # As OpenAI has it. JSON has no infinity.


class LogprobReader:
    """Makes a `Logprob` with `count` alternatives. This runs for every token, so it is lean."""

    def __init__(self, vocabulary: Vocabulary, count: int) -> None:
        self._vocabulary, self._count = vocabulary, min(count, vocabulary.size)
        self._blocks = np.arange(0, vocabulary.size, _BLOCK)
        self._scratch = np.empty(vocabulary.size, np.float32)
        self._spelled = functools.cache(self._spell)

    def read(self, logits: Logits, token: int, removed_by: Causes) -> Logprob:
        peaks = np.maximum.reduceat(logits, self._blocks)
        peaks.sort()
        shifted = np.subtract(logits, best := peaks.item(-1), out=self._scratch)
        total = best + math.log(np.add.reduce(np.exp(shifted, out=shifted)))
        likeliest = self._likeliest(logits, peaks)
        causes = removed_by([each for _, each in likeliest]) if likeliest else []
        top = []
        for (logit, each), cause in zip(likeliest, causes, strict=True):
            spelled, is_control, is_end = self._spelled(each)
            logprob, removed = max(_IMPOSSIBLE, logit - total), "" if each == token else cause
            top.append(Alternative(spelled, logprob, removed, is_control, is_end))
        logprob = max(_IMPOSSIBLE, logits.item(token) - total)
        return Logprob(self._spelled(token)[0], logprob, tuple(top))

    def _likeliest(self, logits: Logits, peaks: NDArray[np.float32]) -> list[tuple[float, int]]:
        if not (count := self._count):
            return []
        # The best k tokens all reach the k-th highest peak, so only such tokens need sorting.
        ids = (logits >= (peaks[-count] if count <= len(peaks) else -np.inf)).nonzero()[0]
        found = zip(logits[ids].tolist(), ids.tolist(), strict=True)
        return sorted(found, key=operator.itemgetter(0), reverse=True)[:count]

    def _spell(self, token: int) -> tuple[bytes, bool, bool]:
        piece = self._vocabulary.piece(token)
        is_marker = self._vocabulary.specials.get(piece.decode(errors="replace")) == token
        spelled = piece or self._vocabulary.spelling(token).encode()
        return spelled, is_marker or not piece, self._vocabulary.is_end(token)
