"""Arguments with a pair of tags around each, and strings as they are."""

import itertools
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fireside.call_syntax.cursor import Cursor, Emit, MismatchError, Reading
from fireside.call_syntax.lark import Lark, items, literal, one_of
from fireside.call_syntax.notation import (
    KEYS,
    PYTHON_WORDS,
    TEXTS,
    TWO_STRINGS,
    Arguments,
    Sample,
    dumps,
    literal_value,
    read_string,
)
from fireside.call_syntax.patterns import KEY, filled, shared_atoms
from fireside.call_syntax.schema import TYPES, Schema, has_type, type_of

_CDATA = "<![CDATA["
_LIKE_MARKUP = re.compile(r'[<>"\n]|^[/\s]|\s$')
# Python would also read "1,000" as a tuple, and "12 # left" as a number.
_LIKE_A_VALUE = re.compile(r"(?s:\[.*\]|\{.*\})|[-0-9.eE+]+|[Tt]rue|[Ff]alse|None|null")
_SAMPLES = dict(zip(TYPES, (TEXTS[0], 7, True, None, [TEXTS[0]], {KEYS[1]: TEXTS[0]}), strict=True))


@dataclass(frozen=True)
class TaggedNotation:
    """`<parameter=city>Lyon</parameter>`"""

    openings: tuple[str, ...]
    """For each of `TYPES`, since some templates name the type in the tag."""
    closing: str
    item: str = ""
    """The key of an array's items, where arrays and objects are made of tags too."""
    has_python_words: bool = False
    has_cdata: bool = False
    """Whether a string may stand in XML's `<![CDATA[` and `]]>`."""

    def write(self, arguments: Arguments) -> str:
        return "".join(self._write(key, value) for key, value in arguments.items())

    def rule(self, lark: Lark, schema: Schema) -> str:
        return one_of(self._entries(lark, each) for each in schema.options())

    def read(self, cursor: Cursor, schema: Schema, emit: Emit) -> Reading[None]:
        emit("{")
        separator = ""
        while entry := (yield from self._open(cursor, schema)):
            key, opening = entry
            emit(f"{separator}{dumps(key)}: ")
            yield from self._read_value(cursor, key, opening, schema.value_of(key), emit)
            separator = ", "
        emit("}")

    def _opening(self, of_type: str) -> str:
        return self.openings[TYPES.index("number" if of_type == "integer" else of_type)]

    def _write(self, key: str, value: Any) -> str:
        text = value if isinstance(value, str) else dumps(value)
        if self.item and isinstance(value, list):
            text = "".join(self._write(self.item, each) for each in value)
        elif self.item and isinstance(value, dict):
            text = self.write(value)
        opening, closing = (
            filled(it, {KEY: key}) for it in (self._opening(type_of(value)), self.closing)
        )
        return opening + text + closing

    def _entries(self, lark: Lark, schema: Schema) -> str:
        return lark.entries(schema, lambda key, value: self._entry(lark, key, value), "")

    def _entry(self, lark: Lark, key: str | None, schema: Schema) -> str:
        # A closing tag could not repeat a key that the model has chosen.
        values = {KEY: key or "value"} if key or KEY in self.closing else {}

        def options() -> str:
            return one_of(
                f"{lark.markup(self._opening(each.type), values)} {self._value(lark, each, values)}"
                for each in schema.options()
            )

        return lark.rule(f"entry {values} {dumps(schema.standalone())}", options)

    def _value(self, lark: Lark, schema: Schema, values: dict[str, str]) -> str:
        if schema.type == "string":
            return lark.raw_string(schema, self.closing, values)
        if self.item and schema.type == "array":
            value = items(schema, lambda item: self._entry(lark, self.item, item), "")
        elif self.item and schema.type == "object":
            value = self._entries(lark, schema)
        else:
            is_free = self.has_python_words and "enum" not in schema.node
            words = PYTHON_WORDS.get(schema.type, ()) if is_free else ()
            value = one_of([lark.json(schema), *map(literal, words)])
        return f"{value} {lark.markup(self.closing, values)}"

    def _open(self, cursor: Cursor, schema: Schema) -> Reading[tuple[str, str] | None]:
        """Read a parameter's opening tag if one comes next, and return its key and its pattern."""
        for key in _keys_like_markup(schema):
            for opening in self.openings:
                if (yield from cursor.skip(filled(opening, {KEY: key}))):
                    return key, opening
        for opening in dict.fromkeys(self.openings):
            if found := (yield from cursor.take(opening)):
                yield from cursor.skip(opening[len(opening.rstrip()) :])
                return found["key"], opening
        return None

    def _read_value(
        self, cursor: Cursor, key: str, opening: str, schema: Schema, emit: Emit
    ) -> Reading[None]:
        closing = filled(self.closing, {KEY: key})
        types = {each for each in schema.types if self._opening(each) == opening} or {*TYPES}
        may_nest = self.item and types & {"array", "object"}
        if self.has_cdata and "string" in types and (yield from cursor.skip(_CDATA)):
            yield from read_string(cursor, closing, emit, padding="]]>")
        elif types == {"string"}:
            yield from read_string(cursor, closing, emit)
        elif may_nest and (first := (yield from self._open(cursor, schema))):
            yield from self._read_nested(cursor, first, schema, emit)
            yield from cursor.expect(closing)
        else:
            # A string within JSON may hold the closing tag.
            text = "" if "string" in types else (yield from cursor.balanced(closing.lstrip()[0]))
            text += yield from cursor.until(closing)
            emit(dumps(_typed(text, schema, types)))

    def _read_nested(
        self, cursor: Cursor, entry: tuple[str, str] | None, schema: Schema, emit: Emit
    ) -> Reading[None]:
        arrays = [each for each in schema.options() if each.type == "array"]
        is_array = bool(arrays and entry and entry[0] == self.item)
        separator, indexes = "[" if is_array else "{", itertools.count()
        while entry:
            key, opening = entry
            emit(separator if is_array else f"{separator}{dumps(key)}: ")
            value = arrays[0].item_at(next(indexes)) if is_array else schema.value_of(key)
            yield from self._read_value(cursor, key, opening, value, emit)
            separator, entry = ", ", (yield from self._open(cursor, schema))
        emit("]" if is_array else "}")


def learn(sample: Sample) -> TaggedNotation | None:
    found = re.fullmatch(
        rf".*?{KEYS[0]}(.*?){TEXTS[0]}(.*?){KEYS[1]}\1{TEXTS[1]}(.*)",
        sample(TWO_STRINGS),
        re.DOTALL,
    )
    if not found:
        return None
    between, after = found[2].replace(KEYS[0], KEY), found[3].replace(KEYS[1], KEY)
    closing = shared_atoms(between, after).rstrip()
    if KEY in closing:
        closing = closing[: closing.index(KEY) + len(f"{KEY}>")]
    if not closing:
        return None
    before_key = between.removeprefix(closing)
    rendered = {name: sample({KEYS[0]: it}).partition(KEYS[0])[2] for name, it in _SAMPLES.items()}
    item = re.match(rf"{re.escape(found[1] + before_key)}(\w+)", rendered["array"])
    return TaggedNotation(
        tuple(before_key + KEY + _after_key(found[1], rendered[each]) for each in TYPES),
        closing,
        item[1] if item else "",
        has_python_words="True" in rendered["boolean"],
        has_cdata=_CDATA in sample({KEYS[0]: "<"}),
    )


def _after_key(for_a_string: str, rendered: str) -> str:
    """Return the rest of an opening tag, in which a word such as `string` may be another."""
    found = re.match(re.sub(r"\w+", r"\\w+", re.escape(for_a_string)), rendered)
    return found[0] if found else for_a_string


def _keys_like_markup(schema: Schema) -> list[str]:
    """Return the keys that no pattern could tell from the tag around them, longest first."""
    keys = (it.key for each in schema.options() for it in each.parameters)
    return sorted(filter(_LIKE_MARKUP.search, keys), key=len, reverse=True)


def _typed(text: str, schema: Schema, types: set[str]) -> Any:
    """Return the value that a parameter's text stands for. Only the schema can tell its type."""
    if "string" not in types:
        if text.strip():
            return literal_value(text)
        return [] if "array" in types else {} if "object" in types else None
    is_listed = any(text in each.node.get("enum", ()) for each in schema.options())
    if not is_listed and _LIKE_A_VALUE.fullmatch(text.strip()):
        with suppress(MismatchError):
            value = literal_value(text)
            if any(has_type(value, each) for each in types):
                return value
    return text
