"""Converting another app's JSON to msgspec structs, without losing a chat to one odd field."""

import functools
import json
import time
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

Json = dict[str, Any]
Id = str | int | float | None
"""An id, which some apps write as a number. `key` makes it comparable."""
Shape = TypeVar("Shape", bound=Struct)
_EARLIEST = 86_400  # Windows cannot show an earlier time.
_DAY = 86_400
_LATEST_IN_SECONDS = 1e11
_TEXT_FIELDS = ("text", "content", "parts", "value")


class FunctionCall(Struct):
    """A call of a tool, in OpenAI's form, which most apps store."""

    name: str = ""
    arguments: Any = None


class TextBlock(Struct):
    """One item of a list of content. Pictures and tool calls have no `text`."""

    type: str = ""
    text: str | None = None


def lenient(value: object, shape: type[Shape]) -> Shape:
    """Convert `value` to `shape`, reading an optional field of the wrong type as absent.

    A required field that is missing or of the wrong type raises `msgspec.ValidationError`.
    """
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, shape)
    given, kept = value if isinstance(value, dict) else {}, {}
    for field in _fields_of(shape):
        if field.encode_name in given:
            each = given[field.encode_name]
            with suppress(msgspec.ValidationError):
                each = each if field.required else _optional_field(each, field.type)
                kept[field.encode_name] = each
    return msgspec.convert(kept, shape)


def key(value: Id) -> str | None:
    """Return an id as text, or `None` if it is empty."""
    return None if value in (None, "") else str(value)


def seconds(value: object) -> float | None:
    """Return a time given in seconds, in a fraction of those, or in ISO 8601."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            is_number = value.replace(".", "").isdigit()
            value = float(value) if is_number else datetime.fromisoformat(value).timestamp()
        if isinstance(value, int | float):
            scales = (value / 1000**power for power in range(4))
            moment = next((each for each in scales if each < _LATEST_IN_SECONDS), 0)
            return moment if _EARLIEST <= moment <= time.time() + _DAY else None
    return None


def content(value: object) -> str:
    """Return a message's text, given as a string or in blocks. Any other type is an error."""
    checked = msgspec.convert(value, str | list[Any] | None)
    if isinstance(checked, list):
        return "\n\n".join(filter(None, (lenient(each, TextBlock).text for each in checked)))
    return checked or ""


def duration(value: object) -> float:
    """Return a number of seconds, or 0 for anything else."""
    return float(value) if isinstance(value, int | float) and 0 < value < _DAY else 0.0


def parsed(text: str) -> Any:
    """Return the JSON that a string holds, or `None`."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return None


def text_within(value: object, is_text: bool = False) -> str:
    """Return what looks like a message's text in JSON of an unknown layout."""
    if isinstance(value, dict):
        texts = [text_within(each, name in _TEXT_FIELDS) for name, each in value.items()]
    elif isinstance(value, list):
        texts = [text_within(each, is_text) for each in value]
    else:
        return value.strip() if is_text and isinstance(value, str) else ""
    return "\n\n".join(filter(None, texts))


def _optional_field(value: object, kind: Any) -> object:
    if _is_struct(kind):
        return lenient(value, kind)
    if get_origin(kind) is list and isinstance(value, list):
        [item] = get_args(kind)
        if _is_struct(item):
            return [lenient(each, item) for each in value if isinstance(each, dict)]
    return msgspec.convert(value, kind)


def _is_struct(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


_fields_of = functools.cache(msgspec.structs.fields)
