"""A PDF's page as a picture for a model."""

import math
from contextlib import closing
from pathlib import Path

from fireside.readers.sandboxed.images.clean import as_jpeg, as_png
from fireside.readers.sandboxed.pdf import opened
from fireside.values.parts import Image

# A scanner may give a page any size in points. This is 150 dots to the inch on A4.
_PIXELS = 1240 * 1754
_LONGEST_SIDE = 6000


def read(path: Path, name: str, number: int) -> Image:
    with opened(path, name) as document, closing(document[number - 1]) as page:
        width, height = page.get_size()
        scale = min(math.sqrt(_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
        picture = page.render(scale).to_pil()
        # Print is smaller and sharper as a PNG, and a scan's grain is smaller as a JPEG.
        data = min(as_png(picture), as_jpeg(picture), key=len)
    return Image(f"{name}, page {number}", data, picture.width, picture.height)
