"""A tiny SmolVLM in Hugging Face's layout."""

import numpy as np

from tests import tiny_checkpoint as llama

WIDTH, INNER, HEADS, TILE, PATCH, MERGED = 32, 48, 2, 16, 4, 2
MARKS = ("<fake_token_around_image>", "<global-img>", "ĊĊ")
PREPROCESSOR = {
    "image_mean": [0.5, 0.4, 0.3],
    "image_std": [0.5, 0.25, 0.2],
    "size": {"longest_edge": TILE},
}


def config(text=None, vision=None):
    encoder = {
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "image_size": TILE,
        "patch_size": PATCH,
    }
    return {
        "model_type": "idefics3",
        "scale_factor": MERGED,
        "text_config": llama.config(architectures=["VLlama3ForCausalLM"]) | (text or {}),
        "vision_config": encoder | (vision or {}),
    }


def weights():
    layer = {
        **{f"layer_norm{number}": (WIDTH,) for number in (1, 2)},
        **{f"self_attn.{role}_proj": (WIDTH, WIDTH) for role in ("q", "k", "v", "out")},
        "mlp.fc1": (INNER, WIDTH),
        "mlp.fc2": (WIDTH, INNER),
    }
    shapes = {f"encoder.layers.0.{name}": shape for name, shape in layer.items()}
    shapes |= {"embeddings.patch_embedding": (WIDTH, 3, PATCH, PATCH), "post_layernorm": (WIDTH,)}
    rng = np.random.default_rng(1)
    vision = {
        "embeddings.position_embedding.weight": rng.normal(size=((TILE // PATCH) ** 2, WIDTH))
    }
    for name, shape in shapes.items():
        vision[f"{name}.weight"] = rng.normal(size=shape) / 5 + (len(shape) == 1)
        vision[f"{name}.bias"] = rng.normal(size=shape[0]) / 5
    connector = rng.normal(size=(llama.WIDTH, WIDTH * MERGED**2)) / 5
    return {
        **{name.replace("model.", "model.text_model."): it for name, it in llama.weights().items()},
        **{f"model.vision_model.{name}": values for name, values in vision.items()},
        "model.connector.modality_projection.proj.weight": connector,
    }


def repository(changes=None):
    tokenizer = llama.tokenizer()
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary |= {mark: len(vocabulary) + at for at, mark in enumerate(MARKS)}
    tokenizer["added_tokens"] += [
        {"id": vocabulary[it], "content": it, "special": True} for it in MARKS[:2]
    ]
    files = {
        "config.json": config(),
        "tokenizer.json": tokenizer,
        "preprocessor_config.json": PREPROCESSOR,
        "model.safetensors": llama.safetensors(weights()),
    }
    return llama.repository(files | (changes or {}))


def embeddings(pixels):
    """Return the language model's input for a tile of RGB bytes, by Transformers' conventions."""
    tensors = weights()

    def affine(name):
        return (tensors[f"model.vision_model.{name}.{role}"] for role in ("weight", "bias"))

    def linear(name, x):
        weight, bias = affine(name)
        return x @ weight.reshape(len(bias), -1).T + bias

    def norm(name, x):
        weight, bias = affine(name)
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(
            x.var(-1, keepdims=True) + 1e-6
        ) * weight + bias

    side, layer = TILE // PATCH, "encoder.layers.0"
    x = (pixels / 255 - PREPROCESSOR["image_mean"]) / PREPROCESSOR["image_std"]
    x = x.reshape(side, PATCH, side, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(side**2, -1)
    x = linear("embeddings.patch_embedding", x)
    x += tensors["model.vision_model.embeddings.position_embedding.weight"]
    normed = norm(f"{layer}.layer_norm1", x)
    q, k, v = (
        linear(f"{layer}.self_attn.{it}_proj", normed).reshape(len(x), HEADS, -1) for it in "qkv"
    )
    attention = np.exp(np.einsum("shd,thd->hst", q, k) / np.sqrt(WIDTH / HEADS))
    attention /= attention.sum(-1, keepdims=True)
    x += linear(
        f"{layer}.self_attn.out_proj", np.einsum("hst,thd->shd", attention, v).reshape(x.shape)
    )
    up = linear(f"{layer}.mlp.fc1", norm(f"{layer}.layer_norm2", x))
    x += linear(
        f"{layer}.mlp.fc2", up / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (up + 0.044715 * up**3)))
    )
    x = norm("post_layernorm", x).reshape(side // MERGED, MERGED, side // MERGED, -1)
    x = x.transpose(0, 2, 1, 3).reshape((side // MERGED) ** 2, -1)
    return x @ tensors["model.connector.modality_projection.proj.weight"].T
