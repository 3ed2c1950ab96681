"""From any picture to an upright, opaque PNG or JPEG file in sRGB, with no metadata."""

import importlib
import io
import math
import zlib
from contextlib import suppress

import PIL.Image
from PIL import ExifTags
from PIL.Image import Resampling, Transpose

from fireside.readers.sandboxed.images.colours import in_8_bits, in_srgb
from fireside.readers.sandboxed.images.metadata import without_metadata
from fireside.readers.sandboxed.images.transparency import flattened
from fireside.values.errors import InputError
from fireside.values.parts import Image

MAX_PIXELS = 120_000_000
_KEPT_PIXELS = 4096 * 4096  # More than a model takes in, and enough for a 5K screen.
_KEPT_SIDE = 30_000  # Qt paints nothing longer than 32,767 pixels.
_KEPT_PNG_BYTES = 10_000_000  # Only a photo makes so large a PNG.
_JPEG_QUALITY = 92
_PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "WEBP": "WebP", "GIF": "Gif", "BMP": "Bmp"}
_PLUGINS |= {"TIFF": "Tiff", "AVIF": "Avif"}
_TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}

PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this many.


def read(data: bytes, kind: str, name: str) -> Image:
    """`kind` is the name that `format_of` gives."""
    _register(kind)
    try:
        with PIL.Image.open(io.BytesIO(data), formats=[kind]) as original:
            return _cleaned(original, data, name)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(
            f"{name} is over the limit of {MAX_PIXELS // 1_000_000} megapixels for a picture."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, zlib.error) as error:
        rare = ", or a rare kind of TIFF" * (kind == "TIFF")
        raise InputError(f"{name} is a damaged or incomplete picture{rare}.") from error


def as_png(picture: PIL.Image.Image) -> bytes:
    return _saved(picture, "PNG", compress_level=3)


def as_jpeg(picture: PIL.Image.Image) -> bytes:
    return _saved(picture, "JPEG", quality=_JPEG_QUALITY, subsampling="4:4:4")


def _register(kind: str) -> None:
    """Left to itself, Pillow would import its plugins for some fifty formats."""
    if kind == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    else:
        importlib.import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")


def _cleaned(original: PIL.Image.Image, data: bytes, name: str) -> Image:
    notes = _left_out(original, name)
    full_size = original.size
    # A JPEG decodes much faster at half its size or less, so a little under the limit will do.
    width, height = (math.ceil(side * 0.8) for side in _kept_size(*full_size))
    original.draft(None, (width, height))
    original.load()
    picture = flattened(in_srgb(_reduced(in_8_bits(original)), original))
    if (turn := _turn(original)) is not None:
        picture = picture.transpose(turn)
    if picture.width * picture.height < math.prod(full_size):
        notes.append(f"{name} was reduced to {picture.width:,} × {picture.height:,} pixels.")
    is_unchanged = picture is original and picture.size == full_size
    clean = without_metadata(data) if is_unchanged else None
    clean = clean or (as_jpeg(picture) if _is_lossy(original, data) else as_png(picture))
    if clean.startswith(b"\x89PNG") and len(clean) > _KEPT_PNG_BYTES:
        clean = as_jpeg(picture)
    return Image(name, clean, picture.width, picture.height, " ".join(notes))


def _left_out(original: PIL.Image.Image, name: str) -> list[str]:
    """An MPO's further pictures are previews or maps of brightness, which nobody misses."""
    if original.format == "TIFF" and original.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
        return [f"Only the preview in {name} is used. Export a raw photo as a JPEG first."]
    if original.format == "MPO" or not getattr(original, "is_animated", False):
        return []
    part = {"TIFF": "first page", "HEIF": "main picture"}.get(original.format or "", "first frame")
    return [f"Only the {part} of {name} is used."]


def _reduced(picture: PIL.Image.Image) -> PIL.Image.Image:
    if (size := _kept_size(*picture.size)) == picture.size:
        return picture
    if mode := {"1": "L", "P": "RGB"}.get(picture.mode):  # These would only lose rows and columns.
        picture = picture.convert(mode)
    return picture.resize(size, Resampling.LANCZOS)


def _kept_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1, math.sqrt(_KEPT_PIXELS / (width * height)), _KEPT_SIDE / max(width, height))
    return max(1, int(width * scale)), max(1, int(height * scale))


def _turn(original: PIL.Image.Image) -> Transpose | None:
    """The decoders of TIFF and HEIF have turned the picture already, and say so here."""
    with suppress(Exception):  # A viewer shows a picture whose EXIF data is damaged.
        return _TURNS.get(original.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _is_lossy(original: PIL.Image.Image, data: bytes) -> bool:
    match original.format:
        case "WEBP":
            return _is_lossy_webp(data)
        case "TIFF":
            return "jpeg" in original.info["compression"]
        case other:
            return other in ("JPEG", "MPO", "HEIF", "AVIF")


def _is_lossy_webp(data: bytes) -> bool:
    at = 12
    while at < len(data) and data[at : at + 4] != b"VP8 ":
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + length + length % 2
    return at < len(data)


def _saved(picture: PIL.Image.Image, kind: str, **options: object) -> bytes:
    _register(kind)
    picture = picture.convert("L" if picture.mode in ("1", "L") else "RGB")
    picture.info = {}  # Pillow would write a profile and a comment from here.
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
