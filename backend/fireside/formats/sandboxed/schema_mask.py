"""From a schema to llguidance's grammar. What that cannot enforce is left out, and named."""

import json
import re
from collections.abc import Iterator
from typing import Any

import regex
from llguidance import LLMatcher

from fireside.formats.places import JsonPath, fault_in_value
from fireside.formats.sandboxed.ecma_pattern import portable
from fireside.formats.sandboxed.schema import named_draft, validator
from fireside.formats.sandboxed.schema_recursion import Untangled
from fireside.values.errors import FormatError

Schema = dict[str, Any]
# One fixed layout: there is no white space to run away into, and separators are forced.
_OPTIONS: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}
_HOLD_DATA = ("const", "default", "enum", "examples", "dependentRequired")
_NAME_SCHEMAS = [
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
]
_ENDLESS = re.compile("circular references|stack level")
_COUNT = re.compile("(min|max)(Items|Length|Properties)")
# Each is harmless in most schemas, so it is left out only if the whole fails with it.
_TROUBLESOME = (
    ("pattern",),
    ("patternProperties",),
    ("multipleOf",),
    ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"),
)


def compile_schema(text: str) -> tuple[str, list[str]]:
    """Return the grammar, and the keywords that it does not enforce."""
    schema, unenforced = enforceable(text)
    return _grammar(schema), unenforced


def enforceable(text: str) -> tuple[Schema, list[str]]:
    """Return the schema as llguidance accepts it, and the keywords that it does not enforce."""
    validator(text)
    schema = json.loads(text)
    if schema is False:
        raise FormatError("The schema is false, which allows no document.")
    schema = {} if schema is True else schema
    if "properties" in schema and not schema.keys() & {"const", "enum"}:
        # Without a type, JSON Schema would also accept a bare number or string.
        schema.setdefault("type", "object")
    parts = list(_subschemas(schema, ()))
    for _, part in parts:
        _modernize(part)
        _translate_patterns(part)
    unenforced: list[str] = []
    usable, failed, messages = _try_untangled(schema, unenforced)
    if failed:
        for path, part in parts:
            _require_sound_pattern(text, path, part)
            unenforced += _relax(part)
        usable, failed, messages = _try_untangled(schema, unenforced)
    if failed:
        raise _refusal(text, parts, messages[0])
    unenforced += (keyword for message in messages for keyword in _keywords_in(message))
    return usable, list(dict.fromkeys(unenforced))


def _grammar(schema: Schema) -> str:
    return LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=_OPTIONS)


def _try(schema: Schema) -> tuple[bool, list[str]]:
    return LLMatcher.validate_grammar_with_warnings(_grammar(schema))


def _try_untangled(schema: Schema, unenforced: list[str]) -> tuple[Schema, bool, list[str]]:
    """Also return the schema that was tried last, and add what it lacks to `unenforced`."""
    usable, (failed, messages) = schema, _try(schema)
    for is_loose in (False, True):
        if failed and _ENDLESS.search(messages[0]):
            untangled = Untangled(schema, is_loose=is_loose)
            usable, (failed, messages) = untangled.schema, _try(untangled.schema)
            unenforced += untangled.left_out
    return usable, failed, messages


def _subschemas(schema: object, path: JsonPath) -> Iterator[tuple[JsonPath, Schema]]:
    if isinstance(schema, list):
        for index, each in enumerate(schema):
            yield from _subschemas(each, (*path, index))
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _NAME_SCHEMAS and isinstance(value, dict):
                for name, each in value.items():
                    yield from _subschemas(each, (*path, key, name))
            elif key not in _HOLD_DATA:  # A $ref may point under any other name.
                yield from _subschemas(value, (*path, key))


def _modernize(part: Schema) -> None:
    """Rewrite what llguidance reads in only one spelling. It knows drafts 4 and later."""
    # llguidance's own options could allow white space that the fixed layout forbids.
    part.pop("x-guidance", None)
    part |= {
        key: int(it) for key, it in part.items() if _COUNT.fullmatch(key) and type(it) is float
    }
    if "draft-03" in str(part.get("$schema")) or not named_draft(part):
        part.pop("$schema", None)
    if "divisibleBy" in part:
        part["multipleOf"] = part.pop("divisibleBy")
    if part.get("type") == "any":
        del part["type"]
    if isinstance(part.get("required"), bool):
        del part["required"]
    properties = part.get("properties")
    for name, each in properties.items() if isinstance(properties, dict) else ():
        if isinstance(each, dict) and each.get("required") is True:
            part.setdefault("required", []).append(name)


def _translate_patterns(part: Schema) -> None:
    if isinstance(pattern := part.get("pattern"), str):
        part["pattern"] = portable(pattern)
    if isinstance(patterns := part.get("patternProperties"), dict):
        part["patternProperties"] = {portable(key): each for key, each in patterns.items()}


def _require_sound_pattern(text: str, path: JsonPath, part: Schema) -> None:
    try:
        regex.compile(str(part.get("pattern", "")))
    except regex.error as error:
        cause = str(error).partition(" at position")[0]  # That is in the translated pattern.
        message = f"This is not a regular expression: {cause}"
        raise fault_in_value(text, (*path, "pattern"), message) from None


def _relax(part: Schema) -> Iterator[str]:
    for keys in _TROUBLESOME:
        alone = {key: part[key] for key in keys if key in part}
        if isinstance(patterns := alone.get("patternProperties"), dict):
            alone["patternProperties"] = dict.fromkeys(patterns, True)
        if alone and (verdict := _try(alone))[0] and "Unsatisfiable" not in verdict[1][0]:
            # Without the patterns, `additionalProperties` would forbid the keys they allowed.
            if patterns:
                part.pop("additionalProperties", None)
            for key in alone:
                del part[key]
                yield key


def _refusal(text: str, parts: list[tuple[JsonPath, Schema]], message: str) -> FormatError:
    cause = message.partition("\n")[0]
    for path, part in parts:
        target, is_remote = str(part.get("$ref", "")), cause.startswith("Resource")
        address, _, fragment = target.partition("#")
        sought = address.lstrip("./") if is_remote else fragment
        if sought and f"{sought}'" in cause:
            why = (
                "is outside this schema, and nothing is fetched" if is_remote else "does not exist"
            )
            return fault_in_value(text, (*path, "$ref"), f"{target} {why}")
    for path, part in reversed(parts):  # The last that fails alone is one of the innermost.
        failed, messages = _try(part)
        if failed and messages[0].partition(":")[0] == cause.partition(":")[0]:
            return fault_in_value(text, path, messages[0].partition("\n")[0])
    return FormatError(f"The schema cannot be used: {cause}.")


def _keywords_in(warning: str) -> list[str]:
    if warning.startswith("Unimplemented keys"):
        return re.findall(r'"(.+?)"', warning)
    if unknown := re.match(r"Unknown format: (.*?)( \(\d+ times\))?$", warning):
        return [f"format “{unknown[1]}”"]
    first = warning.partition(" ")[0]
    return ["minProperties", "maxProperties"] if first == "min/maxProperties" else [first]
