"""The hyperparameters and tensors of a Llama chat model."""

import re
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from fireside.models.convert import UnsupportedError, refuse_variants
from fireside.models.convert.safetensors import StoredTensor, matching
from fireside.models.convert.tokenizer import Tokenizer

# Settings for which only the usual value converts correctly.
_REQUIRED = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_interleaved": False,
    "partial_rotary_factor": 1,
}
# Stored by some checkpoints, but derived from the others.
_REDUNDANT = re.compile(r"lm_head\.weight|.*\.rotary_emb\.inv_freq")


class Llama:
    """A `LlamaForCausalLM` checkpoint, checked for variants that are not supported."""

    name = "llama"

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        kind = ", ".join(config.get("architectures") or [config.get("model_type", "unknown")])
        if kind != "LlamaForCausalLM":
            raise UnsupportedError(
                f"its architecture is {kind}, and only Llama, SmolVLM and BERT are converted"
            )
        refuse_variants(config, _REQUIRED)
        self._config = config
        self.vocabulary_size: int = config["vocab_size"]
        self.width: int = config["hidden_size"]
        self.inner_width: int = config["intermediate_size"]
        self.layers: int = config["num_hidden_layers"]
        self.heads: int = config["num_attention_heads"]
        self.kv_heads: int = config.get("num_key_value_heads") or self.heads
        self.head_size: int = config.get("head_dim") or self.width // self.heads
        self.ties_output = bool(config.get("tie_word_embeddings"))
        self._rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        self._rope_type = self._rope.get("rope_type") or self._rope.get("type") or "default"
        self._rope_base = self._rope.get("rope_theta") or config.get("rope_theta") or 10000.0
        if self._rope_type not in ("default", "linear", "llama3"):
            raise UnsupportedError(f"it uses {self._rope_type} rope scaling")
        self._tokenizer = Tokenizer(folder, self.vocabulary_size)

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(self.vocabulary_size)
        writer.add_context_length(self._config.get("max_position_embeddings", 2048))
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.inner_width)
        writer.add_block_count(self.layers)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(self._config.get("rms_norm_eps", 1e-6))
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self._rope_base)
        if self._rope_type == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self._rope["factor"])
        self._tokenizer.write(writer)

    def select(self, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self.layers)
        return matching(stored, self._tensor_shapes(), _REDUNDANT, names)

    def row_order(self, name: str, rows: int) -> NDArray[np.intp] | slice:
        if not name.endswith(("attn_q.weight", "attn_k.weight")):
            return slice(None)
        # Transformers rotates a head's two halves together; llama.cpp, neighbouring rows.
        return np.arange(rows).reshape(-1, 2, self.head_size // 2).transpose(0, 2, 1).ravel()

    def computed_tensors(self) -> dict[str, NDArray[np.float32]]:
        """Return Llama 3.1's slowing of each rotation: none for fast ones, `factor` for slow."""
        if self._rope_type != "llama3":
            return {}
        rope, low, high = self._rope, self._rope["low_freq_factor"], self._rope["high_freq_factor"]
        periods = 2 * np.pi * self._rope_base ** (np.arange(0, self.head_size, 2) / self.head_size)
        turns = rope["original_max_position_embeddings"] / periods
        fast = np.clip((turns - low) / (high - low), 0, 1)
        divisors = 1 / (fast + (1 - fast) / rope["factor"])
        return {"rope_freqs.weight": np.asarray(divisors, np.float32)}

    def _tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return every tensor that such a model has, under its name in safetensors."""
        width, inner = self.width, self.inner_width
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        layer = {
            "input_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }
        shapes: dict[str, tuple[int, ...]] = {"model.embed_tokens": (self.vocabulary_size, width)}
        for index in range(self.layers):
            shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
        shapes["model.norm"] = (width,)
        if not self.ties_output:
            shapes["lm_head"] = (self.vocabulary_size, width)
        return {f"{name}.weight": shape for name, shape in shapes.items()}
