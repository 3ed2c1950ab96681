"""Choosing the window's size."""

from collections.abc import Callable
from typing import Any

_LARGEST_DEFAULT, _SMALLEST_DEFAULT = 8192, 1024
_BYTES_PER_VALUE = {"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
_SHARE_OF_FREE_MEMORY = 0.75


def default_context(setting: Callable[[str], Any], cache_type: str, free_bytes: int) -> int:
    """Return the trained length, at most 8,192, halved while its cache would not fit."""
    trained = setting("context_length") or _LARGEST_DEFAULT
    size, per_token = min(trained, _LARGEST_DEFAULT), _values_per_token(setting)
    room = free_bytes * _SHARE_OF_FREE_MEMORY / _BYTES_PER_VALUE[cache_type]
    while size >= 2 * _SMALLEST_DEFAULT and size * per_token > room:
        size //= 2
    return int(size)


def _values_per_token(setting: Callable[[str], Any]) -> int:
    def per_layer(key: str) -> list[int]:
        value = setting(key)
        return value if isinstance(value, list) else [value] * setting("block_count")

    heads = per_layer("attention.head_count")
    has_own_count = setting("attention.head_count_kv")
    cached_heads = per_layer("attention.head_count_kv") if has_own_count else heads
    usual = setting("embedding_length") // max([1, *heads])
    sizes = (setting(f"attention.{part}_length") or usual for part in ("key", "value"))
    return int(sum(cached_heads) * sum(sizes))
