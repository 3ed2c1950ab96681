"""A tiny Llama in Hugging Face's layout, and a NumPy forward pass to check conversions by."""

import json

import numpy as np
from gguf.vocab import bytes_to_unicode

WIDTH, INNER, HEADS, KV_HEADS, HEAD, VOCABULARY = 64, 80, 4, 2, 16, 272
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}


def config(**changes):
    return {
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
    } | changes


def tokenizer(**changes):
    tokens = ["<s>", "</s>", *bytes_to_unicode().values(), "th", "the"]
    model = {"type": "BPE", "vocab": _numbered(tokens), "merges": [["t", "h"], ["th", "e"]]}
    added = [{"id": id_, "content": tokens[id_], "special": True} for id_ in (0, 1)]
    return {"model": model, "added_tokens": added, "pre_tokenizer": BYTE_LEVEL} | changes


def sentencepiece_tokenizer():
    tokens = ["<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁abc", "ab", "bc"]
    model = {
        "type": "BPE",
        "byte_fallback": True,
        "vocab": _numbered(tokens),
        "merges": ["b c", "a b"],
    }
    steps = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    return tokenizer(model=model, pre_tokenizer=None, normalizer={"normalizers": steps})


def weights():
    shapes = {
        "model.embed_tokens": (VOCABULARY, WIDTH),
        "model.layers.0.input_layernorm": (WIDTH,),
        "model.layers.0.self_attn.q_proj": (WIDTH, WIDTH),
        "model.layers.0.self_attn.k_proj": (KV_HEADS * HEAD, WIDTH),
        "model.layers.0.self_attn.v_proj": (KV_HEADS * HEAD, WIDTH),
        "model.layers.0.self_attn.o_proj": (WIDTH, WIDTH),
        "model.layers.0.post_attention_layernorm": (WIDTH,),
        "model.layers.0.mlp.gate_proj": (INNER, WIDTH),
        "model.layers.0.mlp.up_proj": (INNER, WIDTH),
        "model.layers.0.mlp.down_proj": (WIDTH, INNER),
        "model.norm": (WIDTH,),
        "lm_head": (VOCABULARY, WIDTH),
    }
    rng = np.random.default_rng(0)
    return {
        f"{name}.weight": rng.normal(size=shape) / 5
        if len(shape) == 2
        else rng.uniform(1, 1.5, shape)
        for name, shape in shapes.items()
    }


def safetensors(tensors, kind="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        if kind == "BF16":
            raw = (values.astype("<f4").view("<u4") + 0x8000 >> 16).astype("<u2").tobytes()
        else:
            raw = values.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[kind]).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": offsets}
        data += raw
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


def repository(changes=None):
    """Return a repository's files. In `changes`, `None` takes one away."""
    special = {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "chat_template": "{{ messages[0].content }}",
    }
    files = {
        "config.json": config(),
        "tokenizer.json": tokenizer(),
        "tokenizer_config.json": special,
        "model.safetensors": safetensors(weights()),
    } | (changes or {})
    return {
        name: content if isinstance(content, bytes) else json.dumps(content).encode()
        for name, content in files.items()
        if content is not None
    }


def logits(tensors, tokens, slowing=1.0):
    """Return the scores after `tokens`, by Transformers' conventions."""

    def linear(name, x):
        return x @ tensors[f"model.layers.0.{name}.weight"].T

    def norm(name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * tensors[f"model.{name}.weight"]

    def rotate(x):
        speeds = 500.0 ** (-np.arange(0, HEAD, 2) / HEAD) / slowing
        angles = np.outer(np.arange(len(tokens)), speeds)[:, None]
        turned = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = tensors["model.embed_tokens.weight"][list(tokens)]
    normed = norm("layers.0.input_layernorm", x)
    q, k, v = (linear(f"self_attn.{n}_proj", normed).reshape(len(x), -1, HEAD) for n in "qkv")
    k, v = (np.repeat(each, HEADS // KV_HEADS, axis=1) for each in (rotate(k), v))
    attention = np.exp(np.einsum("hd,thd->ht", rotate(q)[-1], k) / np.sqrt(HEAD))
    attention /= attention.sum(-1, keepdims=True)
    x = x[-1] + linear("self_attn.o_proj", np.einsum("ht,thd->hd", attention, v).ravel())
    normed = norm("layers.0.post_attention_layernorm", x)
    gate = linear("mlp.gate_proj", normed)
    x = x + linear("mlp.down_proj", gate / (1 + np.exp(-gate)) * linear("mlp.up_proj", normed))
    return tensors.get("lm_head.weight", tensors["model.embed_tokens.weight"]) @ norm("norm", x)


def _numbered(tokens):
    return {token: id_ for id_, token in enumerate(tokens)}
