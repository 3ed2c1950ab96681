"""Parsing JSON with located errors, indenting a streamed reply, and inferring a schema."""

import json
import re
from typing import Any

from fireside.formats.places import fault_at
from fireside.values.format import MAX_DEPTH

_STRING = r'"(?:[^"\\]|\\.?)*+"?'
_STRUCTURE = re.compile(rf"{_STRING}|[\[\]{{}}]|-?Infinity|NaN", re.DOTALL)
_LAYOUT = re.compile(rf"{_STRING}|\[\]|\{{\}}|[\[\]{{}}]|, ?", re.DOTALL)
_DEEPEST_INDENT = 20
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
}


def parse(text: str) -> Any:
    """Return the value, or raise a `FormatError` that has the fault's place."""
    depth = 0
    for mark in _STRUCTURE.finditer(text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if depth > MAX_DEPTH:
            raise fault_at(text, mark.start(), f"This is over the limit of {MAX_DEPTH} levels")
        if mark[0][0] in "-IN":
            raise fault_at(text, mark.start(), f"JSON has no {mark[0]}")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise fault_at(text, error.pos, f"This is not JSON. {cause}") from None
    except ValueError:
        raise fault_at(text, 0, "A number in this has too many digits") from None


def indented(text: str) -> str:
    """Lay out one line of JSON, whole or not. Only white space changes."""
    depth = 0

    def lay_out(match: re.Match[str]) -> str:
        nonlocal depth
        mark = match[0]
        if mark[0] == '"' or mark in ("[]", "{}"):
            return mark
        depth += (mark in "[{") - (mark in "]}")
        new_line = "\n" + "  " * min(depth, _DEEPEST_INDENT)
        return new_line + mark if mark in "]}" else mark[0] + new_line

    return _LAYOUT.sub(lay_out, text)


def schema_from_sample(text: str) -> str:
    """Return a schema for documents that have the sample's fields and types."""
    return json.dumps(_schema_of([parse(text)]), indent=2, ensure_ascii=False)


def _schema_of(values: list[Any]) -> dict[str, Any]:
    """A field is required if every sample has it. One that is only ever null may be anything."""
    types = list(dict.fromkeys(_TYPES.get(type(each), "null") for each in values))
    if "number" in types and "integer" in types:
        types.remove("integer")
    if types in ([], ["null"]):
        return {}
    schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types}
    if objects := [each for each in values if isinstance(each, dict)]:
        keys = dict.fromkeys(key for each in objects for key in each)
        schema["properties"] = {
            key: _schema_of([each[key] for each in objects if key in each]) for key in keys
        }
        schema["required"] = [key for key in keys if all(key in each for each in objects)]
        schema["additionalProperties"] = not keys
    if items := _schema_of([item for each in values if isinstance(each, list) for item in each]):
        schema["items"] = items
    return schema
