"""Checking a request's JSON objects with msgspec, and reporting a fault in OpenAI's terms.

No field is ignored silently: each is declared, is known to have no effect, or is refused by name.
"""

import re
from typing import Any, TypeVar

import msgspec

from fireside.serving.errors import ApiError, unsupported
from fireside.values.text import well_formed

Shape = TypeVar("Shape", bound=msgspec.Struct)
# Labels for the client's own records. No reply depends on them.
_IGNORED = {
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "service_tier",
    "cache_control",
}
# Features that Fireside lacks, with the values by which a client says that it does not need them.
_NO_OP_VALUES: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("n", "best_of"), (1,)),
    **dict.fromkeys(("tools", "functions", "tool_calls", "annotations"), ([],)),
    **dict.fromkeys(("tool_choice", "function_call"), ("none", "auto")),
    **dict.fromkeys(("logprobs", "echo", "store", "include_obfuscation"), (False,)),
    "parallel_tool_calls": (True, False),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "suffix": ("",),
}
# msgspec gives the field and the cause only as text.
_MISSING = re.compile(r"Object missing required field `(\w+)`")
_FAULT = re.compile(r"(?P<cause>.*) - at `\$\.(?P<field>[^`]*)`", re.DOTALL)


def present_fields(value: object, place: str = "") -> dict[str, Any]:
    """Return the fields of the JSON object at `place`. As at OpenAI, a null field is left out."""
    if not isinstance(value, dict):
        raise ApiError(f"{place or 'The body'} must be a JSON object.", place or None)
    return {
        name: well_formed(each) if isinstance(each, str) else each
        for name, each in value.items()
        if each is not None
    }


def read_object(value: object, shape: type[Shape], place: str = "") -> Shape:
    """Convert the JSON object at `place` to `shape`, or raise an error that names the field."""
    given, prefix = present_fields(value, place), f"{place}." if place else ""
    declared = {name: given.pop(name) for name in shape.__struct_fields__ if name in given}
    try:
        converted = msgspec.convert(declared, shape)
    except msgspec.ValidationError as error:
        raise _api_error(str(error), prefix) from None
    for name, each in given.items():
        if not _has_no_effect(name, each):
            param = prefix + name
            raise unsupported(f"{param} above 1" if name in ("n", "best_of") else param, param)
    return converted


def missing(param: str) -> ApiError:
    """Return the error for a required field that is absent."""
    return ApiError(f"{param} is required.", param, "missing_required_parameter")


def _has_no_effect(name: str, value: object) -> bool:
    if name == "grammar":  # Clients of llama.cpp send an empty one for none.
        return isinstance(value, str) and not value.strip()
    return name in _IGNORED or value in _NO_OP_VALUES.get(name, ())


def _api_error(message: str, prefix: str) -> ApiError:
    if absent := _MISSING.match(message):
        return missing(prefix + absent[1])
    fault = _FAULT.fullmatch(message)
    assert fault, message
    param, cause = prefix + fault["field"], fault["cause"][:300].replace("`", "")
    if (value := cause.removeprefix("Invalid enum value ")) != cause:
        return unsupported(f"{value} as {param}", param)
    code = "invalid_type" if ", got " in cause else "invalid_value"
    return ApiError(f"{param} is not valid. {cause}.", param, code)
