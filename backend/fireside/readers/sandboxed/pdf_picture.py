"""A picture of a PDF's page."""

from pathlib import Path

from fireside.readers.sandboxed.pdf import opened
from fireside.values.errors import InputError


def render(path: Path, name: str, number: int, width: int, marking: str) -> bytes:
    with opened(path, name) as document:
        if not 1 <= number <= len(document):
            raise InputError(f"{name} has no page {number}.")
        page = document[number - 1]
        pixels = page.render(width / page.get_width(), rev_byteorder=True).to_numpy()[:, :, :3]
        return b"P6 %d %d 255\n" % pixels.shape[1::-1] + bytes(pixels.tobytes())
