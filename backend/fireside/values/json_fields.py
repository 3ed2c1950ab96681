"""Checking JSON objects with msgspec, and reporting a fault by the name of its field."""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec

from fireside.values.errors import FieldError
from fireside.values.text import well_formed

Shape = TypeVar("Shape", bound=msgspec.Struct)
Lacking = Mapping[str, tuple[object, ...]]
"""Fields that ask for what Fireside lacks, each with the values that ask for nothing."""
# msgspec gives the field and the cause only as text.
_MISSING = re.compile(r"Object missing required field `(\w+)`")
_FAULT = re.compile(r"(?P<cause>.*) - at `\$\.(?P<field>[^`]*)`", re.DOTALL)
_MISSPELT_FROM = 0.88
_MOST_COMPARED, _LONGEST_NAME = 64, 64


def missing(param: str) -> FieldError:
    """Return the error for a required field that is absent."""
    return FieldError(f"{param} is required.", param, "missing_required_parameter")


def unsupported(what: str, param: str) -> FieldError:
    """Return the error for a feature of OpenAI's API that Fireside lacks."""
    return FieldError(f"Fireside does not support {what}.", param, "unsupported_parameter")


def present_fields(value: object, place: str = "") -> dict[str, Any]:
    """Return the fields of the JSON object at `place`. As at OpenAI, a null field is left out."""
    if not isinstance(value, dict):
        raise FieldError(f"{place or 'The body'} must be a JSON object.", place or None, None)
    return {
        name: well_formed(each) if isinstance(each, str) else each
        for name, each in value.items()
        if each is not None
    }


def read_object(
    value: object, shape: type[Shape], place: str = "", lacking: Lacking | None = None
) -> Shape:
    """Convert the JSON object at `place` to `shape`. Fields that neither names are passed over."""
    given, prefix = present_fields(value, place), f"{place}." if place else ""
    declared = {name: given.pop(name) for name in shape.__struct_fields__ if name in given}
    try:
        converted = msgspec.convert(declared, shape)
    except msgspec.ValidationError as error:
        raise _field_error(str(error), prefix) from None
    for name, harmless in (lacking or {}).items():
        if name in given and given[name] not in harmless:
            param = prefix + name
            raise unsupported(f"{param} above 1" if name in ("n", "best_of") else param, param)
    return converted


def read_options(
    value: object, shape: type[Shape], place: str, lacking: Lacking | None = None
) -> Shape:
    """Like `read_object`, for optional fields, where a misspelt one would go unnoticed."""
    converted = read_object(value, shape, place, lacking)
    refuse_misspelt(present_fields(value, place), shape.__struct_fields__, place)
    return converted


def refuse_misspelt(given: Collection[str], names: Collection[str], place: str = "") -> None:
    """Raise an error for a given name that is nearly one of `names`, unless that is given too."""
    absent = [name for name in names if name not in given]
    unknown = [name[:_LONGEST_NAME] for name in given if name not in names]
    for name in unknown[:_MOST_COMPARED]:
        if meant := difflib.get_close_matches(name.lower(), absent, 1, _MISSPELT_FROM):
            param = f"{place}.{name}" if place else name
            message = f"Fireside does not support {param}. Did you mean {meant[0]}?"
            raise FieldError(message, param, "unsupported_parameter")


def items(value: object, place: str) -> list[tuple[Any, str]]:
    """Return each item of the JSON array at `place`, with its own place."""
    if not isinstance(value, list):
        raise FieldError(f"{place} must be a list.", place, "invalid_type")
    return [(each, f"{place}[{at}]") for at, each in enumerate(value)]


def _field_error(message: str, prefix: str) -> FieldError:
    if absent := _MISSING.match(message):
        return missing(prefix + absent[1])
    fault = _FAULT.fullmatch(message)
    assert fault, message
    param = prefix + fault["field"].removesuffix("[...]")  # That stands for any key of an object.
    cause = fault["cause"][:300].replace("`", "")
    if (value := cause.removeprefix("Invalid enum value ")) != cause:
        return unsupported(f"{value} as {param}", param)
    code = "invalid_type" if ", got " in cause else "invalid_value"
    return FieldError(f"{param} is not valid. {cause}.", param, code)
