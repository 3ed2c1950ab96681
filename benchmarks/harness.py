"""What the benchmarks share."""

import platform
import random
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from fireside.engine.loaded_model import LoadedModel
from fireside.models.inspect import inspect_model
from fireside.models.locate import locate
from fireside.native import cpu, runtime
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.events import ignore_progress

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")
RECORD = {
    "type": "object",
    "properties": {
        "first_name": {"type": "string", "maxLength": 20},
        "age_in_years": {"type": "integer", "minimum": 1, "maximum": 99},
        "home_town": {"type": "string", "maxLength": 20},
        "favourite_genre": {"enum": ["crime", "history", "poetry", "science fiction"]},
        "is_member": {"type": "boolean"},
    },
    "required": ["first_name", "age_in_years", "home_town", "favourite_genre", "is_member"],
    "additionalProperties": False,
}
_SUBJECTS = ("The baker", "A sailor", "My aunt", "The old clerk", "Her neighbour", "One student")
_DEEDS = ("painted", "sold", "carried", "mended", "found", "described", "borrowed", "lost")
_THINGS = ("a blue door", "three maps", "the garden gate", "a brass lamp", "some old letters")


@contextmanager
def loading(model: str, engine: Engine | None = None) -> Iterator[LoadedModel]:
    file = inspect_model(locate(model, Cancel(), ignore_progress))
    with closing(LoadedModel(file, engine or Engine(), Cancel(), ignore_progress)) as loaded:
        yield loaded


def prose(sentences: int, seed: int) -> str:
    """Return plain sentences of about eight tokens each."""
    choice = random.Random(seed).choice
    return " ".join(
        f"{choice(_SUBJECTS)} {choice(_DEEDS)} {choice(_THINGS)}." for _ in range(sentences)
    )


def spread(values: Sequence[float], digits: int = 1) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def machine() -> str:
    devices = ", ".join(device.description for device in runtime.devices())
    return f"{devices}, {cpu.usable_cores()} threads, {platform.system()}, engine {runtime.VERSION}"
