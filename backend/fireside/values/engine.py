"""The options that are fixed when a model is loaded."""

from dataclasses import dataclass

from fireside.values.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Engine(Options):
    """How llama.cpp runs a model. `None` lets Fireside choose."""

    context: int | None = option(
        None,
        "Context size",
        "How many tokens the model can see; by default its trained length, at most 8,192.",
        low=16,
        high=2**24,
        unset="Automatic",
    )
    threads: int | None = option(
        None,
        "Threads",
        "CPU threads; by default one for each physical core.",
        low=1,
        high=512,
        unset="Automatic",
    )
    batch_size: int | None = option(
        None,
        "Batch size",
        "Prompt tokens read at once; smaller batches stop sooner.",
        low=1,
        high=8192,
        unset="Automatic",
    )
    gpu_layers: int | None = option(
        None,
        "GPU layers",
        "How many layers go to the GPU, if the engine was built for one; -1 is all.",
        low=-1,
        high=9999,
        unset="All",
    )
