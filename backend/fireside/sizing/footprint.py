"""Estimating a model's memory use from its GGUF header, and choosing a context size that fits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

_LARGEST_DEFAULT, _SMALLEST_DEFAULT = 8192, 1024
_BYTES_PER_VALUE = {"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
_SHARE_OF_FREE_MEMORY = 0.75
# The engine, its vocabulary and its buffers; the second part grows with the model's width.
_WORKING_BYTES, _WORKING_BYTES_PER_WIDTH = 90_000_000, 20_000
# Every nth layer has full attention. llama.cpp hard-codes this, and the file does not state it.
_FULL_LAYER_EVERY = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "cohere2": 4}


@dataclass(frozen=True)
class Footprint:
    """The sizes that determine a model's memory use. `weights` is in bytes."""

    weights: int = 0
    trained_context: int = 0
    width: int = 0
    """The embedding length, `n_embd`."""
    values_per_token: int = 0
    """The keys and values that one token adds to the KV cache, in the full-attention layers."""
    windowed_values: int = 0
    """The keys and values of all sliding-window layers, which do not grow with the context."""

    @classmethod
    def of(cls, architecture: str, setting: Callable[[str], Any], weights: int) -> Self:
        """Read the sizes through `setting`, which looks up a GGUF key of the architecture."""
        values = _values_per_token(setting) // (setting("full_attention_interval") or 1)
        window = setting("attention.sliding_window")
        full = values // _FULL_LAYER_EVERY.get(architecture, 1) if window else values
        trained, width = int(setting("context_length")), int(setting("embedding_length"))
        return cls(weights, trained, width, int(full), int((values - full) * window))

    def cache(self, context: int, cache_type: str = "f16") -> int:
        """Return the size of the KV cache in bytes, for a context of this many tokens."""
        values = context * self.values_per_token + self.windowed_values
        return round(values * _BYTES_PER_VALUE[cache_type])

    def need(self, context: int, cache_type: str = "f16") -> int:
        """Estimate the peak memory, in bytes, of a process that runs the model."""
        working = _WORKING_BYTES + _WORKING_BYTES_PER_WIDTH * self.width
        return self.weights + self.cache(context, cache_type) + working

    def default_context(self, room: int, cache_type: str = "f16") -> int:
        """Return the trained length, at most 8,192, halved until its KV cache fits in `room`."""
        size = min(self.trained_context or _LARGEST_DEFAULT, _LARGEST_DEFAULT)
        allowed = room * _SHARE_OF_FREE_MEMORY
        while size >= 2 * _SMALLEST_DEFAULT and self.cache(size, cache_type) > allowed:
            size //= 2
        return size

    def usual_need(self, free: int) -> int:
        """Estimate the peak memory with the context size that `free` bytes would be given."""
        return self.need(self.default_context(free - self.weights))


def _values_per_token(setting: Callable[[str], Any]) -> int:
    def per_layer(key: str) -> list[int]:
        value = setting(key)
        return value if isinstance(value, list) else [value] * min(setting("block_count"), 10_000)

    heads = per_layer("attention.head_count")
    has_own_count = setting("attention.head_count_kv")
    cached_heads = per_layer("attention.head_count_kv") if has_own_count else heads
    usual = setting("embedding_length") // max([1, *heads])
    sizes = (setting(f"attention.{part}_length") or usual for part in ("key", "value"))
    return int(sum(cached_heads) * sum(sizes))
