"""Arguments as Gemma 4 writes them: like JSON, but with bare keys and a token for a quote."""

import re
from dataclasses import dataclass

from fireside.call_syntax.cursor import Cursor, Emit, Reading
from fireside.call_syntax.lark import ANY_KEY, Lark, listed, literal, one_of
from fireside.call_syntax.notation import (
    KEYS,
    TEXTS,
    TWO_STRINGS,
    Arguments,
    Sample,
    dumps,
    literal_value,
    read_string,
)
from fireside.call_syntax.schema import Schema


@dataclass(frozen=True)
class QuotedNotation:
    """`{city:<|"|>Lyon<|"|>}`"""

    quote: str

    def write(self, arguments: Arguments) -> str:
        return f"{{{','.join(f'{key}:{self._write(it)}' for key, it in arguments.items())}}}"

    def rule(self, lark: Lark, schema: Schema) -> str:
        def options() -> str:
            return one_of(self._typed_rule(lark, each) for each in schema.options())

        return lark.rule(f"value {dumps(schema.standalone())}", options)

    def read(self, cursor: Cursor, schema: Schema, emit: Emit) -> Reading[None]:
        if (yield from cursor.take(self.quote)) is not None:
            yield from read_string(cursor, self.quote, emit)
            return
        for opening, closing in ("{}", "[]"):
            if (yield from cursor.take(opening)) is not None:
                emit(opening)
                separator = ""
                while (yield from cursor.take(closing)) is None:
                    emit(separator)
                    if opening == "{":
                        key = yield from cursor.until(":")
                        emit(f"{dumps(key.replace(self.quote, '').strip())}: ")
                    yield from self.read(cursor, schema, emit)
                    yield from cursor.take(",")
                    separator = ", "
                emit(closing)
                return
        emit(dumps(literal_value((yield from cursor.balanced(",]}")))))

    def _write(self, value: object) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(self._write, value))}]"
        if isinstance(value, dict):
            return self.write(value)
        return f"{self.quote}{value}{self.quote}" if isinstance(value, str) else dumps(value)

    def _typed_rule(self, lark: Lark, schema: Schema) -> str:
        def entry(key: str | None, value: Schema) -> str:
            name = f'{ANY_KEY} ":"' if key is None else literal(f"{key}:")
            return f"{name} {self.rule(lark, value)}"

        match schema.type:
            case "string":
                return f"{lark.markup(self.quote)} {lark.raw_string(schema, self.quote)}"
            case "object":
                return f'"{{" {lark.entries(schema, entry, ",")} "}}"'
            case "array":
                return f'"[" {listed(self.rule(lark, schema.items), literal(","), schema)} "]"'
        return lark.json(schema)


def learn(sample: Sample) -> QuotedNotation | None:
    found = re.match(rf"\{{{KEYS[0]}:(<.+?>){TEXTS[0]}\1,{KEYS[1]}:", sample(TWO_STRINGS))
    return QuotedNotation(found[1]) if found else None
