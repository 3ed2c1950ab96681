"""The sampler for one reply."""

import math
import secrets
from collections.abc import Sequence

from fireside.native.memory import Memory
from fireside.native.sampler import SamplerChain
from fireside.values.errors import ModelError
from fireside.values.sampling import MAX_SEED, Sampling

# Below this, dividing by the temperature can overflow, and the draw is certain anyway.
_GREEDY_BELOW = 1e-6


def draw_seed(sampling: Sampling) -> int:
    if sampling.seed is None or sampling.seed < 0:
        return secrets.randbelow(MAX_SEED + 1)
    return sampling.seed


class Sampler:
    """Penalties, then the filters, then the choice. A stage that is off is left out."""

    def __init__(
        self, memory: Memory, sampling: Sampling, seed: int, prompt: Sequence[int]
    ) -> None:
        self._memory = memory
        vocabulary = memory.weights.vocabulary
        self._chain = chain = SamplerChain(vocabulary)
        if suppressed := vocabulary.suppressed():
            chain.ban(suppressed)
        window = memory.size if sampling.repeat_last_n < 0 else sampling.repeat_last_n
        if window and sampling.repeat_penalty != 1:
            chain.penalize(min(window, memory.size), sampling.repeat_penalty)
            chain.remember(prompt[-window:])
        if sampling.temperature < _GREEDY_BELOW:
            chain.choose_best()
            return
        if sampling.top_k > 0:
            chain.top_k(sampling.top_k)
        if sampling.top_p < 1:
            chain.top_p(sampling.top_p)
        if sampling.min_p > 0:
            chain.min_p(sampling.min_p)
        if sampling.temperature != 1:
            chain.temperature(sampling.temperature)
        chain.choose_at_random(seed)

    def next_token(self) -> int:
        logits = self._memory.logits()
        best = logits.max()
        if not math.isfinite(best) or best == logits.min():
            symptom = "all equal" if math.isfinite(best) else "not numbers"
            raise ModelError(
                f"The model file seems damaged: its scores are {symptom}. Download it again."
            )
        return self._chain.sample(self._memory)

    def close(self) -> None:
        self._chain.close()
