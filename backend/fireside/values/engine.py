"""The options that are fixed when a model is loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from fireside.values.domains import Choice, FilePath, Many, Named, ScaledFile, Switch, whole
from fireside.values.options import Options, option

File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Engine(Options):
    """How llama.cpp runs a model. `None` lets Fireside choose."""

    context: int | None = option(
        None,
        whole(16, 2**24),
        "Context size",
        "Tokens the model can see. Automatic grows to the trained length, if memory allows.",
        plain_label="Chat memory",
        plain_summary="The context size: how many tokens this model keeps in mind, in any chat.",
        unset="Automatic",
    )
    threads: int | None = option(
        None,
        whole(1, 512),
        "Threads",
        "As tuned, or one for each physical core.",
        unset="Automatic",
    )
    batch_size: int | None = option(
        None,
        whole(1, 8192),
        "Batch size",
        "Prompt tokens read at once; smaller batches stop sooner.",
        unset="Automatic",
    )
    parallel: int | None = option(
        None,
        whole(1, 64),
        "Replies at once",
        "How many replies are written side by side, sharing the context. Automatic is 8.",
        unset="Automatic",
    )
    low_priority: bool = option(
        False, Switch(), "Lower priority", "Let other programs go first, until Fireside ends."
    )
    gpu_layers: int | None = option(
        None,
        whole(-1, 9999),
        "GPU layers",
        "How many layers go to a GPU; -1 is all. Automatic is as many as fit.",
        unset="Automatic",
    )
    cpu_moe: bool = option(
        False, Switch(), "All experts in RAM", "Keep a mixture of experts' experts off the GPU."
    )
    n_cpu_moe: int | None = option(
        None,
        whole(0, 9999),
        "Experts in RAM",
        "How many layers keep their experts off the GPU. Automatic is as few as need be.",
        unset="Automatic",
    )
    flash_attn: str = option(
        "auto",
        Choice(("auto", "on", "off")),
        "Flash attention",
        "Auto is on for a GPU, a quantized cache and fireside serve, and else for long prompts.",
    )
    cache_type: str = option(
        "auto",
        Choice(("auto", "f16", "bf16", "f32", "q8_0", "q4_0")),
        "Cache type",
        "How the KV cache is stored. Auto is f16, or as tuned; q8_0 takes half the memory.",
    )
    speculate: str = option(
        "auto",
        Choice(("auto", "off")),
        "Speculative decoding",
        "Guess the next tokens and verify them in one batch, wherever that pays.",
    )
    draft_model: str | os.PathLike[str] | None = option(
        None,
        Named(),
        "Draft model",
        "A much smaller model with the same vocabulary, which guesses too.",
        unset="None",
    )
    mmproj: str | os.PathLike[str] | None = option(
        None,
        FilePath(),
        "Projector",
        "The file that lets the model see pictures, where it is not found beside the model.",
        unset="Automatic",
    )
    lora: Sequence[File | tuple[File, float]] = option(
        (), Many(ScaledFile()), "LoRA adapters", "GGUF adapters, each as FILE or FILE:SCALE."
    )
    cache: bool = option(
        True, Switch(), "Prompt cache", "Keep what the model has read on disk, to restore it later."
    )


def adapters_of(engine: Engine) -> Sequence[tuple[str, float]]:
    """Return `lora` with the type that checking it has given it."""
    return cast("Sequence[tuple[str, float]]", engine.lora)


def cache_type_of(engine: Engine) -> str:
    return "f16" if engine.cache_type == "auto" else engine.cache_type
