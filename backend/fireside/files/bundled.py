"""The data files that ship with Fireside."""

from importlib import resources


def read_bundled(*path: str) -> str:
    """Return the text of a file in the `fireside_resources` package."""
    return resources.files("fireside_resources").joinpath(*path).read_text("utf-8")
