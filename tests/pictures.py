"""Pictures that the tests draw."""

import io
import random

import PIL.Image
import PIL.ImageDraw

from fireside.values.parts import Image


def drawing(colour="red", size=(64, 48), seed=None):
    """Return a Pillow picture of one colour. A seed scatters rectangles over it."""
    picture = PIL.Image.new("RGB", size, colour)
    if seed is not None:
        chance = random.Random(seed)
        for _ in range(12):
            (left, right), (top, bottom) = (sorted(chance.choices(range(it), k=2)) for it in size)
            fill = tuple(chance.randbytes(3))
            PIL.ImageDraw.Draw(picture).rectangle((left, top, right, bottom), fill)
    return picture


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def png(colour="red", size=(64, 48), seed=None, **options):
    return saved(drawing(colour, size, seed), "PNG", **options)


def jpeg(colour="red", size=(64, 48), seed=None, **options):
    return saved(drawing(colour, size, seed), "JPEG", **options)


def drawn(colour="red", size=(64, 48), seed=None, name="picture.png"):
    """Return what the reader makes of `png` with the same arguments, without its helper process."""
    return Image(name, png(colour, size, seed), *size)


def scanned_pdf(pages=2):
    """Return a PDF whose pages are pictures: red, green, blue, and so on again."""
    colours = ("red", "lime", "blue")
    first, *others = (drawing(colours[index % 3], (60, 80)) for index in range(pages))
    return saved(first, "PDF", save_all=True, append_images=others)
