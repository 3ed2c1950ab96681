"""The models that Fireside recommends."""

import tomllib
from dataclasses import dataclass

from fireside.files.bundled import read_bundled


@dataclass(frozen=True)
class Offer:
    """A model that the Models page suggests. `download` is its size in bytes."""

    title: str
    source: str
    download: int
    summary: str
    recommended: bool = False


def offers() -> list[Offer]:
    """Return the suggested models, from `catalogue.toml`."""
    data = read_bundled("catalogue.toml")
    return [Offer(**entry) for entry in tomllib.loads(data)["models"]]
