"""llama.cpp's samplers, one stage at a time."""

import math
import weakref
from collections.abc import Sequence

import llama_cpp

from fireside.native.candidates import Candidates


class NativeStage:
    def __init__(self, pointer: "llama_cpp.llama_sampler_p") -> None:
        if not pointer:
            raise ValueError("llama.cpp refused a sampler")
        self._pointer = pointer
        self._free = weakref.finalize(self, llama_cpp.llama_sampler_free, pointer)

    def apply(self, candidates: Candidates) -> None:
        if not len(candidates):
            raise ValueError("there is no token to choose from")
        llama_cpp.llama_sampler_apply(self._pointer, candidates.pointer)

    def accept(self, token: int) -> None:
        llama_cpp.llama_sampler_accept(self._pointer, token)

    def release(self) -> "llama_cpp.llama_sampler_p":
        """Give up the sampler to a new owner."""
        self._free.detach()
        return self._pointer


def chain(stages: Sequence[NativeStage]) -> NativeStage:
    """Join stages into one, which takes them over and needs a single call."""
    parameters = llama_cpp.llama_sampler_chain_default_params()
    parameters.no_perf = True
    pointer = llama_cpp.llama_sampler_chain_init(parameters)
    for stage in stages:
        llama_cpp.llama_sampler_chain_add(pointer, stage.release())
    return NativeStage(pointer)


def ban(vocabulary_size: int, tokens: Sequence[int]) -> NativeStage:
    biases = [llama_cpp.llama_logit_bias(token, -math.inf) for token in tokens]
    array = (llama_cpp.llama_logit_bias * len(biases))(*biases)
    return NativeStage(llama_cpp.llama_sampler_init_logit_bias(vocabulary_size, len(array), array))


def penalties(vocabulary_size: int, window: int, repeat: float) -> NativeStage:
    return NativeStage(
        llama_cpp.llama_sampler_init_penalties(vocabulary_size, window, repeat, 0, 0)
    )


def top_k(count: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_top_k(count))


def top_p(share: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_top_p(share, 1))


def min_p(share: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_min_p(share, 1))


def temperature(value: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_temp(value))


def greedy() -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_greedy())


def draw(seed: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_dist(seed))
