"""The grammar for a reply's calls: listed names, each with the arguments of its own schema."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fireside.call_syntax.lark import Lark, one_of
from fireside.call_syntax.patterns import NAME
from fireside.call_syntax.schema import Schema
from fireside.call_syntax.syntax import CallSyntax

MOST_CALLS = 32
"""In one reply. Small models can go on repeating a call."""
_SPACE = r"/[ \n]{1,3}/?"


def call_grammar(
    syntax: CallSyntax,
    schemas: Mapping[str, dict[str, Any]],
    specials: Mapping[str, int],
    *,
    is_parallel: bool,
) -> str:
    """Return Lark for llguidance. `schemas` are by the tools' names."""
    lark = Lark(specials)
    arguments = {
        name: lark.rule(f"tool {name}", partial(syntax.notation.rule, lark, Schema.of(schema)))
        for name, schema in schemas.items()
    }

    def calls(of: CallSyntax) -> str:
        options = (
            f"{lark.markup(of.head, {NAME: name})} {rule} {lark.markup(of.tail, {NAME: name})}"
            for name, rule in arguments.items()
        )
        call = lark.rule(f"call {of.head}", lambda: one_of(options))
        more = ""
        if is_parallel and of.separator is not None:
            more = f"({lark.markup(of.separator)} {call}){{0,{MOST_CALLS - 1}}}"
        # A model that has begun a new line must still be free to end, and not to call again.
        closing = lark.markup(of.closing) or (_SPACE if more else "")
        return f"{lark.markup(of.opening)} {call} {more} {closing}"

    return lark.grammar(f"{_SPACE} {one_of(map(calls, syntax.variants))}")
