"""A tiny BERT in sentence-transformers' layout, and a NumPy forward pass to check it by."""

import json
import math
import string
import tempfile
from pathlib import Path

import numpy as np

from fireside import Cancel
from fireside.models.convert.converter import Converter
from fireside.values.events import ignore_progress
from tests.tiny_checkpoint import safetensors

WIDTH, INNER, HEADS, POSITIONS, LIMIT = 64, 96, 4, 80, 48
_LETTERS = [*string.ascii_lowercase, "\u1112", "\u1161", "\u11ab", "\u0915", "\u093e"]
WORDPIECES = [
    *(
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "cafe",
        "the",
        "##ing",
        "query",
        "passage",
        ":",
        "!",
        "北",
    ),
    *_LETTERS,
    *(f"##{each}" for each in _LETTERS),
]
UNIGRAMS = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁the", "▁é", "ing", "北", *string.ascii_letters]
VOCABULARY = 80


def config(**changes):
    return {
        "model_type": "bert",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "max_position_embeddings": POSITIONS,
    } | changes


def wordpiece(*, lowercase=True):
    vocabulary = {text: id_ for id_, text in enumerate(WORDPIECES)}
    return {
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": vocabulary},
        "normalizer": {"type": "BertNormalizer", "lowercase": lowercase, "strip_accents": None},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "added_tokens": _special(WORDPIECES),
    }


def unigram():
    single = [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}, {"SpecialToken": {"id": "</s>"}}]
    ids = {"<s>": {"ids": [0]}, "</s>": {"ids": [2]}}
    return {
        "model": {"type": "Unigram", "unk_id": 3, "vocab": [[each, -1.0] for each in UNIGRAMS]},
        "normalizer": {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
        "pre_tokenizer": {"type": "Metaspace"},
        "post_processor": {"type": "TemplateProcessing", "single": single, "special_tokens": ids},
        "added_tokens": _special(UNIGRAMS),
    }


def weights(seed=0):
    layer = "encoder.layer.0"
    with_bias = {
        "embeddings.LayerNorm": (WIDTH,),
        **{f"{layer}.attention.self.{it}": (WIDTH, WIDTH) for it in ("query", "key", "value")},
        f"{layer}.attention.output.dense": (WIDTH, WIDTH),
        f"{layer}.attention.output.LayerNorm": (WIDTH,),
        f"{layer}.intermediate.dense": (INNER, WIDTH),
        f"{layer}.output.dense": (WIDTH, INNER),
        f"{layer}.output.LayerNorm": (WIDTH,),
        "pooler.dense": (WIDTH, WIDTH),
    }
    rng = np.random.default_rng(seed)
    tensors = {
        f"embeddings.{name}_embeddings.weight": rng.normal(size=(rows, WIDTH))
        for name, rows in {"word": VOCABULARY, "position": POSITIONS, "token_type": 2}.items()
    }
    for name, shape in with_bias.items():
        is_norm = len(shape) == 1
        weight = rng.uniform(0.5, 1.5, shape) if is_norm else rng.normal(size=shape) / 7
        tensors |= {f"{name}.weight": weight, f"{name}.bias": rng.normal(size=shape[0]) / 10}
    return tensors


def repository(changes=None):
    """Return a repository's files. In `changes`, `None` takes one away."""
    modules = ("Transformer", "Pooling", "Normalize")
    files = {
        "config.json": config(),
        "tokenizer.json": wordpiece(),
        "modules.json": [{"type": f"sentence_transformers.models.{each}"} for each in modules],
        "1_Pooling/config.json": {
            "pooling_mode_mean_tokens": True,
            "pooling_mode_cls_token": False,
        },
        "sentence_bert_config.json": {"max_seq_length": LIMIT},
        "model.safetensors": safetensors(weights(), "F32"),
    } | (changes or {})
    return {
        name: content if isinstance(content, bytes) else json.dumps(content).encode()
        for name, content in files.items()
        if content is not None
    }


def write_embedder(path, changes=None):
    """Convert the tiny model to a GGUF file. The file's stem is its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "1_Pooling").mkdir()
        for file, content in repository(changes).items():
            Path(name, file).write_bytes(content)
        converter = Converter(Path(name), f"tests/{path.stem}")
        converter.convert([Path(name, "model.safetensors")], path, Cancel(), ignore_progress)
    return path


def tokens(*pieces):
    return [WORDPIECES.index(each) for each in ("[CLS]", *pieces, "[SEP]")]


def vector(ids, pooling="mean", first_position=0):
    """Return the embedding of the tokens, by Transformers' conventions."""
    tensors = weights()

    def linear(name, x):
        name = f"encoder.layer.0.{name}"
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    places = {"word": ids, "position": first_position + np.arange(len(ids)), "token_type": 0}
    x = sum(tensors[f"embeddings.{name}_embeddings.weight"][at] for name, at in places.items())
    x = norm("embeddings", x)
    q, k, v = (
        linear(f"attention.self.{name}", x).reshape(len(x), HEADS, -1)
        for name in ("query", "key", "value")
    )
    attention = np.exp(np.einsum("shd,thd->hst", q, k) / math.sqrt(WIDTH / HEADS))
    attention /= attention.sum(-1, keepdims=True)
    mixed = np.einsum("hst,thd->shd", attention, v).reshape(len(x), WIDTH)
    x = norm("encoder.layer.0.attention.output", x + linear("attention.output.dense", mixed))
    inner = linear("intermediate.dense", x)
    inner = inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
    x = norm("encoder.layer.0.output", x + linear("output.dense", inner))
    pooled = {"mean": x.mean(0), "cls": x[0], "lasttoken": x[-1]}[pooling]
    return pooled / np.linalg.norm(pooled)


def _special(texts):
    return [{"id": id_, "content": text, "special": True} for id_, text in enumerate(texts[:4])]
