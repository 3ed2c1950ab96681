"""Reading the sizes of llama.cpp's buffers from its log.

Its function for this returns a C++ map, whose layout differs from one compiler to the next.
"""

import re
from collections import Counter
from collections.abc import Iterable

_MIB = 2**20
_BUFFER = re.compile(r"(\S+) +(\w+) buffer size = +([\d.]+) MiB")
_CACHED_LAYER = re.compile(r"layer +(\d+): dev = ")
_CACHE_SIZE = re.compile(r"[:,] size = +([\d.]+) MiB")
_LOADED = re.compile(r"loading tensor (\S+)")
_NOT_IN_MEMORY = re.compile(r"tensor (\S+) \(size = \d+ \w+\) (?:-- ignoring|lazy read enabled)")


def buffer_sizes(log: Iterable[str], *kinds: str) -> Counter[str]:
    """Return the bytes in each type of buffer, such as `CPU_Mapped` or `Vulkan0`.

    The kinds are model, KV, RS, compute and output. A dry load gives sizes for the last two only.
    """
    sizes = Counter[str]()
    for found in filter(None, map(_BUFFER.search, log)):
        if found[2] in kinds:
            sizes[found[1]] += round(float(found[3]) * _MIB)
    return sizes


def cache_sizes(log: Iterable[str]) -> Counter[int]:
    """Return the bytes of KV cache or recurrent state for each layer that has any.

    Each of a context's caches logs its layers and then its size, which is shared out evenly.
    """
    sizes, layers = Counter[int](), list[int]()
    for line in log:
        if found := _CACHED_LAYER.search(line):
            layers.append(int(found[1]))
        elif found := _CACHE_SIZE.search(line):
            sizes.update({each: round(float(found[1]) * _MIB / len(layers)) for each in layers})
            layers = []
    return sizes


def loaded_tensors(log: list[str]) -> list[str]:
    """Return the names of the tensors that are held in memory, once for each use."""
    left_out = {found[1] for found in map(_NOT_IN_MEMORY.search, log) if found}
    return [found[1] for found in map(_LOADED.search, log) if found and found[1] not in left_out]
