"""Arguments as a JSON object, whether the tool's name stands in the JSON around it or outside."""

import json
import re
from dataclasses import dataclass

from fireside.call_syntax.cursor import Cursor, Emit, Reading
from fireside.call_syntax.lark import Lark, literal
from fireside.call_syntax.notation import KEYS, TEXTS, TWO_STRINGS, Arguments, Sample, dumps
from fireside.call_syntax.schema import Schema


@dataclass(frozen=True)
class JsonNotation:
    """`{"city": "Lyon"}`"""

    separators: tuple[str, str] = (", ", ": ")

    def write(self, arguments: Arguments) -> str:
        return json.dumps(arguments, ensure_ascii=False, separators=self.separators)

    def rule(self, lark: Lark, schema: Schema) -> str:
        def entry(key: str | None, value: Schema) -> str:
            return f"{literal(dumps(key) + self.separators[1])} {lark.json(value, self.separators)}"

        if not schema.is_plain_object:
            return lark.json(schema, self.separators)
        # llguidance's JSON would fix the order of the keys, and a skipped one could not come later.
        return f'"{{" {lark.entries(schema, entry, self.separators[0])} "}}"'

    def read(self, cursor: Cursor, schema: Schema, emit: Emit) -> Reading[None]:
        yield from cursor.expect("{")
        emit("{")
        yield from cursor.balanced("}", emit)
        yield from cursor.expect("}")
        emit("}")


def learn(sample: Sample) -> JsonNotation | None:
    found = re.search(rf'"{KEYS[0]}"(: ?)"{TEXTS[0]}"(,\s*)"{KEYS[1]}"', sample(TWO_STRINGS))
    return JsonNotation((", " if found[2] != "," else ",", found[1])) if found else None
