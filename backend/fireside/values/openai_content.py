"""A message's content in OpenAI's API: a string, or a list of texts and pictures."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from fireside.values.data_urls import DATA_URL, from_data_url
from fireside.values.errors import FieldError, InputError
from fireside.values.json_fields import items, missing, read_object
from fireside.values.parts import Image

Content = str | list[Any] | None
ReadImage = Callable[[str], Image]
"""Decodes the picture in a data URL, or raises an `InputError`."""

_IMAGES, _FILES = ("image_url", "input_image"), ("file", "input_file")
_UNREADABLE = "(A picture or a file, which this model cannot read.)"
_ONLY_DATA = (
    "Fireside never fetches an address or opens a file for a picture. "
    "Give the picture itself, as data:image/png;base64,…"
)


class _TextPart(Struct):
    type: Literal["text", "input_text", "output_text", "reasoning_text", "summary_text", "refusal"]
    text: str | None = None
    refusal: str | None = None


class _ImagePart(Struct):
    """Its `detail` is passed over, since the model's projector decides the resolution."""

    image_url: str | dict[str, Any] | None = None
    file_id: str = ""


class _Address(Struct):
    url: str


def read_text(content: Content, place: str) -> str:
    """Read a content that can hold no pictures."""
    if not isinstance(content, list):
        return content or ""
    return "\n".join(_text(each, at) for each, at in items(content, place))


def read_segments(content: Content, place: str, read_image: ReadImage) -> list[str | Image]:
    """Read a user's texts and pictures, in their order."""
    if not isinstance(content, list):
        return [content or ""]
    return [_segment(each, at, read_image) for each, at in items(content, place)]


def read_result(content: Content, place: str, read_image: ReadImage) -> list[str | Image]:
    """Read a tool's result, with a sentence in place of a file or of a picture that is unusable.

    The model itself asked for it, so refusing it would end the client's conversation for good.
    """

    def segment(part: object, at: str) -> str | Image:
        try:
            return _segment(part, at, read_image)
        except FieldError:
            if _type_of(part) in (*_IMAGES, *_FILES):
                return _UNREADABLE
            raise

    if not isinstance(content, list):
        return [content or ""]
    return [segment(each, at) for each, at in items(content, place)]


def file_in(url: str) -> tuple[bytes, str]:
    """Return the bytes of a data URL, and a name for them."""
    header, data = DATA_URL.match(url), from_data_url(url)
    if not (header and data):
        raise InputError("The data URL is empty or is not valid base64.")
    return data, f"image.{header['kind'].lower()}" if header["kind"] else "image"


def _type_of(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None


def _segment(part: object, place: str, read_image: ReadImage) -> str | Image:
    if _type_of(part) not in _IMAGES:
        return _text(part, place)
    url, param = _url(read_object(part, _ImagePart, place), place)
    if not DATA_URL.match(url):
        raise FieldError(f"{param} is not a data URL in base64. {_ONLY_DATA}", param)
    try:
        return read_image(url)
    except InputError as error:
        raise FieldError(f"{param}: {error}", param, "invalid_image") from error


def _url(part: _ImagePart, place: str) -> tuple[str, str]:
    """Return a picture's URL, and its place. Clients give it bare or in an object, on any route."""
    param = f"{place}.image_url"
    if isinstance(part.image_url, dict):
        return read_object(part.image_url, _Address, param).url, f"{param}.url"
    if part.image_url:
        return part.image_url, param
    if part.file_id:
        param = f"{place}.file_id"
        raise FieldError(f"{param} is not supported. {_ONLY_DATA}", param, "unsupported_parameter")
    raise missing(param)


def _text(value: object, place: str) -> str:
    if _type_of(value) in _IMAGES:
        message = f"{place} is a picture, which only a user's message or a tool's result can hold."
        raise FieldError(message, f"{place}.type", "unsupported_parameter")
    part = read_object(value, _TextPart, place)
    name, text = ("refusal", part.refusal) if part.type == "refusal" else ("text", part.text)
    if text is None:
        raise missing(f"{place}.{name}")
    return text
