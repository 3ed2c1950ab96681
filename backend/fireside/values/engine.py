"""The options that are fixed when a model is loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from fireside.values.domains import Choice, Many, ScaledFile, Switch, whole
from fireside.values.options import Options, option

File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Engine(Options):
    """How llama.cpp runs a model. `None` lets Fireside choose."""

    context: int | None = option(
        None,
        whole(16, 2**24),
        "Context size",
        "Tokens the model can see: by default its trained length, up to 8,192 if memory allows.",
        unset="Automatic",
    )
    threads: int | None = option(
        None, whole(1, 512), "Threads", "By default, one for each physical core.", unset="Automatic"
    )
    batch_size: int | None = option(
        None,
        whole(1, 8192),
        "Batch size",
        "Prompt tokens read at once; smaller batches stop sooner.",
        unset="Automatic",
    )
    low_priority: bool = option(
        False, Switch(), "Lower priority", "Let other programs go first, until Fireside ends."
    )
    gpu_layers: int | None = option(
        None, whole(-1, 9999), "GPU layers", "How many layers go to a GPU; -1 is all.", unset="All"
    )
    flash_attn: str = option(
        "auto",
        Choice(("auto", "on", "off")),
        "Flash attention",
        "Auto is on with a GPU or a quantized cache. On a CPU it slows long chats.",
    )
    cache_type: str = option(
        "f16",
        Choice(("f16", "bf16", "f32", "q8_0", "q4_0")),
        "Cache type",
        "How the context is stored; q8_0 takes half the memory of f16.",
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
