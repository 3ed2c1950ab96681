"""Compiling the grammar for a reply's tool calls."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from llguidance import LLMatcher

from fireside.call_syntax.grammar import call_grammar
from fireside.call_syntax.syntax import CallSyntax
from fireside.formats.places import JsonValueError
from fireside.formats.sandboxed.grammar import on_a_small_stack
from fireside.formats.sandboxed.schema_mask import enforceable
from fireside.values.errors import FormatError, ToolSchemaError
from fireside.values.tools import Tool


def compile_calls(
    syntax: CallSyntax, tools: Sequence[Tool], specials: Mapping[str, int], is_parallel: bool
) -> str:
    def grammar(schemas: dict[str, dict[str, Any]]) -> tuple[str, str]:
        """Also return what is wrong with it."""
        lark = call_grammar(syntax, schemas, specials, is_parallel=is_parallel)
        text = LLMatcher.grammar_from_lark(lark)
        failed, messages = LLMatcher.validate_grammar_with_warnings(text)
        return text, messages[0].partition("\n")[0][:200] if failed else ""

    def compiled() -> str:
        schemas = {each.name: _enforceable(each.name, each.schema) for each in tools}
        text, fault = grammar(schemas)
        if fault:  # A schema that is sound may still not go into this syntax.
            hard = {name: _outline(it) for name, it in schemas.items() if grammar({name: it})[1]}
            text, fault = grammar(schemas | hard)
        if fault:
            raise ToolSchemaError(f"The tools cannot be used: {fault}.")
        return text

    return on_a_small_stack(compiled)


def check_parameters(tool: Tool) -> None:
    on_a_small_stack(lambda: _enforceable(tool.name, tool.schema))


@functools.lru_cache(maxsize=1024)
def _enforceable(name: str, schema: str) -> dict[str, Any]:
    try:
        return enforceable(schema)[0]
    except FormatError as error:
        why = error.by_path if isinstance(error, JsonValueError) else error
        raise ToolSchemaError(f"The parameters of the tool {name} cannot be used. {why}") from None


def _outline(schema: dict[str, Any]) -> dict[str, Any]:
    """Return only the parameters' names and types. The rest is checked in the finished call."""
    properties = {
        key: {"type": each["type"]} if isinstance(each, dict) and "type" in each else {}
        for key, each in schema.get("properties", {}).items()
    }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
