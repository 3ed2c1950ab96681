"""llama.cpp's samplers, in a chain."""

import math
from collections.abc import Iterable, Sequence

import llama_cpp

from fireside.native.memory import Memory
from fireside.native.vocabulary import Vocabulary


class SamplerChain:
    """Add stages in order, then one choice. Close it after the reply."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        parameters = llama_cpp.llama_sampler_chain_default_params()
        parameters.no_perf = True
        self._chain = llama_cpp.llama_sampler_chain_init(parameters)
        self._vocabulary = vocabulary
        self._can_choose = False

    def ban(self, tokens: Sequence[int]) -> None:
        biases = (llama_cpp.llama_logit_bias * len(tokens))(
            *(llama_cpp.llama_logit_bias(t, -math.inf) for t in tokens)
        )
        self._add(
            llama_cpp.llama_sampler_init_logit_bias(self._vocabulary.size, len(tokens), biases)
        )

    def penalize(self, window: int, repeat: float) -> None:
        self._add(
            llama_cpp.llama_sampler_init_penalties(self._vocabulary.size, window, repeat, 0, 0)
        )

    def top_k(self, count: int) -> None:
        self._add(llama_cpp.llama_sampler_init_top_k(min(count, self._vocabulary.size)))

    def top_p(self, share: float) -> None:
        self._add(llama_cpp.llama_sampler_init_top_p(share, 1))

    def min_p(self, share: float) -> None:
        self._add(llama_cpp.llama_sampler_init_min_p(share, 1))

    def temperature(self, temperature: float) -> None:
        self._add(llama_cpp.llama_sampler_init_temp(temperature))

    def choose_best(self) -> None:
        self._add(llama_cpp.llama_sampler_init_greedy())
        self._can_choose = True

    def choose_at_random(self, seed: int) -> None:
        self._add(llama_cpp.llama_sampler_init_dist(seed))
        self._can_choose = True

    def remember(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            llama_cpp.llama_sampler_accept(self._chain, token)

    def sample(self, memory: Memory) -> int:
        """Choose the next token, and remember it."""
        if not self._can_choose:
            raise ValueError("the chain ends in no choice")
        memory.logits()  # Raises where llama.cpp would abort.
        return llama_cpp.llama_sampler_sample(self._chain, memory.pointer, -1)

    def close(self) -> None:
        llama_cpp.llama_sampler_free(self._chain)

    def _add(self, stage: "llama_cpp.llama_sampler_p") -> None:
        if not stage:
            raise ValueError("llama.cpp refused a sampler")
        llama_cpp.llama_sampler_chain_add(self._chain, stage)
