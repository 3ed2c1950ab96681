"""Bringing colours into 8-bit sRGB. A step that changes nothing returns the picture it got."""

import io
import itertools
from contextlib import suppress

from PIL import ExifTags, Image, ImageChops

_PLAIN_MODES = ("1", "L", "P", "RGB")
_WITH_ALPHA = ("LA", "RGBA")
_SRGB_GAMMA = 1 / 2.2
_UNSEEN_DIFFERENCE = 2  # Of 255. The many profiles of sRGB differ by this much.
_SAMPLES = bytes(itertools.chain(*itertools.product(range(0, 256, 51), repeat=3)))
_WHITE_IS_ZERO = 0


def in_8_bits(original: Image.Image) -> Image.Image:
    """Any transparency becomes an alpha channel."""
    picture = _narrowed(original) if original.mode[0] in "IF" else original
    if not picture.has_transparency_data or picture.mode in _WITH_ALPHA:
        return picture
    return picture.convert("LA" if picture.mode in ("1", "L") else "RGBA")


def in_srgb(picture: Image.Image, original: Image.Image) -> Image.Image:
    """Convert from the colour space that `original` states."""
    if picture.mode in _WITH_ALPHA:
        opaque = in_srgb(picture.convert(picture.mode.removesuffix("A")), original)
        opaque.putalpha(picture.getchannel("A"))
        return opaque
    if profile := original.info.get("icc_profile"):
        picture = _from_profile(picture, profile)
    elif (gamma := original.info.get("gamma")) and "srgb" not in original.info:
        picture = _from_gamma(picture, gamma)
    return picture if picture.mode in _PLAIN_MODES else picture.convert("RGB")


def _narrowed(picture: Image.Image) -> Image.Image:
    """Pillow would clip grey of more than 8 bits at 255, which is nearly all white."""
    import numpy as np

    tags = getattr(picture, "tag_v2", {})
    values = np.asarray(picture)
    if picture.mode.startswith("I;16"):
        black, white = 0.0, 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0] - 1
    else:  # Measurements have no white of their own, unless they are fractions.
        is_finite = np.isfinite(values)
        black = float(values.min(initial=0, where=is_finite))
        white = float(values.max(initial=1, where=is_finite))
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        black, white = white, black
    levels = np.subtract(values, black, dtype=np.float32)
    levels *= 255 / (white - black)
    levels += 0.5
    grey = Image.fromarray(levels).convert("L")
    if "transparency" in picture.info:
        grey.putalpha(Image.fromarray(values != picture.info["transparency"]))
    return grey


def _from_profile(picture: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    mode = {"1": "L", "L": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB")
    # Like a viewer, go on without a profile that is damaged or is for another kind of picture.
    with suppress(ImageCms.PyCMSError):
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
        samples = Image.frombytes("RGB", (len(_SAMPLES) // 3, 1), _SAMPLES).convert(mode)
        change = ImageChops.difference(transform.apply(samples), samples.convert("RGB"))
        if max(change.tobytes()) > _UNSEEN_DIFFERENCE:
            return transform.apply(picture.convert(mode))
    return picture


def _from_gamma(picture: Image.Image, gamma: float) -> Image.Image:
    levels = [round(255 * (level / 255) ** (_SRGB_GAMMA / gamma)) for level in range(256)]
    if all(abs(new - old) <= _UNSEEN_DIFFERENCE for old, new in enumerate(levels)):
        return picture
    return picture.convert("RGB").point(levels * 3)
