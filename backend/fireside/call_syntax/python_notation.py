"""Arguments as those of a call in Python."""

import re
from dataclasses import dataclass

from fireside.call_syntax.cursor import Cursor, Emit, Reading
from fireside.call_syntax.lark import ANY_KEY, Lark, literal, one_of
from fireside.call_syntax.notation import (
    KEYS,
    PYTHON_WORDS,
    TEXTS,
    TWO_STRINGS,
    Arguments,
    Sample,
    dumps,
    literal_value,
)
from fireside.call_syntax.schema import Schema

_LIMITS = ("minLength", "maxLength", "pattern", "format")
_IN_SINGLE_QUOTES = r"""/'(?:[^'\\\x00-\x1f]|\\['"\\nrt])*'/"""


@dataclass(frozen=True)
class PythonNotation:
    """`(city="Lyon")`. Any value may be written as JSON too."""

    quote: str = '"'

    def write(self, arguments: Arguments) -> str:
        return f"({', '.join(f'{key}={self._write(it)}' for key, it in arguments.items())})"

    def rule(self, lark: Lark, schema: Schema) -> str:
        def entry(key: str | None, value: Schema) -> str:
            in_python = [it for each in value.options() for it in self._python_values(each)]
            name = f'{ANY_KEY} "="' if key is None else literal(f"{key}=")
            return f"{name} {one_of([lark.json(value), *in_python])}"

        return f'"(" {one_of(lark.entries(each, entry, ", ") for each in schema.options())} ")"'

    def read(self, cursor: Cursor, schema: Schema, emit: Emit) -> Reading[None]:
        yield from cursor.expect("(")
        emit("{")
        separator = ""
        while (yield from cursor.take(")")) is None:
            key = yield from cursor.until("=")
            emit(f"{separator}{dumps(key.strip())}: ")
            emit(dumps(literal_value((yield from cursor.balanced(",)")))))
            yield from cursor.take(",")
            separator = ", "
        emit("}")

    def _write(self, value: object) -> str:
        is_python = isinstance(value, bool | None) or (isinstance(value, str) and self.quote == "'")
        return repr(value) if is_python else dumps(value)

    def _python_values(self, schema: Schema) -> list[str]:
        if "enum" in schema.node:
            return [literal(self._write(each)) for each in schema.node["enum"]]
        if schema.type == "string" and schema.node.keys().isdisjoint(_LIMITS):
            return [_IN_SINGLE_QUOTES]
        return list(map(literal, PYTHON_WORDS.get(schema.type, ())))


def learn(sample: Sample) -> PythonNotation | None:
    found = re.match(rf"""\({KEYS[0]}=(["']){TEXTS[0]}""", sample(TWO_STRINGS))
    return PythonNotation(found[1]) if found else None
