"""The constraint that a request asks for, in any of the fields that servers have for one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fireside.serving import schema
from fireside.values.errors import FieldError, FormatError
from fireside.values.format import Format
from fireside.values.json_fields import missing, read_options, unsupported

_ANY_OBJECT = {"type": "object"}


class ReplyFormat(NamedTuple):
    """A constraint, the field that gave it, and what the model is told of it."""

    constraint: Format | None = None
    param: str = ""
    description: str = ""


def reply_format(body: schema.Body, text_format: schema.Json | None = None) -> ReplyFormat:
    """Return the one format of a request. `text_format` is the `text.format` of a response."""
    outputs = read_options(
        body.structured_outputs,
        schema.StructuredOutputs,
        "structured_outputs",
        {"structural_tag": ()},
    )
    sources: dict[str, tuple[Callable[[Any], Format], object]] = {
        "json_schema": (Format.json_schema, body.json_schema),
        # Clients of llama.cpp send an empty grammar for none.
        "grammar": (Format.gbnf, body.grammar if body.grammar.strip() else None),
        "structured_outputs.json": (Format.json_schema, outputs.json),
        "structured_outputs.json_object": (
            Format.json_schema,
            _ANY_OBJECT if outputs.json_object else None,
        ),
        "structured_outputs.regex": (Format.regex, outputs.regex),
        "structured_outputs.choice": (Format.choice, outputs.choice),
        "structured_outputs.grammar": (Format.gbnf, outputs.grammar),
        "structured_outputs.lark": (Format.lark, outputs.lark),
    }
    formats = [
        _openai_format(body.response_format, "response_format"),
        _openai_format(text_format or {}, "text.format"),
        *(_made(make, source, param) for param, (make, source) in sources.items()),
    ]
    first, *others = [each for each in formats if each.constraint] or [ReplyFormat()]
    if others:
        raise unsupported(f"{others[0].param} together with {first.param}", others[0].param)
    return first


def _openai_format(value: schema.Json, place: str) -> ReplyFormat:
    wanted = read_options(value, schema.ResponseFormat, place)
    given, description, inner = wanted.schema, wanted.description, f"{place}.json_schema"
    if wanted.json_schema is not None:
        if wanted.type != "json_schema":
            raise unsupported(f"{inner} unless {place}.type is 'json_schema'", inner)
        about = read_options({"schema": given} | wanted.json_schema, schema.JsonSchema, inner)
        given, description = about.schema, about.description
    if given is None and wanted.type == "json_schema":
        raise missing(f"{inner if place == 'response_format' else place}.schema")
    if given is not None and wanted.type == "text":
        raise unsupported(f"{place}.schema while {place}.type is 'text'", f"{place}.schema")
    if wanted.type == "json_object":
        given = given or _ANY_OBJECT
    return _made(Format.json_schema, given, place)._replace(description=description)


def _made(make: Callable[[Any], Format], source: object, param: str) -> ReplyFormat:
    try:
        return ReplyFormat() if source is None else ReplyFormat(make(source), param)
    except FormatError as error:
        raise FieldError(str(error), param, None) from error
