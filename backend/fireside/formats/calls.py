"""The grammar that holds a reply's tool calls to their schemas, and the check of finished ones."""

from collections.abc import Mapping, Sequence

from fireside.call_syntax.syntax import CallSyntax
from fireside.formats.check import shared_helper, violation
from fireside.values.cancel import Cancel
from fireside.values.format import Format
from fireside.values.tools import Tool, ToolCall

_MOST_KEPT = 8
_grammars: dict[object, str] = {}


def grammar_for_calls(
    syntax: CallSyntax,
    tools: tuple[Tool, ...],
    specials: Mapping[str, int],
    cancel: Cancel,
    *,
    is_parallel: bool,
) -> str:
    """Compile it in the helper process. A `FormatError` names any tool that is at fault."""
    used = {text: token for text, token in specials.items() if syntax.spells(text)}
    key = (syntax, tools, tuple(used.items()), is_parallel)
    if not (grammar := _grammars.get(key)):
        arguments = (syntax, tools, used, is_parallel)
        grammar = str(shared_helper().call("calls.compile_calls", *arguments, cancel=cancel))
        if len(_grammars) >= _MOST_KEPT:
            _grammars.clear()
        _grammars[key] = grammar
    return grammar


def check_parameters(tool: Tool, cancel: Cancel) -> None:
    """Raise the `FormatError` that a grammar with this tool would."""
    shared_helper().call("calls.check_parameters", tool, cancel=cancel)


def call_violation(calls: Sequence[ToolCall], tools: Sequence[Tool], cancel: Cancel) -> str:
    """Return how a call breaks its schema, in a keyword that no grammar can enforce."""
    schemas = {each.name: each.schema for each in tools}
    for call in calls:
        if problem := violation(Format.json_schema(schemas[call.name]), call.text, cancel):
            return f"The call of {call.name} breaks its schema. {problem}"
    return ""
