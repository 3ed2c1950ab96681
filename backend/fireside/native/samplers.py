"""llama.cpp's samplers, one stage at a time."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence

import llama_cpp

from fireside.native.candidates import Candidates
from fireside.native.vocabulary import Vocabulary

_MIROSTAT_SAMPLE = 100  # Tokens from which it estimates the distribution, as in its paper.


class NativeStage:
    """Owns one `llama_sampler`."""

    def __init__(self, pointer: "llama_cpp.llama_sampler_p") -> None:
        if not pointer:
            raise ValueError("llama.cpp refused a sampler")
        self._pointer = pointer
        self._free = weakref.finalize(self, llama_cpp.llama_sampler_free, pointer)

    def apply(self, candidates: Candidates) -> None:
        if not len(candidates):
            raise ValueError("there is no token to choose from")
        llama_cpp.llama_sampler_apply(self._pointer, candidates.pointer)
        candidates.settle()

    def accept(self, token: int) -> None:
        llama_cpp.llama_sampler_accept(self._pointer, token)

    def release(self) -> "llama_cpp.llama_sampler_p":
        """Return the pointer, which the caller must then free."""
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


def bias(vocabulary: Vocabulary, amounts: Mapping[int, float]) -> NativeStage:
    biases = [llama_cpp.llama_logit_bias(*each) for each in amounts.items()]
    array = (llama_cpp.llama_logit_bias * len(biases))(*biases)
    return NativeStage(llama_cpp.llama_sampler_init_logit_bias(vocabulary.size, len(array), array))


def penalties(
    vocabulary: Vocabulary, recent: int, repeat: float, frequency: float, presence: float
) -> NativeStage:
    return NativeStage(
        llama_cpp.llama_sampler_init_penalties(vocabulary.size, recent, repeat, frequency, presence)
    )


def dry(
    vocabulary: Vocabulary,
    multiplier: float,
    base: float,
    allowed: int,
    recent: int,
    breakers: Sequence[str],
) -> NativeStage:
    texts = (ctypes.c_char_p * len(breakers))(*(each.encode() for each in breakers))
    return NativeStage(
        llama_cpp.llama_sampler_init_dry(
            vocabulary.pointer, multiplier, base, allowed, recent, texts, len(texts)
        )
    )


def top_n_sigma(deviations: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_top_n_sigma(deviations))


def top_k(count: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_top_k(count))


def typical(share: float, min_keep: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_typical(share, min_keep))


def top_p(share: float, min_keep: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_top_p(share, min_keep))


def min_p(share: float, min_keep: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_min_p(share, min_keep))


def xtc(chance: float, threshold: float, min_keep: int, seed: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_xtc(chance, threshold, min_keep, seed))


def temperature(middle: float, reach: float, exponent: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_temp_ext(middle, reach, exponent))


def infill(vocabulary: Vocabulary, among: int) -> NativeStage:
    return chain(
        [top_k(among), NativeStage(llama_cpp.llama_sampler_init_infill(vocabulary.pointer))]
    )


def greedy() -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_greedy())


def draw(seed: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_dist(seed))


def mirostat(vocabulary: Vocabulary, seed: int, target: float, rate: float) -> NativeStage:
    return NativeStage(
        llama_cpp.llama_sampler_init_mirostat(vocabulary.size, seed, target, rate, _MIROSTAT_SAMPLE)
    )


def mirostat_2(seed: int, target: float, rate: float) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_mirostat_v2(seed, target, rate))


def adaptive_p(target: float, decay: float, seed: int) -> NativeStage:
    return NativeStage(llama_cpp.llama_sampler_init_adaptive_p(target, decay, seed))
