"""The models that Fireside knows to be good, and which of them suit a computer."""

import functools
import tomllib
from dataclasses import dataclass

from fireside.files.bundled import read_bundled
from fireside.models.source import Source
from fireside.sizing.estimate import Placement, rough_placement
from fireside.sizing.free_memory import FreeMemory, free_memory
from fireside.values.errors import ModelError
from fireside.values.wording import size

ABOUT_ABILITIES = "The size of a model that sees pictures includes its projector."
_BEST = 3
_SMALL_SHARE = 1 / 3


@dataclass(frozen=True)
class Offer:
    """A model of the catalogue. `download` is its size in bytes, with its `projector`."""

    title: str
    source: Source
    download: int
    projector: int
    architecture: str
    licence: str
    abilities: tuple[str, ...]
    summary: str
    active_share: float
    """How much of the weights is read for each token: little, in a mixture of experts."""

    @property
    def can_see(self) -> bool:
        return self.projector > 0

    @property
    def facts(self) -> str:
        return " · ".join(
            filter(None, (size(self.download), self.licence, ", ".join(self.abilities)))
        )

    def placement(self, free: FreeMemory, *, with_pictures: bool = False) -> Placement:
        """The projector takes memory only from the first picture, and is not read for a token."""
        weights = self.download - self.projector
        held = self.download if with_pictures else weights
        return rough_placement(held, self.active_share * weights / held, free)


@functools.cache
def offers() -> tuple[Offer, ...]:
    """Return the whole of `catalogue.toml`, best first."""
    result = []
    for entry in tomllib.loads(read_bundled("catalogue.toml"))["models"]:
        repository, _, tag = entry.pop("source").partition(":")
        active, whole = entry.pop("active", (1, 1))
        entry["download"] += entry.setdefault("projector", 0)
        entry["abilities"] = (*entry["abilities"], *(["pictures"] if entry["projector"] else []))
        result.append(Offer(**entry, source=Source(repository, tag), active_share=active / whole))
    return tuple(result)


def suggestions(free: FreeMemory, *, must_see: bool = False) -> list[Offer]:
    """Return the best few models that would run well, and then one that is much smaller."""
    catalogue = [each for each in offers() if each.can_see or not must_see]
    by_title: dict[str, Offer] = {}
    for offer in catalogue:
        if offer.placement(free, with_pictures=must_see).runs_well:
            by_title.setdefault(offer.title, offer)
    suited = list(by_title.values()) or [min(catalogue, key=lambda each: each.download)]
    small = [it for it in suited[_BEST:] if it.download <= suited[0].download * _SMALL_SHARE]
    return suited[:_BEST] + small[:1]


def memory_to_suggest_for() -> FreeMemory:
    """Return the free memory. If the engine cannot start, that is the RAM: downloads need none."""
    try:
        return free_memory()
    except ModelError:
        return free_memory(asks_gpus=False)


def describe_free(free: FreeMemory) -> str:
    """Say what the suggestions were chosen for, as in "For 12.0 GB of free RAM."."""
    gpus = (
        each.description if each.is_integrated else f"{size(each.free)} on {each.description}"
        for each in free.gpus
    )
    return f"For {' and '.join((f'{size(free.ram)} of free RAM', *gpus))}."
