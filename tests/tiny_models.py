"""Write tiny GGUF models that llama.cpp loads and runs, for use in tests.

Random models cover the four kinds of context memory. Scripted models give a fixed reply.
"""

import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import gguf
import numpy as np
from gguf import TokenType
from numpy.typing import NDArray

Kind = Literal["attention", "sliding", "recurrent", "hybrid"]
Tensors = dict[str, NDArray[np.float64]]
Shapes = dict[str, tuple[int, ...]]
Vocabulary = dict[bytes, TokenType]

KINDS: tuple[Kind, ...] = get_args(Kind)
TRAINED_CONTEXT = 4096
SLIDING_WINDOW = 32
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
UNKNOWN, BOS, EOS, TURN_START, TURN_END = range(5)

_ARCHITECTURES = dict(zip(KINDS, ("llama", "gemma3", "mamba", "lfm2"), strict=True))
_WIDTH, _HEADS, _HEAD, _LAYERS = 64, 2, 32, 2
_CONV, _STATE, _RANK = 4, 16, 4
_MARGIN = 1000.0
_SPACE = "\u2581".encode()
_SPOKEN = {_SPACE, *(letter.encode() for letter in string.ascii_lowercase)}
_RESERVED = 1 + len(_SPOKEN)


def write_random(
    path: str | Path,
    kind: Kind,
    seed: int = 0,
    *,
    chat_template: str | None = CHATML,
    vocabulary: Vocabulary | None = None,
) -> Path:
    """Write a model that babbles lower-case letters and spaces, and never ends its turn.

    Each character is one token, so a reply tokenizes back to the ids that were sampled.
    """
    vocabulary = vocabulary or base_vocabulary()
    layers = [layer_shapes(kind, layer) for layer in range(_LAYERS)]
    tensors = random_tensors(kind, seed, vocabulary, layers)
    if kind == "hybrid":
        tensors = {name.replace("output_norm", "token_embd_norm"): t for name, t in tensors.items()}
    return _write(path, kind, _LAYERS, vocabulary, tensors, chat_template)


def random_tensors(
    kind: Kind, seed: int, vocabulary: Vocabulary, layers: Sequence[Shapes]
) -> Tensors:
    """Return the weights of a babbling model whose layers have the given tensors."""
    rng = np.random.default_rng(seed)
    embedding = rng.normal(size=(len(vocabulary), _WIDTH))
    output = rng.normal(size=embedding.shape) * 3 / np.sqrt(_WIDTH)
    # No layer writes to the reserved channels. The first bans all unspoken tokens;
    # each of the others bans one spoken token from following itself.
    spoken = [token for token, text in enumerate(vocabulary) if text in _SPOKEN]
    embedding[:, :_RESERVED] = output[:, :_RESERVED] = 0
    embedding[:, 0] = embedding[spoken, range(1, _RESERVED)] = 1
    output[:, 0] = output[spoken, range(1, _RESERVED)] = -_MARGIN
    output[spoken, 0] = 0
    if kind == "sliding":
        embedding /= np.sqrt(_WIDTH)  # Gemma scales its embeddings back up.

    tensors = {
        "token_embd.weight": embedding,
        "output_norm.weight": np.ones(_WIDTH),
        "output.weight": output,
    }
    for layer, shapes in enumerate(layers):
        for name, shape in shapes.items():
            tensors[f"blk.{layer}.{name}"] = _random_tensor(rng, kind, name, shape)
    return tensors


def write_scripted(
    path: str | Path,
    pieces: Sequence[bytes],
    *,
    loop: bool = False,
    chat_template: str | None = CHATML,
    vocabulary: Vocabulary | None = None,
) -> Path:
    """Write a model that replies with `pieces`, one token each, then EOS (or again, if `loop`).

    A piece in angle brackets, such as `<think>`, becomes a control token. Pieces must be
    distinct, except for single bytes. The model sees only the last token, so a prompt that
    ends in a piece's own token resumes the script there. Text does that only by ending in
    a control piece or a very short multi-byte one; a ChatML prompt never does.
    """
    texts = [
        # llama.cpp reads only the hex digits, so the suffix keeps prompts off this token.
        b"<0x%02X>%d" % (piece[0], index) if len(piece) == 1 else piece
        for index, piece in enumerate(pieces)
    ]
    if len(set(texts)) < len(texts) or any(not text or _SPACE in text for text in texts):
        raise ValueError("pieces must be distinct, non-empty and free of U+2581")
    vocabulary = dict(vocabulary or base_vocabulary())
    for piece, text in zip(pieces, texts, strict=True):
        token_type = TokenType.CONTROL if re.fullmatch(rb"<\S+>", piece) else TokenType.NORMAL
        vocabulary.setdefault(text, TokenType.BYTE if len(piece) == 1 else token_type)
    ids = {text: token for token, text in enumerate(vocabulary)}
    script = [ids[text] for text in texts]

    # Channel n means that n pieces have been said; all other tokens share channel 0.
    width = (len(script) // _WIDTH + 1) * _WIDTH
    channels = np.zeros(len(vocabulary), dtype=int)
    channels[script] = np.arange(1, len(script) + 1)
    following = [*script, script[0] if loop and script else EOS]
    output = np.zeros((len(vocabulary), width))
    output[following, np.arange(len(following))] = _MARGIN / np.sqrt(width)
    tensors = {
        "token_embd.weight": np.eye(width)[channels],
        "output_norm.weight": np.ones(width),
        "output.weight": output,
    }
    for name, shape in layer_shapes("attention", 0, width).items():
        tensors[f"blk.0.{name}"] = np.zeros(shape)
    return _write(path, "attention", 1, vocabulary, tensors, chat_template)


def base_vocabulary() -> Vocabulary:
    """Return the special tokens, the 256 byte tokens and printable ASCII, in id order."""
    return {
        b"<unk>": TokenType.UNKNOWN,
        **dict.fromkeys((b"<s>", b"</s>", b"<|im_start|>", b"<|im_end|>"), TokenType.CONTROL),
        **{b"<0x%02X>" % byte: TokenType.BYTE for byte in range(256)},
        _SPACE: TokenType.NORMAL,
        **{bytes([byte]): TokenType.NORMAL for byte in range(0x21, 0x7F)},
    }


def layer_shapes(kind: Kind, layer: int, width: int = _WIDTH) -> Shapes:
    """Return one layer's tensor names, with shapes in NumPy order (outputs, inputs)."""
    inner, heads = 2 * _WIDTH, _HEADS * _HEAD
    shapes: Shapes = {"attn_norm": (width,)}
    if kind == "recurrent":
        shapes |= {"ssm_in": (2 * inner, width), "ssm_out": (width, inner)}
        shapes |= {"ssm_conv1d": (inner, _CONV), "ssm_dt": (inner, _RANK)}
        shapes |= {"ssm_x": (_RANK + 2 * _STATE, inner)}
    else:
        shapes |= {"ffn_norm": (width,), "ffn_down": (width, inner)}
        shapes |= dict.fromkeys(("ffn_gate", "ffn_up"), (inner, width))
        if kind == "hybrid" and layer == 0:
            shapes |= {"shortconv.conv": (width, _CONV), "shortconv.in_proj": (3 * width, width)}
            shapes |= {"shortconv.out_proj": (width, width)}
        else:
            shapes |= dict.fromkeys(("attn_q", "attn_k", "attn_v"), (heads, width))
            shapes |= {"attn_output": (width, heads)}
            if kind != "attention":
                shapes |= dict.fromkeys(("attn_q_norm", "attn_k_norm"), (_HEAD,))
        if kind == "sliding":
            shapes |= dict.fromkeys(("post_attention_norm", "post_ffw_norm"), (width,))
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    if kind == "recurrent":
        shapes |= dict.fromkeys(("ssm_conv1d.bias", "ssm_dt.bias", "ssm_d"), (inner,))
        shapes |= {"ssm_a": (inner, _STATE)}
    return shapes


def _random_tensor(
    rng: np.random.Generator, kind: Kind, name: str, shape: tuple[int, ...]
) -> NDArray[np.float64]:
    if name == "ssm_a":
        return -(10 ** rng.uniform(-3, 0, shape))  # Slow decay rates give a long memory.
    if name == "ssm_dt.bias":
        return np.full(shape, -2.0)
    # Sharp attention varies the output; a hybrid's lone attention layer must see everything.
    gain = 2.0 if name.startswith(("attn_q", "attn_k")) and kind != "hybrid" else 1.0
    if len(shape) == 1:
        return np.full(shape, 0.0 if name.endswith("bias") else gain)
    weights: NDArray[np.float64] = rng.normal(size=shape) * gain / np.sqrt(shape[1])
    if name.startswith(("attn_output", "ffn_down", "ssm_out", "shortconv.out_proj")):
        weights[:_RESERVED] = 0
    return weights


def _write(
    path: str | Path,
    kind: Kind,
    layers: int,
    vocabulary: Vocabulary,
    tensors: Tensors,
    chat_template: str | None,
) -> Path:
    writer = gguf.GGUFWriter(path, _ARCHITECTURES[kind])
    writer.add_name(Path(path).stem)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(TRAINED_CONTEXT)
    writer.add_embedding_length(tensors["token_embd.weight"].shape[1])
    writer.add_block_count(layers)
    writer.add_layer_norm_rms_eps(1e-6)
    if kind == "recurrent":
        writer.add_ssm_conv_kernel(_CONV)
        writer.add_ssm_inner_size(2 * _WIDTH)
        writer.add_ssm_state_size(_STATE)
        writer.add_ssm_time_step_rank(_RANK)
    else:
        writer.add_feed_forward_length(2 * _WIDTH)
        writer.add_head_count(_HEADS)
        writer.add_head_count_kv([0, _HEADS] if kind == "hybrid" else _HEADS)
        writer.add_key_length(_HEAD)
        writer.add_value_length(_HEAD)
    if kind == "sliding":
        writer.add_sliding_window(SLIDING_WINDOW)
        writer.add_sliding_window_pattern(2)  # One windowed layer, then one global layer.
    if kind == "hybrid":
        writer.add_shortconv_l_cache(_CONV)
    finish(writer, vocabulary, tensors, chat_template)
    return Path(path)


def finish(
    writer: gguf.GGUFWriter, vocabulary: Vocabulary, tensors: Tensors, chat_template: str | None
) -> None:
    """Add the tokenizer and the tensors to a model's description, and write the file."""
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(vocabulary))
    writer.add_token_types(list(vocabulary.values()))
    writer.add_token_scores([0.0] * len(vocabulary))
    writer.add_unk_token_id(UNKNOWN)
    writer.add_bos_token_id(BOS)
    writer.add_eos_token_id(EOS)
    writer.add_eot_token_id(TURN_END)
    writer.add_add_bos_token(True)
    writer.add_add_space_prefix(False)
    if chat_template is not None:
        writer.add_chat_template(chat_template)

    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
