"""What each layer of a model needs, as a dry load reports it. No formula knows every family."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fireside.values.engine import Engine
from fireside.values.plan import Placement

SHORTEST_CONTEXT = 1024
"""Of those that Fireside chooses, unless the model was trained on fewer tokens."""
_UNSTATED_CONTEXT, _LONGEST_CONTEXT = 8192, 2**20
_CELL_PADDING = 256
_LAYER = re.compile(r"blk\.(\d+)\.")
Bytes = NDArray[np.int64]


@dataclass(frozen=True)
class Outline:
    """What a dry load needs to know of a model's GGUF header."""

    path: Path
    architecture: str
    layers: int
    vocabulary_size: int
    tensors: Mapping[str, int]
    """The bytes of each, by name."""

    @property
    def without_tokenizer(self) -> dict[str, str | int]:
        """The metadata with which llama.cpp builds no tokenizer, which is most of a dry load."""
        size = {f"{self.architecture}.vocab_size": self.vocabulary_size}
        return {"tokenizer.ggml.model": "none", **size} if self.vocabulary_size else {}


@dataclass(frozen=True)
class ContextSample:
    """The bytes that a context of so many cells allocates."""

    cells: int
    cache: tuple[int, ...]
    """The KV cache or recurrent state of each layer."""
    compute: int


@dataclass(frozen=True, kw_only=True)
class ModelSizes:
    """A model's needs in bytes, under one set of engine settings. The last layer is the output."""

    input: int
    """The token embeddings, which always stay in RAM."""
    dense: tuple[int, ...]
    experts: tuple[int, ...]
    tied_output: int
    """What the output shares with the input. On a GPU, it needs a copy."""
    samples: tuple[ContextSample, ...]
    """From the shortest context to the longest. The caches grow evenly between two of them."""
    per_sequence: tuple[int, ...]
    """What a further sequence adds to each layer. Their sum also bounds a checkpoint."""
    trained_context: int

    @property
    def weights(self) -> int:
        return self.input + sum(self.dense) + sum(self.experts)

    def cache(self, cells: int, sequences: int = 1) -> Bytes:
        """Return the bytes of KV cache or recurrent state in each layer."""
        known = [each.cells for each in self.samples]
        layers = zip(*(each.cache for each in self.samples), strict=True)
        lone = np.array([np.interp(cells, known, sizes) for sizes in layers], np.int64)
        return lone + (sequences - 1) * np.array(self.per_sequence, np.int64)

    def compute(self, cells: int) -> int:
        """Return the bytes of the compute buffer. Between two samples, it may be less."""
        known = [each.cells for each in self.samples]
        return int(np.interp(cells, known, [each.compute for each in self.samples]))


def measure(outline: Outline, engine: Engine, also_at: Iterable[int] = ()) -> ModelSizes:
    """Do a dry load on the CPU. `also_at` are further contexts whose sizes must be exact."""
    from fireside.native.dry_load import DryLoad
    from fireside.native.parameters import EXPERTS

    layers = range(outline.layers + 1)

    def sample(cells: int, sequences: int = 1) -> ContextSample:
        caches, compute = model.context(engine, cells, sequences)
        return ContextSample(cells, tuple(caches[each] for each in layers), compute.total())

    with closing(DryLoad(outline.path, Placement(), outline.without_tokenizer)) as model:
        trained = min(max(0, model.trained_context) or _UNSTATED_CONTEXT, _LONGEST_CONTEXT)
        # A sliding window's cache grows until it holds the window and a batch.
        window = model.sliding_window and padded(model.sliding_window + (engine.batch_size or 0))
        bends = {min(each, trained) for each in (SHORTEST_CONTEXT, window, trained)}
        lengths = {*bends, engine.context or 0, *also_at} - {0}
        samples = tuple(map(sample, sorted(lengths)))
        longest = samples[-1]
        two = sample(longest.cells, 2) if model.allocates_for_each_sequence else longest
    dense, experts, seen = [0 for _ in layers], [0 for _ in layers], set[str]()
    inputs = tied = 0
    for name in model.tensors:
        size, layer = outline.tensors.get(name, 0), _LAYER.match(name)
        if name in seen:
            tied += size * name.startswith("token_embd")
        elif layer:
            (experts if re.search(EXPERTS, name) else dense)[int(layer[1])] += size
        elif "_embd" in name:
            inputs += size
        else:
            dense[-1] += size
        seen.add(name)
    return ModelSizes(
        input=inputs,
        dense=tuple(dense),
        experts=tuple(experts),
        tied_output=tied,
        samples=samples,
        per_sequence=tuple(np.subtract(two.cache, longest.cache).tolist()),
        trained_context=trained,
    )


def compute_on_gpus(
    outline: Outline, engine: Engine, placement: Placement, cells: int
) -> dict[str, int]:
    """Do a dry load on the GPUs themselves, and return the bytes of each one's compute buffer."""
    from fireside.native.dry_load import DryLoad

    with closing(DryLoad(outline.path, placement, outline.without_tokenizer)) as model:
        buffers = model.context(engine, cells).compute_by_buffer
    return {name: buffers[name] for name, _ in placement.gpus}


def padded(cells: int) -> int:
    """Round up as llama.cpp does."""
    return -(-cells // _CELL_PADDING) * _CELL_PADDING
