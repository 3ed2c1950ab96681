"""What each way of writing a call's arguments must provide, and what they share."""

import ast
import json
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from fireside.call_syntax.cursor import Cursor, Emit, MismatchError, Reading
from fireside.call_syntax.lark import Lark
from fireside.call_syntax.schema import Schema

Arguments = Mapping[str, Any]
Sample = Callable[[Arguments], str]
"""Returns how a template renders a call with these arguments, from after the tool's name."""
KEYS, TEXTS = ("probekey1", "probekey2"), ("probevalue1", "probevalue2")
"""For a `Sample`."""
TWO_STRINGS = dict(zip(KEYS, TEXTS, strict=True))
_LARGEST = sys.float_info.max
PYTHON_WORDS = {"boolean": ("True", "False"), "null": ("None",)}


class Notation(Protocol):
    """A way of writing arguments. Its module's `learn` finds it in what a template renders."""

    def write(self, arguments: Arguments) -> str: ...

    def rule(self, lark: Lark, schema: Schema) -> str:
        """Return the grammar for the arguments of one tool."""

    def read(self, cursor: Cursor, schema: Schema, emit: Emit) -> Reading[None]:
        """Read the arguments, and emit them as JSON text while they come."""


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def loads(text: str) -> Any:
    """Read JSON. Its grammar has numbers beyond any float, and those become the largest."""
    return json.loads(text, parse_float=lambda it: max(-_LARGEST, min(float(it), _LARGEST)))


def literal_value(text: str) -> Any:
    """Return the value that JSON or a Python literal stands for."""
    try:
        return loads(text)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):  # Of escapes that Python lacks.
                return json.loads(json.dumps(ast.literal_eval(text.strip())))
        except (ValueError, SyntaxError, TypeError, MemoryError) as error:
            raise MismatchError from error


def read_string(cursor: Cursor, closing: str, emit: Emit, padding: str = "") -> Reading[None]:
    """Read a string that has no escapes, and emit it as JSON."""
    emit('"')
    yield from cursor.until(closing, lambda text: emit(dumps(text)[1:-1]), padding)
    emit('"')
