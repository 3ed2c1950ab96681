"""The sampler for one reply."""

import math
import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fireside.native import samplers
from fireside.native.candidates import Candidates
from fireside.native.vocabulary import Vocabulary
from fireside.values.errors import ModelError
from fireside.values.sampling import MAX_SEED, Sampling

# Below this, dividing by the temperature can overflow, and the draw is certain anyway.
_GREEDY_BELOW = 1e-6
_BLOCK = 512


def draw_seed(sampling: Sampling) -> int:
    if sampling.seed is None or sampling.seed < 0:
        return secrets.randbelow(MAX_SEED + 1)
    return sampling.seed


class Sampler:
    """Penalties, then the filters, then the choice. A stage that is off is left out."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        sampling: Sampling,
        seed: int,
        history: Sequence[int],
        window: int,
    ) -> None:
        """`history` is the prompt, and `window` the size of the context."""
        self._candidates = Candidates(vocabulary.size)
        self._blocks = np.arange(0, vocabulary.size, _BLOCK)
        self._stages = []
        if suppressed := vocabulary.suppressed():
            self._stages.append(samplers.ban(vocabulary.size, suppressed))
        recent = window if sampling.repeat_last_n < 0 else min(window, sampling.repeat_last_n)
        if recent and sampling.repeat_penalty != 1:
            self._stages.append(
                samplers.penalties(vocabulary.size, recent, sampling.repeat_penalty)
            )
            for token in history[-recent:]:
                self._stages[-1].accept(token)
        is_greedy = sampling.temperature < _GREEDY_BELOW
        self._shortlist = 0 if self._stages else 1 if is_greedy else max(0, sampling.top_k)
        if is_greedy:
            self._stages.append(samplers.greedy())
            self._stages = [samplers.chain(self._stages)]
            return
        if sampling.top_k > 0:
            self._stages.append(samplers.top_k(min(sampling.top_k, vocabulary.size)))
        if sampling.top_p < 1:
            self._stages.append(samplers.top_p(sampling.top_p))
        if sampling.min_p > 0:
            self._stages.append(samplers.min_p(sampling.min_p))
        if sampling.temperature != 1:
            self._stages.append(samplers.temperature(sampling.temperature))
        self._stages.append(samplers.draw(seed))
        self._stages = [samplers.chain(self._stages)]

    def choose(self, logits: NDArray[np.float32]) -> int:
        """Return the next token, and remember it."""
        peaks = np.maximum.reduceat(logits, self._blocks)
        peaks.sort()  # Any NaN goes last.
        _require_sound(logits, float(peaks[-1]), float(peaks[0]))
        if 0 < self._shortlist <= len(peaks):
            # The best k tokens all reach the k-th highest peak, so only such tokens need sorting.
            ids = (logits >= peaks[-self._shortlist]).nonzero()[0]
            self._candidates.fill(logits[ids], ids)
        else:
            self._candidates.fill(logits)
        for stage in self._stages:
            stage.apply(self._candidates)
        token = self._candidates.chosen
        for stage in self._stages:
            stage.accept(token)
        return token


def _require_sound(logits: NDArray[np.float32], best: float, lowest_peak: float) -> None:
    if not math.isfinite(best) or (best == lowest_peak and best == logits.min()):
        symptom = "all equal" if math.isfinite(best) else "not numbers"
        raise ModelError(
            f"The model file seems damaged: its scores are {symptom}. Download it again."
        )
