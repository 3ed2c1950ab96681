"""What an embedding model's file says about its vectors, read without loading the model."""

from dataclasses import dataclass
from pathlib import Path

import xxhash
from gguf import PoolingType

from fireside.models.inspect import inspect_embedding_model
from fireside.models.prefixes import Kind, prefixes
from fireside.values.errors import ModelError

LONGEST_CONTEXT = 8192
"""Memory grows with the square of a text's length, so longer contexts are not used."""
_METHOD_VERSION = 1  # Raise it when a change to this package changes the vectors.
_POOLING_TYPES = (PoolingType.MEAN, PoolingType.CLS, PoolingType.LAST)
_READ_SIZE = 1 << 22


@dataclass(frozen=True, kw_only=True)
class EmbeddingModel:
    """A checked embedding model. `context` counts its prefix and special tokens too."""

    shards: tuple[Path, ...]
    identity: str
    """Changes if the vectors would, and not when the file is only moved."""
    dimensions: int
    context: int
    pooling: PoolingType
    prefixes: dict[Kind, str]
    is_wordpiece: bool
    strips_accents: bool


def describe(path: Path) -> EmbeddingModel:
    """Check the model, or raise a `ModelError` that says why it cannot embed."""
    file = inspect_embedding_model(path)
    metadata, pooling = file.metadata, file.setting("pooling_type") or PoolingType.MEAN
    width = file.setting("embedding_length_out") or file.setting("embedding_length")
    context = file.setting("context_length")
    are_sizes = all(isinstance(each, int) and each > 2 for each in (width, context))
    if not are_sizes or pooling not in _POOLING_TYPES:
        raise ModelError(f"{path.name} has a damaged header. Download it again.")
    is_wordpiece = metadata.get("tokenizer.ggml.model") == "bert"
    lowercases = metadata.get("tokenizer.ggml.normalizer.lowercase", True)
    strips_accents = metadata.get("tokenizer.ggml.normalizer.strip_accents", lowercases)
    found = prefixes(metadata, path.name)
    return EmbeddingModel(
        shards=file.shards,
        identity=_digest(file.shards, ascii((_METHOD_VERSION, *found.values()))),
        dimensions=width,
        context=min(context, LONGEST_CONTEXT),
        pooling=PoolingType(pooling),
        prefixes=found,
        is_wordpiece=is_wordpiece,
        strips_accents=is_wordpiece and bool(strips_accents),
    )


def _digest(shards: tuple[Path, ...], method: str) -> str:
    digest = xxhash.xxh3_64(method.encode())
    for shard in shards:
        try:
            with shard.open("rb") as file:
                while chunk := file.read(_READ_SIZE):
                    digest.update(chunk)
        except OSError as error:
            raise ModelError(f"Cannot read {shard}: {error.strerror}.") from error
    return digest.hexdigest()
