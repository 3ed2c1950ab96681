"""JSON Schema as the standard has it: is this a schema, and does a document follow it?"""

import functools
import json
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import jsonschema
from jsonschema import _keywords, _utils
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry

from fireside.formats import json_text
from fireside.formats.places import fault_at, fault_in_value
from fireside.formats.sandboxed import ecma_pattern
from fireside.formats.sandboxed.string_formats import format_checker

_DRAFTS = (
    jsonschema.Draft202012Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft4Validator,
    jsonschema.Draft3Validator,
)
# Schemas often mix versions of JSON Schema, so these keywords are enforced in all of them.
_IN_ANY_DRAFT = (
    "allOf anyOf const contains dependencies dependentRequired dependentSchemas if not oneOf "
    "propertyNames"
)
_LONGEST_MESSAGE = 200


def named_draft(schema: object) -> Any:
    is_named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validator_for(schema, None) if is_named else None  # type: ignore[arg-type]


@functools.lru_cache(maxsize=8)
def validator(text: str) -> Any:
    """A schema that names no draft is read as the newest one that it is valid in."""
    schema = json_text.parse(text)
    if not isinstance(schema, dict | bool):
        raise fault_at(text, 0, "A schema is an object, in curly braces")
    named = named_draft(schema)
    faults = []
    for draft in [named] if named else _DRAFTS:
        faults.append(best_match(draft(draft.META_SCHEMA).iter_errors(schema)))
        if faults[-1] is None:
            return _extended(draft, schema)
    # Where the meta-schema has alternatives, the first is the usual form, so report its error.
    fault = next(iter(faults[0].context), faults[0])
    raise fault_in_value(text, fault.absolute_path, _shortened(fault.message))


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


def _extended(draft: Any, schema: Any) -> Any:
    # jsonschema would read a pattern as Python's, not ECMAScript's. This process is ours.
    _keywords.re = _utils.re = ecma_pattern  # type: ignore[attr-defined]
    known = _DRAFTS[1].VALIDATORS | _DRAFTS[0].VALIDATORS | draft.VALIDATORS
    keywords = {name: known[name] for name in _IN_ANY_DRAFT.split()}
    keywords |= dict.fromkeys(("multipleOf", "divisibleBy"), _multiple_of)
    if isinstance(schema, dict):
        schema.pop("$schema", None)  # A $ref to the root would go back to the plain draft.
    # An empty registry: the default one would fetch a $ref from the network.
    return extend(draft, keywords)(schema, registry=Registry(), format_checker=format_checker())  # type: ignore[no-untyped-call]


def _multiple_of(
    _by: object, step: float, value: object, _schema: object
) -> Iterator[ValidationError]:
    """In decimal: as floats, 19.99 is no multiple of 0.01."""
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _shortened(message: str) -> str:
    """A message may quote a whole document. What is wrong with it stands last."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"
