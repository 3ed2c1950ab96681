"""The hyperparameters and tensors of a BERT or XLM-RoBERTa embedding model."""

import re
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from fireside.models.convert import refuse_variants
from fireside.models.convert.bert_tokenizer import BertTokenizer
from fireside.models.convert.pipeline import Pipeline
from fireside.models.convert.safetensors import StoredTensor, matching

MODEL_TYPES = ("bert", "xlm-roberta")
_REQUIRED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
# The heads that were used in training, and tables of constants.
_UNNEEDED = re.compile(r"(pooler|cls|lm_head)\..*|embeddings\.(position|token_type)_ids")


class Bert:
    """A sentence-transformers checkpoint, checked for variants that are not supported."""

    name = "bert"

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        refuse_variants(config, _REQUIRED)
        self._config = config
        self._pipeline = Pipeline(folder)
        self._tokenizer = BertTokenizer(folder, config["vocab_size"], self._pipeline.lowercases)
        self._width: int = config["hidden_size"]
        self._inner_width: int = config["intermediate_size"]
        self._layers: int = config["num_hidden_layers"]
        self._token_types: int = config.get("type_vocab_size", 2)
        # RoBERTa counts positions from the id after its padding token's.
        is_roberta = config["model_type"] == "xlm-roberta"
        self._first_position: int = config.get("pad_token_id", 1) + 1 if is_roberta else 0
        positions: int = config["max_position_embeddings"] - self._first_position
        self._context = min(self._pipeline.most_tokens or positions, positions)

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_context_length(self._context)
        writer.add_embedding_length(self._width)
        writer.add_feed_forward_length(self._inner_width)
        writer.add_block_count(self._layers)
        writer.add_head_count(self._config["num_attention_heads"])
        writer.add_layer_norm_eps(self._config.get("layer_norm_eps", 1e-12))
        writer.add_causal_attention(False)
        writer.add_token_type_count(self._token_types)
        self._pipeline.write(writer)
        self._tokenizer.write(writer)

    def select(self, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
        bare = {re.sub(r"^(bert|roberta)\.", "", name): each for name, each in stored.items()}
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, self._layers)
        tensors = matching(bare, self._tensor_shapes(), _UNNEEDED, names)
        positions = tensors["position_embd.weight"].part(self._first_position, self._context)
        return tensors | {"position_embd.weight": positions}

    def computed_tensors(self) -> dict[str, NDArray[np.float32]]:
        return {}

    def row_order(self, _name: str, _rows: int, /) -> slice:
        return slice(None)

    def _tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return every tensor that such a model has, under its name in safetensors."""
        width, inner = self._width, self._inner_width
        tables = {
            "word": self._config["vocab_size"],
            "position": self._config["max_position_embeddings"],
            "token_type": self._token_types,
        }
        layer = {
            "attention.self.query": (width, width),
            "attention.self.key": (width, width),
            "attention.self.value": (width, width),
            "attention.output.dense": (width, width),
            "attention.output.LayerNorm": (width,),
            "intermediate.dense": (inner, width),
            "output.dense": (width, inner),
            "output.LayerNorm": (width,),
        }
        with_bias: dict[str, tuple[int, ...]] = {"embeddings.LayerNorm": (width,)}
        for index in range(self._layers):
            with_bias |= {f"encoder.layer.{index}.{name}": shape for name, shape in layer.items()}
        return {
            **{f"embeddings.{it}_embeddings.weight": (rows, width) for it, rows in tables.items()},
            **{f"{name}.weight": shape for name, shape in with_bias.items()},
            **{f"{name}.bias": shape[:1] for name, shape in with_bias.items()},
        }
