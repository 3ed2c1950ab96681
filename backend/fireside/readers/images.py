"""Reading a picture of any common format as a clean `Image`."""

from pathlib import Path

from fireside.readers.helper import naming, new_helper
from fireside.readers.image_formats import format_of, is_image
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.parts import Image
from fireside.values.text import well_formed
from fireside.values.wording import size

__all__ = ["MAX_IMAGE_BYTES", "image_from", "image_from_own_png", "is_image", "read_image"]

MAX_IMAGE_BYTES = 100_000_000

# Pictures have a helper of their own, so that a pasted one does not wait for a long book.
_helper = new_helper()


def read_image(path: Path, cancel: Cancel, *, name: str = "") -> Image:
    """Read a picture's file. It is named after the file, unless `name` is given."""
    name = name or path.name
    try:
        with path.open("rb") as file:
            _check_size(path.stat().st_size, name)
            data = file.read(MAX_IMAGE_BYTES + 1)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return image_from(data, name, cancel)


def image_from(data: bytes, name: str, cancel: Cancel) -> Image:
    """Read a picture from its file's bytes. The `data` of an `Image` comes back unchanged."""
    raise_if_set(cancel)
    name = well_formed(name)
    _check_size(len(data), name)
    if not data:
        raise InputError(f"{name} is empty.")
    if not (kind := format_of(data)):
        raise InputError(f"{name} is not a PNG, JPEG, WebP, GIF, BMP, TIFF, HEIC or AVIF picture.")
    with naming(name):
        image: Image = _helper.call("images.clean.read", data, kind, name, cancel=cancel)
    return image


def image_from_own_png(data: bytes, name: str) -> Image:
    """Read a PNG that Fireside has just written from pixels, which needs no helper to be safe."""
    from fireside.readers.sandboxed.images import clean

    return clean.read(data, "PNG", well_formed(name))


def _check_size(byte_count: int, name: str) -> None:
    if byte_count > MAX_IMAGE_BYTES:
        raise InputError(f"{name} is over the limit of {size(MAX_IMAGE_BYTES)} for a picture.")
