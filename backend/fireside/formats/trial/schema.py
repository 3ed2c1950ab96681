"""JSON Schema as the standard has it: is this a schema, and does a document follow it?"""

import functools
import json
from collections.abc import Iterator
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry

from fireside.formats import json_text
from fireside.formats.places import fault_at, offset_of

_DRAFTS = (
    jsonschema.Draft202012Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft4Validator,
    jsonschema.Draft3Validator,
)
_LONGEST_MESSAGE = 200


@functools.lru_cache(maxsize=8)
def validator(text: str) -> Any:
    """A schema that names no draft is read as the newest one that it is valid in."""
    schema = json_text.parse(text)
    if not isinstance(schema, dict | bool):
        raise fault_at(text, 0, "A schema is an object, in curly braces")
    is_named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    named = validator_for(schema, None) if is_named else None  # type: ignore[arg-type]
    faults = []
    for draft in [named] if named else _DRAFTS:
        faults.append(best_match(draft(draft.META_SCHEMA).iter_errors(schema)))
        if faults[-1] is None:
            # An empty registry: the default one would fetch a $ref from the network.
            return extend(draft, {"pattern": _pattern})(  # type: ignore[no-untyped-call]
                schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER
            )
    fault = next(iter(faults[0].context), faults[0])  # Of several options, the first is usual.
    raise fault_at(text, offset_of(text, fault.absolute_path), _shortened(fault.message))


def violation(schema: str, document: str) -> str:
    """Return why the document is invalid, or nothing."""
    try:
        fault = best_match(validator(schema).iter_errors(json.loads(document)))
    except Exception as error:  # A pattern that Python lacks, an endless $ref, and the like.
        return f"It could not be checked: {_shortened(str(error))}."
    if fault is None:
        return ""
    place = (
        f"At {fault.json_path.removeprefix('$').removeprefix('.')}: " if fault.absolute_path else ""
    )
    return f"{place}{_shortened(fault.message)}."


def _pattern(
    _by: object, pattern: str, value: object, _schema: object
) -> Iterator[ValidationError]:
    """Python's own `re` lacks classes such as `\\p{L}`, which the mask has."""
    if isinstance(value, str) and not regex.search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _shortened(message: str) -> str:
    """A message may quote a whole document. What is wrong with it stands last."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"
