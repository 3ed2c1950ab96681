"""Which formats a remote server can follow, and how it is told of one."""

import json
from typing import Any

from fireside.formats.roots import rooted
from fireside.remote.service import Dialect
from fireside.values.errors import InputError
from fireside.values.format import Constraint, Format, is_json

_NAMES = {"regex": "patterns", "choice": "choices", "gbnf": "GBNF", "lark": "Lark"}


def can_follow(
    dialect: Dialect, constraint: Format | Constraint | None, triggers: tuple[str, ...]
) -> bool:
    if not isinstance(constraint, Format):
        return constraint is None
    return (is_json(constraint.kind) or constraint.kind in dialect.formats) and not triggers


def formats_followed(dialect: Dialect) -> str:
    """Return a sentence that says what `can_follow` allows."""
    *others, last = "JSON", "JSON Schema", *(_NAMES[each] for each in dialect.formats)
    return f"This server follows only {', '.join(others)} and {last}, without triggers."


def format_fields(dialect: Dialect, of: Format) -> dict[str, Any]:
    """Return the fields of a request that ask for a format, one that `can_follow` allows."""
    if is_json(of.kind):
        return {"response_format": _response_format(of)}
    if name := dialect.formats[of.kind]:
        return {"structured_outputs": {name: list(of.choices) or rooted(of)}}
    grammar = f"root ::= {' | '.join(map(_literal, of.choices))}" if of.choices else rooted(of)
    # The grammar holds from the first token, so a thought that the template opened could not end.
    return {"grammar": grammar, **dialect.without_reasoning}


def _response_format(of: Format) -> dict[str, Any]:
    if of.kind == "json":
        return {"type": "json_object"}
    try:
        schema = json.loads(of.text)
    except ValueError as error:
        raise InputError(f"The schema is not JSON: {error}.") from error
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def _literal(text: str) -> str:
    """GBNF lacks some of JSON's escapes."""
    escaped = (f"\\x{ord(it):02x}" if it < " " or it in '"\\' else it for it in text)
    return f'"{"".join(escaped)}"'
