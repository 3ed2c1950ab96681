"""The sampling options, and the defaults that a GGUF file can give them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fireside.values.domains import Bias, Many, Number, Order, Switch, Text, whole
from fireside.values.options import Options, option, valid_among

MAX_SEED = 2**32 - 2  # llama.cpp takes 2**32 - 1 to mean a random seed.
STAGE_TITLES = {
    "dry": "DRY",
    "top_n_sigma": "Top-n-sigma",
    "top_k": "Top-k",
    "tfs": "Tail-free",
    "typ_p": "Typical",
    "top_p": "Top-p",
    "min_p": "Min-p",
    "xtc": "XTC",
    "temperature": "Temperature",
    "infill": "Infill",
}
CustomStage = Callable[[Any, Any, Sequence[int]], Any]
"""Takes the candidates' ids and logits, as NumPy arrays, and the reply's tokens; returns logits."""

# Below this, dividing by the temperature can overflow, and the draw is certain anyway.
_GREEDY_BELOW = 1e-6
CUTTING_STAGES = {
    "top_n_sigma": ("top_n_sigma",),
    "top_k": ("top_k",),
    "tfs": ("tfs",),
    "typ_p": ("typical",),
    "top_p": ("top_p",),
    "min_p": ("min_p",),
    "xtc": ("xtc_probability", "xtc_threshold"),
    "infill": ("infill",),
}
"""The stages that drop candidates, with their options. Mirostat makes its own cut instead."""
_SHARE = Number(0, 1)
# The keys under `general.sampling` in a model's file, where they differ from the names here.
_FILE_KEYS = {
    "temp": "temperature",
    "penalty_last_n": "repeat_last_n",
    "penalty_repeat": "repeat_penalty",
    "mirostat_tau": "mirostat_ent",
    "mirostat_eta": "mirostat_lr",
    "sequence": "samplers",
}
_FILE_STAGES = {"temp": "temperature", "nucleus": "top_p", "typical": "typ_p", "typical_p": "typ_p"}
_OFF = {"top_k": 0, "top_p": 1, "min_p": 0}


@dataclass(frozen=True, kw_only=True)
class Sampling(Options):
    """How each token of a reply is sampled: temperature, truncation, penalties and the seed.

    Pass one as `sampling` to `Model.stream` or `Model.reply`. To keep the values that the model's
    file recommends, change `Model.sampling` with `dataclasses.replace`. A value out of range raises
    a `FiresideError`.
    """

    temperature: float = option(
        0.8,
        Number(0, 100),
        "Temperature",
        "Higher is more varied; 0 takes the likeliest token.",
        plain_label="Creativity",
        plain_summary="Low is focused and predictable. High is varied, and less often right.",
        slider=(0, 2),
    )
    top_k: int = option(
        40,
        whole(),
        "Top-k",
        "Keep this many of the likeliest tokens; 0 or less is off.",
        slider=(0, 100),
    )
    top_p: float = option(
        0.95,
        _SHARE,
        "Top-p",
        "Keep the likeliest tokens up to this total probability; 1 is off.",
        slider=(0, 1),
    )
    min_p: float = option(
        0.05,
        _SHARE,
        "Min-p",
        "Drop tokens below this share of the best one; 0 is off.",
        slider=(0, 1),
    )
    repeat_penalty: float = option(
        1.0,
        Number(0.01, 10),
        "Repeat penalty",
        "Above 1, recent tokens become less likely.",
        plain_label="Avoid repetition",
        plain_summary="Raise it a little if the model says the same thing over and over.",
        slider=(1, 2),
    )
    max_tokens: int | None = option(
        None,
        whole(1),
        "Longest reply",
        "Stop after this many tokens; -1 sets no limit of your own.",
        plain_summary="In tokens. A token is about three quarters of a word.",
        unset="Four contexts",
        plain_unset="Automatic",
        unset_number=-1,
    )
    seed: int | None = option(
        None,
        whole(high=MAX_SEED),
        "Seed",
        "The same seed gives the same reply; below 0, each reply draws its own.",
        unset="Random",
    )
    frequency_penalty: float = option(
        0.0, Number(-10, 10), "Frequency penalty", "Lowers a recent token each time it occurs."
    )
    presence_penalty: float = option(
        0.0,
        Number(-10, 10),
        "Presence penalty",
        "Lowers a recent token once, however often it occurs.",
    )
    repeat_last_n: int = option(
        64, whole(-1), "Penalty range", "How many tokens count as recent; -1 is the whole context."
    )
    penalize_nl: bool = option(
        True,
        Switch(),
        "Penalize line breaks",
        "Off exempts the line break from the three penalties.",
    )
    dry_multiplier: float = option(
        0.0,
        Number(0, 100),
        "DRY strength",
        "Lowers a token that would repeat an earlier phrase; 0 is off.",
    )
    dry_base: float = option(
        1.75, Number(1, 10), "DRY base", "How fast that penalty grows with the phrase's length."
    )
    dry_allowed_length: int = option(
        2, whole(1, 10_000), "DRY allowed length", "Shorter phrases may repeat freely."
    )
    dry_penalty_last_n: int = option(
        -1, whole(-1), "DRY range", "How many tokens DRY looks back; -1 is the whole context."
    )
    dry_sequence_breakers: Sequence[str] = option(
        ("\n", ":", '"', "*"),
        Many(Text()),
        "DRY breakers",
        "A phrase never reaches across one of these.",
        flag="--dry-sequence-breaker",
    )
    top_n_sigma: float = option(
        0.0,
        Number(-1, 100),
        "Top-n-sigma",
        "Keep logits within this many deviations of the best; 0 is off.",
    )
    tfs: float = option(
        1.0, _SHARE, "Tail-free", "Cut where the sorted probabilities flatten out; 1 is off."
    )
    typical: float = option(
        1.0,
        _SHARE,
        "Typical",
        "Keep the tokens of most usual surprise, up to this total; 1 is off.",
    )
    xtc_probability: float = option(
        0.0, _SHARE, "XTC chance", "How often the most obvious tokens are dropped; 0 is off."
    )
    xtc_threshold: float = option(
        0.1, _SHARE, "XTC threshold", "Of the tokens above this probability, only the last is kept."
    )
    dynatemp_range: float = option(
        0.0,
        Number(0, 100),
        "Dynamic temperature",
        "How far uncertainty may move the temperature; 0 is off.",
    )
    dynatemp_exp: float = option(
        1.0, Number(0, 100), "Dynamic exponent", "Higher keeps the temperature low for longer."
    )
    infill: bool = option(
        False,
        Switch(),
        "Infill",
        "For filling gaps in code: end the reply when the model is unsure.",
    )
    min_keep: int = option(
        1, whole(0, 1_000_000), "Minimum kept", "No stage cuts the candidates below this many."
    )
    samplers: Sequence[str | CustomStage] = option(
        tuple(STAGE_TITLES),
        Order(tuple(STAGE_TITLES)),
        "Order",
        "The stages between the penalties and the choice; one left out is off.",
    )
    mirostat: int = option(
        0,
        whole(0, 2),
        "Mirostat",
        "1 or 2 holds surprise steady, in place of top-k, top-p and the other cuts; 0 is off.",
    )
    mirostat_ent: float = option(
        5.0, Number(0, 100), "Mirostat target", "The surprise to aim for, in bits."
    )
    mirostat_lr: float = option(0.1, _SHARE, "Mirostat rate", "How fast Mirostat corrects itself.")
    adaptive_target: float = option(
        -1.0,
        Number(-1, 1),
        "Adaptive-p target",
        "Prefer tokens near this probability; below 0 is off.",
    )
    adaptive_decay: float = option(
        0.9, Number(0, 0.99), "Adaptive-p decay", "Higher remembers earlier choices for longer."
    )
    logit_bias: Mapping[Any, float] | Sequence[tuple[int | str, float]] = option(
        (),
        Many(Bias()),
        "Logit bias",
        "Raise or lower tokens, as in 15043+1.5; Hello-inf bans one.",
    )


def is_greedy(sampling: Sampling) -> bool:
    """Return whether the likeliest candidate is taken, with no draw."""
    return sampling.temperature < _GREEDY_BELOW


def uses_mirostat(sampling: Sampling) -> bool:
    """Return whether Mirostat makes the choice, so that the `CUTTING_STAGES` are left out."""
    return sampling.mirostat > 0 and not is_greedy(sampling)


def sampling_from_file(metadata: Mapping[str, Any]) -> Sampling:
    """Return the defaults, with what a model's file recommends in their place."""
    recommended = {}
    for key, value in metadata.items():
        if (name := key.removeprefix("general.sampling.")) != key:
            # Stored as float32, 0.6 would show as 0.6000000238.
            recommended[_FILE_KEYS.get(name, name)] = (
                round(value, 6) if type(value) is float else value
            )
    if isinstance(order := recommended.get("samplers"), str):
        names = (each.strip().lower().replace("-", "_") for each in order.split(";"))
        stages = [name for each in names if (name := _FILE_STAGES.get(each, each)) in STAGE_TITLES]
        # A stage that the file omits stays in the chain but is set to off, so it can be turned on.
        recommended |= {name: off for name, off in _OFF.items() if stages and name not in stages}
        recommended["samplers"] = list(dict.fromkeys([*stages, *STAGE_TITLES]))
    return Sampling(**valid_among(Sampling, recommended))
