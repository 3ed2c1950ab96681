"""The sampler for one reply."""

import itertools
import math
import secrets
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fireside.decode.sampler_chain import SamplerChain
from fireside.decode.stages import Stage
from fireside.native.candidates import Candidates
from fireside.native.samplers import NativeStage, chain
from fireside.values.errors import ModelError
from fireside.values.logprobs import RemovedBy
from fireside.values.sampling import MAX_SEED, Sampling
from fireside.values.timeline import Mask

_BLOCK = 512
_LOWEST_FINITE = np.finfo(np.float32).min


def draw_seed(sampling: Sampling, version: int = 0) -> int:
    """Return the seed that the options ask for, or a random one. Each version gets another."""
    if sampling.seed is None or sampling.seed < 0:
        return secrets.randbelow(MAX_SEED + 1)
    return (sampling.seed + version) % (MAX_SEED + 1)


class Sampler:
    """Runs a sampler chain, on as few candidates as can affect its choice."""

    def __init__(self, sampler_chain: SamplerChain, vocabulary_size: int) -> None:
        self._stages = list(_chained(sampler_chain.stages))
        self._candidates = Candidates(vocabulary_size)
        self._blocks = np.arange(0, vocabulary_size, _BLOCK)
        self.shortlist = sampler_chain.shortlist
        self._peaks_needed = self.shortlist if self.shortlist <= len(self._blocks) else 0
        self._is_greedy = sampler_chain.is_greedy
        self._last_mask: Mask | None = None

    def choose(self, logits: NDArray[np.float32]) -> int:
        """Return the next token, and remember it."""
        token = self.pick(logits)
        self.accept(token)
        return token

    def pick(self, logits: NDArray[np.float32], mask: Mask | None = None) -> int:
        """Return one of the tokens in the mask. No stage sees the others."""
        self._last_mask = mask
        peaks = np.maximum.reduceat(logits, self._blocks)
        peaks.sort()  # Any NaN goes last.
        _require_sound(logits, float(peaks[-1]), float(peaks[0]))
        # The best k tokens all reach the k-th highest peak, so only such tokens need sorting.
        floor = (
            max(peaks[-self._peaks_needed], _LOWEST_FINITE)
            if self._peaks_needed
            else _LOWEST_FINITE
        )
        ids = (logits >= floor).nonzero()[0]
        if mask is not None and len(ids := ids[mask[ids]]) < max(2, self.shortlist):
            ids = (mask & (logits >= _LOWEST_FINITE)).nonzero()[0]
            if len(ids) < 2:  # No draw, just as for a forced token.
                self._candidates.fill(logits[ids], ids)
                return int(ids[0] if len(ids) else mask.argmax())
        self._candidates.fill(logits if len(ids) == len(logits) else logits[ids], ids)
        for stage in self._stages:
            stage.apply(self._candidates)
        token = self._candidates.chosen
        # Infill may answer with an end token that was not among its candidates.
        return token if mask is None or mask[token] else int(ids[logits[ids].argmax()])

    def removed_by(self, tokens: list[int]) -> list[RemovedBy]:
        """Say what kept each token from being drawn in the last `pick`, if anything did."""
        ids, logits, mask = self._candidates.ids, self._candidates.logits, self._last_mask
        left = ids[[logits.argmax()]] if self._is_greedy and len(ids) else ids[logits > -np.inf]
        if len(left) <= _BLOCK:  # As it usually is. Then a list is quicker to search.
            left = left.tolist()
        return [
            "format" if mask is not None and not mask[each] else "" if each in left else "sampler"
            for each in tokens
        ]

    def accept(self, token: int) -> None:
        for stage in self._stages:
            stage.accept(token)


def _chained(stages: list[Stage]) -> Iterator[Stage]:
    for is_native, group in itertools.groupby(stages, lambda stage: isinstance(stage, NativeStage)):
        if is_native:
            yield chain([stage for stage in group if isinstance(stage, NativeStage)])
        else:
            yield from group


def _require_sound(logits: NDArray[np.float32], best: float, lowest_peak: float) -> None:
    if not math.isfinite(best) or (best == lowest_peak and best == logits.min()):
        symptom = "all equal" if math.isfinite(best) else "not numbers"
        raise ModelError(
            f"The model file seems damaged: its scores are {symptom}. Delete and fetch it again."
        )
