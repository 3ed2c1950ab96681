"""The models that Fireside recommends."""

import tomllib
from dataclasses import dataclass
from importlib import resources


@dataclass(frozen=True)
class Offer:
    title: str
    source: str
    download: int
    summary: str
    recommended: bool = False


def offers() -> list[Offer]:
    data = resources.files("fireside_resources").joinpath("catalogue.toml").read_text("utf-8")
    return [Offer(**entry) for entry in tomllib.loads(data)["models"]]
