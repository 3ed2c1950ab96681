"""Checking that a GGUF file is a complete model of the right kind, before llama.cpp opens it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import LlamaFileType

from fireside.files.paths import expanded
from fireside.models import names
from fireside.models.header import read_header
from fireside.sizing.model_sizes import Outline
from fireside.values.errors import ModelError, NotForChatError, NotForEmbeddingError

_FILE_TYPES = {kind.value: kind.name.partition("_")[2] for kind in LlamaFileType}
_FOR_EMBEDDING = "an embedding model"
_RANKING = 4  # Of llama_pooling_type.
_DRAFT_ARCHITECTURES = ("dflash", "eagle3", "gemma4-assistant")


@dataclass(frozen=True)
class ModelFile:
    """A checked model: its shards, their total size and the GGUF metadata."""

    path: Path
    """The first shard, if there are several."""
    shards: tuple[Path, ...]
    size: int
    metadata: dict[str, Any]
    tensors: dict[str, int]
    """The bytes of each, by name."""
    vocabulary_size: int

    @property
    def name(self) -> str:
        name = str(self.metadata.get("general.name", "")).strip()
        return name or names.stem(self.path.name)

    @property
    def quantization(self) -> str:
        stated = _FILE_TYPES.get(self.metadata.get("general.file_type", -1), "")
        return names.quantization(self.path.name) or stated

    @property
    def chat_template(self) -> str:
        return str(self.metadata.get("tokenizer.chat_template") or "")

    @property
    def licence(self) -> str:
        stated = str(self.metadata.get("general.license") or "")
        name = str(self.metadata.get("general.license.name") or stated)
        return name if stated in ("", "other") else stated

    @property
    def is_for_chat(self) -> bool:
        return not _why_not_for_chat(self.metadata, self.tensors)

    @property
    def is_for_embedding(self) -> bool:
        return _why_not_for_chat(self.metadata, self.tensors) == _FOR_EMBEDDING

    @property
    def outline(self) -> Outline:
        architecture = str(self.metadata.get("general.architecture"))
        layers = self.setting("block_count")
        return Outline(self.path, architecture, layers, self.vocabulary_size, self.tensors)

    @property
    def long_rope_above(self) -> int:
        """The context size above which the model uses other rope factors, or 0."""
        has_two_sets = "rope_factors_long.weight" in self.tensors
        return int(self.setting("rope.scaling.original_context_length")) if has_two_sets else 0

    def setting(self, key: str) -> Any:
        """Return the GGUF value `<architecture>.<key>`, such as `llama.block_count`, or 0."""
        return self.metadata.get(f"{self.metadata.get('general.architecture')}.{key}") or 0


def inspect_model(path: Path) -> ModelFile:
    """Check the chat model that `path` is a shard of, or raise a `ModelError` that says why not."""
    file = inspect_file(path)
    if refusal := _why_not_for_chat(file.metadata, file.tensors):
        raise NotForChatError(f"{path.name} is {refusal}, not a chat model.")
    return file


def inspect_embedding_model(path: Path) -> ModelFile:
    """Check the embedding model that `path` is a shard of, as `inspect_model` does."""
    file = inspect_file(path)
    if not file.is_for_embedding:
        kind = _why_not_for_chat(file.metadata, file.tensors) or "a chat model"
        raise NotForEmbeddingError(f"{path.name} is {kind}, not an embedding model.")
    return file


def inspect_file(path: Path) -> ModelFile:
    """Check that a GGUF file of any kind is whole, with all its shards."""
    path = expanded(path)
    given = read_header(path)
    shards = [path.with_name(name) for name in names.shards(path.name)]
    if missing := [shard.name for shard in shards if not shard.exists()]:
        raise ModelError(
            f"This model is split into {len(shards)} files. Missing from {path.parent}: "
            f"{', '.join(missing)}."
        )
    headers = [given if shard == path else read_header(shard) for shard in shards]
    metadata = headers[0].metadata
    if (count := metadata.get("split.count") or 1) != len(shards):
        raise ModelError(
            f"{path.name} is one shard of a model split into {count}. The shards must be in one "
            "folder, under their original names, such as model-00001-of-00002.gguf."
        )
    tensors = {name: size for header in headers for name, size in header.tensors.items()}
    size = sum(each.file_size for each in headers)
    return ModelFile(shards[0], tuple(shards), size, metadata, tensors, headers[0].vocabulary_size)


def inspect_adapter(path: Path) -> Path:
    """Check that the file is a LoRA adapter, and return its absolute path."""
    path = expanded(path)
    if read_header(path).metadata.get("general.type") != "adapter":
        raise ModelError(f"{path.name} is not a LoRA adapter.")
    return path


def _why_not_for_chat(metadata: dict[str, Any], tensors: dict[str, int]) -> str:
    architecture = str(metadata.get("general.architecture"))
    if metadata.get("general.type") == "adapter":
        return "a LoRA adapter"
    if architecture == "clip":
        return "a projector for image input"
    if metadata.get("general.type") == "imatrix":
        return "an importance matrix"
    predicts_ahead = metadata.get(f"{architecture}.nextn_predict_layers")
    is_only_the_head = predicts_ahead and not any(name.startswith("blk.0.") for name in tensors)
    if is_only_the_head or architecture in _DRAFT_ARCHITECTURES:
        return "a draft head"
    pools = metadata.get(f"{architecture}.pooling_type")
    if pools == _RANKING or ("bert" in architecture and "cls.output.weight" in tensors):
        return "a reranker"
    if pools or "bert" in architecture or metadata.get(f"{architecture}.attention.causal") is False:
        return _FOR_EMBEDDING
    return "" if tensors else "a file without weights"
