"""The data files that ship with Fireside."""

from importlib import resources


def read_bundled(*path: str) -> str:
    return resources.files("fireside_resources").joinpath(*path).read_text("utf-8")
