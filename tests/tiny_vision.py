"""Write tiny models that see: a language model and the projector that llama.cpp loads beside it.

| Kind | Like | A picture is |
| --- | --- | --- |
| tiles | SmolVLM | up to four tiles and an overview, 16 tokens each, with text between them |
| mrope | Qwen2-VL | a token for each 8x8 pixels, from 4 to 144, in fewer positions than tokens |
| deepstack | Qwen3-VL | the same, in embeddings twice as wide as the model |
| hybrid_mrope | Qwen3.5 | the same, read by a recurrent layer too |
| non_causal | Gemma 3 | 81 tokens that attend to each other, more than the sliding window holds |
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import gguf
import numpy as np
from gguf import TokenType

from tests import tiny_models
from tests.tiny_models import CHATML, Shapes, Vocabulary

Kind = Literal["tiles", "mrope", "deepstack", "hybrid_mrope", "non_causal"]

KINDS: tuple[Kind, ...] = get_args(Kind)
WIDTH = 64

_PROJECTORS = {
    "tiles": "idefics3",
    "mrope": "qwen2vl_merger",
    "deepstack": "qwen3vl_merger",
    "hybrid_mrope": "qwen3vl_merger",
    "non_causal": "gemma3",
}
_ARCHITECTURES = {"mrope": "qwen2vl", "deepstack": "qwen3vl", "hybrid_mrope": "qwen35"}
_PATCH, _MERGE, _ENCODER, _HEADS, _HEAD = 4, 2, 32, 2, 32
_MERGED = _ENCODER * _MERGE**2
_CONV = 4
_MARKS = (
    *("<fake_token_around_image>", "<global-img>"),
    *(f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)),
    *("<|vision_start|>", "<|vision_end|>", "<start_of_image>", "<end_of_image>"),
)


def write_seeing(
    folder: Path, kind: Kind = "tiles", seed: int = 0, *, chat_template: str = CHATML
) -> Path:
    """Write a babbling model with its projector beside it, and return the model's path."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{kind}.gguf"
    if kind in _ARCHITECTURES:
        _write_qwen(path, kind, seed, chat_template)
    else:
        memory: tiny_models.Kind = "attention" if kind == "tiles" else "sliding"
        tiny_models.write_random(
            path, memory, seed, chat_template=chat_template, vocabulary=vocabulary()
        )
    write_projector(projector_of(path), kind, seed=seed)
    return path


def write_scripted(folder: Path, pieces: Sequence[bytes], *, chat_template: str = CHATML) -> Path:
    """Write a model that replies with `pieces` whatever it sees, with a projector of tiles."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scripted.gguf"
    tiny_models.write_scripted(path, pieces, chat_template=chat_template, vocabulary=vocabulary())
    write_projector(projector_of(path), "tiles", (len(pieces) // WIDTH + 1) * WIDTH)
    return path


def projector_of(model: Path) -> Path:
    return model.with_name(f"mmproj-{model.name}")


def vocabulary() -> Vocabulary:
    """Return the tiny models' vocabulary, with the tokens that go around pictures."""
    marks = {mark.encode(): TokenType.CONTROL for mark in _MARKS}
    return tiny_models.base_vocabulary() | marks | {b"\n\n": TokenType.NORMAL}


def write_projector(path: Path, kind: Kind = "tiles", width: int = WIDTH, seed: int = 0) -> Path:
    """Write a random projector for a model `width` wide.

    "tiles" needs a model with `vocabulary()`. "non_causal" goes with any tiny model.
    """
    side = 72 if kind == "non_causal" else 32
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("mmproj")
    writer.add_name(path.stem.removeprefix("mmproj-"))
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(_PROJECTORS[kind])
    writer.add_vision_use_gelu(True)
    writer.add_vision_projection_dim(width)
    writer.add_vision_image_size(side)
    writer.add_vision_patch_size(_PATCH)
    writer.add_vision_embedding_length(_ENCODER)
    writer.add_vision_feed_forward_length(2 * _ENCODER)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(_HEADS)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    if kind in _ARCHITECTURES:
        writer.add_vision_spatial_merge_size(_MERGE)
        writer.add_uint32("clip.vision.image_min_pixels", 4 * (_PATCH * _MERGE) ** 2)
        writer.add_uint32("clip.vision.image_max_pixels", 144 * (_PATCH * _MERGE) ** 2)
    else:
        writer.add_vision_projector_scale_factor(_MERGE)
    if kind == "tiles":
        writer.add_vision_preproc_image_size(2 * side)
    if kind == "deepstack":
        writer.add_vision_is_deepstack_layers([True])

    rng = np.random.default_rng(seed)
    for name, shape in _projector_shapes(kind, (side // _PATCH) ** 2, width).items():
        if len(shape) == 1:
            tensor = np.full(shape, 0.0 if name.endswith("bias") else 1.0)
        else:
            tensor = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        writer.add_tensor(name, tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _linear(name: str, outputs: int, inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _norm(name: str, width: int) -> Shapes:
    return dict.fromkeys((f"{name}.weight", f"{name}.bias"), (width,))


def _projector_shapes(kind: Kind, patches: int, width: int) -> Shapes:
    patch = (_ENCODER, 3, _PATCH, _PATCH)
    shapes: Shapes = {"v.patch_embd.weight": patch}
    if kind != "mrope":
        shapes |= {"v.patch_embd.bias": (_ENCODER,), "v.position_embd.weight": (patches, _ENCODER)}
    fused = _PROJECTORS[kind] == "qwen3vl_merger"
    for name in ["qkv"] if fused else "qkv":
        shapes |= _linear(f"v.blk.0.attn_{name}", len(name) * _ENCODER, _ENCODER)
    shapes |= _linear("v.blk.0.attn_out", _ENCODER, _ENCODER)
    shapes |= _linear("v.blk.0.ffn_up", 2 * _ENCODER, _ENCODER)
    shapes |= _linear("v.blk.0.ffn_down", _ENCODER, 2 * _ENCODER)
    for name in ("v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"):
        shapes |= _norm(name, _ENCODER)

    if kind == "tiles":
        return shapes | {"mm.model.fc.weight": (width, _MERGED)}
    if kind == "non_causal":
        shapes["mm.soft_emb_norm.weight"] = (_ENCODER,)
        return shapes | {"mm.input_projection.weight": (_ENCODER, width)}
    if kind == "deepstack":
        shapes |= _norm("v.deepstack.0.norm", _MERGED)
        shapes |= _linear("v.deepstack.0.fc1", _MERGED, _MERGED)
        shapes |= _linear("v.deepstack.0.fc2", width, _MERGED)
    shapes["v.patch_embd.weight.1"] = patch
    return shapes | _linear("mm.0", _MERGED, _MERGED) | _linear("mm.2", width, _MERGED)


def _write_qwen(path: Path, kind: Kind, seed: int, chat_template: str) -> None:
    architecture = _ARCHITECTURES[kind]
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(path.stem)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(tiny_models.TRAINED_CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(2)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_feed_forward_length(2 * WIDTH)
    writer.add_head_count(_HEADS)
    writer.add_head_count_kv(_HEADS)
    writer.add_key_length(_HEAD)
    writer.add_value_length(_HEAD)
    writer.add_rope_dimension_count(_HEAD)
    # The first section takes the fastest frequencies. Short, it leaves some to rows and columns.
    writer.add_rope_dimension_sections([2, 2, 12, 0] if kind == "mrope" else [6, 5, 5, 0])

    attention = tiny_models.layer_shapes("attention", 0)
    if kind != "mrope":
        attention |= dict.fromkeys(("attn_q_norm.weight", "attn_k_norm.weight"), (_HEAD,))
    layers = [attention, attention]
    if kind == "deepstack":
        writer.add_num_deepstack_layers(1)
    if kind == "hybrid_mrope":
        writer.add_ssm_conv_kernel(_CONV)
        writer.add_ssm_inner_size(WIDTH)
        writer.add_ssm_state_size(_HEAD)
        writer.add_ssm_time_step_rank(_HEADS)
        writer.add_ssm_group_count(_HEADS)
        writer.add_uint32(f"{architecture}.full_attention_interval", 2)
        layers = _hybrid_layers(attention)
    tensors = tiny_models.random_tensors("attention", seed, vocabulary(), layers)
    tiny_models.finish(writer, vocabulary(), tensors, chat_template)


def _hybrid_layers(attention: Shapes) -> list[Shapes]:
    """Return a gated delta net, then gated attention."""
    attention = {
        name.replace("ffn_norm", "post_attention_norm"): shape for name, shape in attention.items()
    }
    recurrent = {name: shape for name, shape in attention.items() if not name.startswith("attn_")}
    recurrent |= {
        "attn_norm.weight": (WIDTH,),
        "attn_qkv.weight": (3 * WIDTH, WIDTH),
        "attn_gate.weight": (WIDTH, WIDTH),
        "ssm_conv1d.weight": (3 * WIDTH, _CONV),
        "ssm_dt.bias": (_HEADS,),
        "ssm_a": (_HEADS,),
        "ssm_beta.weight": (_HEADS, WIDTH),
        "ssm_alpha.weight": (_HEADS, WIDTH),
        "ssm_norm.weight": (_HEAD,),
        "ssm_out.weight": (WIDTH, WIDTH),
    }
    return [recurrent, attention | {"attn_q.weight": (2 * WIDTH, WIDTH)}]
