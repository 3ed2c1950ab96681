"""Checking that a GGUF file is a complete chat model, before llama.cpp opens it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import LlamaFileType

from fireside.files.paths import expanded
from fireside.models import names
from fireside.models.header import Header, read_header
from fireside.sizing.footprint import Footprint
from fireside.values.errors import ModelError, NotForChatError

_FILE_TYPES = {kind.value: kind.name.partition("_")[2] for kind in LlamaFileType}
_DRAFT_ARCHITECTURES = ("dflash", "eagle3", "gemma4-assistant")


@dataclass(frozen=True)
class ModelFile:
    """A checked model: its shards, their total size and the GGUF metadata."""

    path: Path
    """The first shard, if there are several."""
    shards: tuple[Path, ...]
    size: int
    metadata: dict[str, Any]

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
    def footprint(self) -> Footprint:
        return Footprint.of(str(self.metadata.get("general.architecture")), self.setting, self.size)

    def setting(self, key: str) -> Any:
        """Return the GGUF value `<architecture>.<key>`, such as `llama.block_count`, or 0."""
        return self.metadata.get(f"{self.metadata.get('general.architecture')}.{key}") or 0


def inspect_model(path: Path) -> ModelFile:
    """Check the model that `path` is a shard of, or raise a `ModelError` that says why not."""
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
    if refusal := _why_not_for_chat(metadata, headers):
        raise NotForChatError(f"{path.name} is {refusal}, not a chat model.")
    return ModelFile(shards[0], tuple(shards), sum(each.file_size for each in headers), metadata)


def inspect_adapter(path: Path) -> Path:
    """Check that the file is a LoRA adapter, and return its absolute path."""
    path = expanded(path)
    if read_header(path).metadata.get("general.type") != "adapter":
        raise ModelError(f"{path.name} is not a LoRA adapter.")
    return path


def _why_not_for_chat(metadata: dict[str, Any], headers: list[Header]) -> str:
    architecture = str(metadata.get("general.architecture"))
    if metadata.get("general.type") == "adapter":
        return "a LoRA adapter"
    if architecture == "clip":
        return "a projector for image input"
    if metadata.get("general.type") == "imatrix":
        return "an importance matrix"
    predicts_ahead = metadata.get(f"{architecture}.nextn_predict_layers")
    is_only_the_head = predicts_ahead and not any(each.has_first_layer for each in headers)
    if is_only_the_head or architecture in _DRAFT_ARCHITECTURES:
        return "a draft head"
    pools = metadata.get(f"{architecture}.pooling_type")
    if pools or "bert" in architecture or metadata.get(f"{architecture}.attention.causal") is False:
        return "an embedding model"
    return "" if any(each.tensor_count for each in headers) else "a file without weights"
