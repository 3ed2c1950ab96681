"""SmolVLM and Idefics3 checkpoints, each of which holds a Llama and its projector for pictures."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from fireside.models.convert import UnsupportedError, refuse_variants
from fireside.models.convert.llama import Llama
from fireside.models.convert.safetensors import StoredTensor, matching

MODEL_TYPES = ("idefics3", "smolvlm")
PREPROCESSOR_FILE = "preprocessor_config.json"
_PROJECTOR_PARTS = ("model.vision_model.", "model.connector.")
_TEXT_PART = re.compile(r"model\.text_model\..*|lm_head\.weight")
# Transformers leaves out of a nested config the settings that have their default values.
_TEXT_DEFAULTS = {"model_type": "llama", "num_attention_heads": 32, "num_hidden_layers": 32}
_VISION_DEFAULTS = {
    "hidden_size": 1152,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 16,
    "layer_norm_eps": 1e-6,
}
_COLOURS = 3


class LanguageModel(Llama):
    """The part of the checkpoint that reads and writes text."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        refuse_variants(config, {})
        text = _TEXT_DEFAULTS | config["text_config"]
        if text["model_type"] != "llama":
            raise UnsupportedError(f"its language model is {text['model_type']}, not Llama")
        as_llama = {
            "architectures": ["LlamaForCausalLM"],
            "tie_word_embeddings": config.get("tie_word_embeddings"),
        }
        super().__init__(folder, text | as_llama)

    def select(self, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
        return super().select(
            {
                name.replace("model.text_model.", "model."): tensor
                for name, tensor in stored.items()
                if not name.startswith(_PROJECTOR_PARTS)
            }
        )


class Projector:
    """The SigLIP encoder, and the matrix that turns its patches into the language model's input."""

    name = "clip"

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self._vision = _VISION_DEFAULTS | config["vision_config"]
        refuse_variants(self._vision, {"hidden_act": "gelu_pytorch_tanh", "num_channels": _COLOURS})
        if not (folder / PREPROCESSOR_FILE).exists():
            raise UnsupportedError(f"it has no {PREPROCESSOR_FILE}")
        preprocessor = json.loads((folder / PREPROCESSOR_FILE).read_bytes())
        self._mean = [float(each) for each in preprocessor["image_mean"]]
        self._deviation = [float(each) for each in preprocessor["image_std"]]
        self._tile: int = self._vision["image_size"]
        self._patch: int = self._vision["patch_size"]
        self._longest_edge: int = preprocessor.get("size", {}).get("longest_edge", self._tile)
        self._patches_merged: int = config.get("scale_factor", 2)
        """How many patches, along each side, become one token."""
        self._text_width: int = config["text_config"]["hidden_size"]

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_type(gguf.GGUFType.MMPROJ)
        writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
        writer.add_clip_has_vision_encoder(True)
        writer.add_vision_use_gelu(True)
        writer.add_vision_embedding_length(self._vision["hidden_size"])
        writer.add_vision_feed_forward_length(self._vision["intermediate_size"])
        writer.add_vision_block_count(self._vision["num_hidden_layers"])
        writer.add_vision_head_count(self._vision["num_attention_heads"])
        writer.add_vision_attention_layernorm_eps(self._vision["layer_norm_eps"])
        writer.add_vision_projection_dim(self._text_width)
        writer.add_vision_projector_scale_factor(self._patches_merged)
        writer.add_vision_image_size(self._tile)
        writer.add_vision_patch_size(self._patch)
        writer.add_vision_preproc_image_size(self._longest_edge)
        writer.add_vision_image_mean(self._mean)
        writer.add_vision_image_std(self._deviation)

    def select(self, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, self._vision["num_hidden_layers"])
        return matching(stored, self._tensor_shapes(), _TEXT_PART, names)

    def computed_tensors(self) -> dict[str, NDArray[np.float32]]:
        return {}

    def row_order(self, _name: str, _rows: int, /) -> slice:
        return slice(None)

    def _tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return every tensor that such a projector has, under its name in safetensors."""
        width, inner = self._vision["hidden_size"], self._vision["intermediate_size"]
        layer = {
            "layer_norm1": (width,),
            **{f"self_attn.{role}_proj": (width, width) for role in ("q", "k", "v", "out")},
            "layer_norm2": (width,),
            "mlp.fc1": (inner, width),
            "mlp.fc2": (width, inner),
        }
        with_bias: dict[str, tuple[int, ...]] = {
            "embeddings.patch_embedding": (width, _COLOURS, self._patch, self._patch),
            "post_layernorm": (width,),
        }
        for index in range(self._vision["num_hidden_layers"]):
            with_bias |= {f"encoder.layers.{index}.{name}": shape for name, shape in layer.items()}
        encoder = {
            "embeddings.position_embedding.weight": ((self._tile // self._patch) ** 2, width),
            **{f"{name}.weight": shape for name, shape in with_bias.items()},
            **{f"{name}.bias": shape[:1] for name, shape in with_bias.items()},
        }
        connector = (self._text_width, width * self._patches_merged**2)
        return {f"model.vision_model.{name}": shape for name, shape in encoder.items()} | {
            "model.connector.modality_projection.proj.weight": connector
        }
