"""The sampler stages that llama.cpp lacks, or needs help with."""

from typing import Protocol

import numpy as np

from fireside.native.candidates import Candidates
from fireside.values.errors import InputError
from fireside.values.sampling import CustomStage


class Stage(Protocol):
    """One step of a sampler chain: it narrows or reweights the candidates."""

    def apply(self, candidates: Candidates) -> None: ...

    def accept(self, token: int) -> None: ...


class Wrapper:
    """A stage that does something before or after another one."""

    def __init__(self, inner: Stage) -> None:
        self._inner = inner

    def accept(self, token: int) -> None:
        self._inner.accept(token)


class Masking(Wrapper):
    """Removes what a stage has masked: llama.cpp's entropies turn to NaN on masked tokens."""

    def __init__(self, inner: Stage, min_keep: int = 0) -> None:
        super().__init__(inner)
        self._min_keep = min_keep

    def apply(self, candidates: Candidates) -> None:
        before = candidates.logits.copy()
        self._inner.apply(candidates)
        allowed = np.isfinite(candidates.logits).nonzero()[0]
        if len(allowed) < self._min_keep:
            candidates.logits[:] = before
            allowed = np.argsort(-before)[: self._min_keep]
        if not len(allowed):
            raise InputError("The sampling settings have ruled out every token.")
        candidates.keep(allowed)


class Exempting(Wrapper):
    """Keeps one token's logit from a stage that changes logits in place."""

    def __init__(self, inner: Stage, token: int) -> None:
        super().__init__(inner)
        self._token = token

    def apply(self, candidates: Candidates) -> None:
        place = (candidates.ids == self._token).nonzero()
        before = candidates.logits[place]
        self._inner.apply(candidates)
        candidates.logits[place] = before


class Centred(Wrapper):
    """Brings the best logit to 0 first, so that dividing by a tiny temperature cannot overflow."""

    def apply(self, candidates: Candidates) -> None:
        candidates.logits[:] -= candidates.logits.max()
        self._inner.apply(candidates)


class TailFree:
    """Keeps tokens up to `share` of the sorted probabilities' total second derivative."""

    def __init__(self, share: float, min_keep: int) -> None:
        self._share = share
        self._min_keep = max(1, min_keep)

    def apply(self, candidates: Candidates) -> None:
        order = np.argsort(-candidates.logits, kind="stable")
        weights = np.exp(candidates.logits[order].astype(np.float64) - candidates.logits.max())
        curvature = np.abs(np.diff(weights, 2)).cumsum()
        if len(curvature) and curvature[-1] > 1e-6:
            count = np.searchsorted(curvature, self._share * curvature[-1], side="right")
            candidates.keep(order[: max(int(count), self._min_keep)])

    def accept(self, token: int) -> None:
        """Earlier tokens do not matter to it."""


class Custom:
    """A user's Python function, as a stage."""

    def __init__(self, function: CustomStage) -> None:
        self._function = function
        self._reply: list[int] = []

    def apply(self, candidates: Candidates) -> None:
        ids = candidates.ids.copy()
        result = self._function(ids.copy(), candidates.logits.copy(), tuple(self._reply))
        logits = np.asarray(result, np.float32)
        if logits.shape != ids.shape or not (logits < np.inf).all():
            raise InputError("A custom stage must return a number, or -inf, for each candidate.")
        candidates.fill(logits, ids)

    def accept(self, token: int) -> None:
        self._reply.append(token)
