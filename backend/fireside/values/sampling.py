"""The options that choose each token."""

from dataclasses import dataclass

from fireside.values.options import Options, option

MAX_SEED = 2**32 - 2  # llama.cpp reads the next value as "draw one".


@dataclass(frozen=True, kw_only=True)
class Sampling(Options):
    """How a reply's tokens are chosen."""

    temperature: float = option(
        0.8,
        "Temperature",
        "Higher is more varied; 0 always takes the likeliest token.",
        low=0,
        high=100,
        slider=(0, 2),
    )
    top_k: int = option(
        40, "Top-k", "Keep this many of the likeliest tokens; 0 or less is off.", slider=(0, 100)
    )
    top_p: float = option(
        0.95,
        "Top-p",
        "Keep the likeliest tokens that add up to this probability; 1 is off.",
        low=0,
        high=1,
        slider=(0, 1),
    )
    min_p: float = option(
        0.05,
        "Min-p",
        "Drop tokens less likely than this share of the best one; 0 is off.",
        low=0,
        high=1,
        slider=(0, 1),
    )
    repeat_penalty: float = option(
        1.0,
        "Repeat penalty",
        "Above 1, recent tokens become less likely.",
        low=0.01,
        high=10,
        slider=(1, 2),
    )
    repeat_last_n: int = option(
        64, "Penalty window", "How many tokens count as recent; -1 is the whole context.", low=-1
    )
    seed: int | None = option(
        None,
        "Seed",
        "The same seed gives the same reply; with none, or below 0, each reply draws its own.",
        high=MAX_SEED,
        unset="Random",
    )
    max_tokens: int | None = option(
        None, "Longest reply", "Stop after this many tokens.", low=1, unset="No limit"
    )
