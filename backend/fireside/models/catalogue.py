"""The models that Fireside recommends."""

import tomllib
from dataclasses import dataclass

from fireside.files.bundled import read_bundled


@dataclass(frozen=True)
class Offer:
    title: str
    source: str
    download: int
    summary: str
    recommended: bool = False


def offers() -> list[Offer]:
    data = read_bundled("catalogue.toml")
    return [Offer(**entry) for entry in tomllib.loads(data)["models"]]
