"""Arguments as Gemma 4 writes them: like JSON, but with bare keys and a token for a quote."""

import re
from dataclasses import dataclass

from fireside.call_syntax.cursor import Cursor, Emit, Reading
from fireside.call_syntax.lark import ANY_KEY, Lark, items, literal, one_of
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
from fireside.call_syntax.patterns import KEY, filled
from fireside.call_syntax.schema import Schema

_BARE_KEY = re.compile(r"[^\s:,}][^:]*(?<!\s)")


@dataclass(frozen=True)
class QuotedNotation:
    """`{city:<|"|>Lyon<|"|>}`"""

    quote: str

    def write(self, arguments: Arguments) -> str:
        entries = (
            filled(self._key_pattern(key), {KEY: key}) + self._write(value)
            for key, value in arguments.items()
        )
        return f"{{{','.join(entries)}}}"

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
                        emit(dumps((yield from self._read_key(cursor))) + ": ")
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

    def _key_pattern(self, key: str) -> str:
        return f"{KEY}:" if _BARE_KEY.fullmatch(key) else f"{self.quote}{KEY}{self.quote}:"

    def _key_rule(self, lark: Lark, key: str | None) -> str:
        if key is None:
            return f'{ANY_KEY} ":"'
        return lark.markup(self._key_pattern(key), {KEY: key})

    def _read_key(self, cursor: Cursor) -> Reading[str]:
        if (yield from cursor.take(self.quote)) is None:
            return (yield from cursor.until(":")).strip()
        key = yield from cursor.until(self.quote)
        yield from cursor.expect(":")
        return key

    def _typed_rule(self, lark: Lark, schema: Schema) -> str:
        def entry(key: str | None, value: Schema) -> str:
            return f"{self._key_rule(lark, key)} {self.rule(lark, value)}"

        match schema.type:
            case "string":
                return f"{lark.markup(self.quote)} {lark.raw_string(schema, self.quote)}"
            case "object":
                return f'"{{" {lark.entries(schema, entry, ",")} "}}"'
            case "array":
                listed = items(schema, lambda item: self.rule(lark, item), literal(","))
                return f'"[" {listed} "]"'
        return lark.json(schema)


def learn(sample: Sample) -> QuotedNotation | None:
    found = re.match(rf"\{{{KEYS[0]}:(<.+?>){TEXTS[0]}\1,{KEYS[1]}:", sample(TWO_STRINGS))
    return QuotedNotation(found[1]) if found else None
