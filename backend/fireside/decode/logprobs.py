"""Reading a token's log probability, and the likeliest tokens, from the model's logits."""

import functools
import math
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
        peaks = np.sort(np.maximum.reduceat(logits, self._blocks))
        shifted = np.subtract(logits, peaks[-1], out=self._scratch)
        total = float(peaks[-1]) + math.log(np.exp(shifted, out=shifted).sum())

        def logprob(each: int) -> float:
            return max(_IMPOSSIBLE, float(logits[each]) - total)

        def alternative(each: int, cause: RemovedBy) -> Alternative:
            spelled, is_control, is_end = self._spelled(each)
            cause = "" if each == token else cause
            return Alternative(spelled, logprob(each), cause, is_control, is_end)

        likeliest = self._likeliest(logits, peaks)
        top = tuple(map(alternative, likeliest, removed_by(likeliest))) if likeliest else ()
        return Logprob(self._spelled(token)[0], logprob(token), top)

    def _likeliest(self, logits: Logits, peaks: NDArray[np.float32]) -> list[int]:
        if not (count := self._count):
            return []
        # The best k tokens all reach the k-th highest peak, so only such tokens need sorting.
        ids = (logits >= (peaks[-count] if count <= len(peaks) else -np.inf)).nonzero()[0]
        best: list[int] = ids[np.argsort(-logits[ids], kind="stable")[:count]].tolist()
        return best

    def _spell(self, token: int) -> tuple[bytes, bool, bool]:
        piece = self._vocabulary.piece(token)
        is_marker = self._vocabulary.specials.get(piece.decode(errors="replace")) == token
        spelled = piece or self._vocabulary.spelling(token).encode()
        return spelled, is_marker or not piece, self._vocabulary.is_end(token)
