"""Writing a grammar in llguidance's Lark, a rule at a time."""

import json
import re
from collections.abc import Callable, Iterable, Mapping

from fireside.call_syntax.patterns import ID, INDEX, PLACEHOLDER, filled
from fireside.call_syntax.raw_strings import raw_string_regexes
from fireside.call_syntax.schema import Schema

ANY_KEY = r'/[^\s\x00-\x1f<>"=:,(){}\/][^\x00-\x1f<>"=:,(){}]{0,63}/'
"""A key that the model chooses. It has no sign that ends a key in any notation."""
_ANY_TEXT = "/(?s:.*)/"
# Only this spelling lets llguidance see at once that a complement of it is empty. With any text,
# it would try each length that a string may have, and give up.
_ANY_BYTES = r"(~/[^\s\S]/)"
_MOST_COUNTED = 64  # A rule's parameter has that many bits.
_WRITTEN_BY_THE_MODEL = {ID: "/[A-Za-z0-9]{9}/", INDEX: "/[0-9]{1,3}/"}


class Lark:
    """Each method returns an expression, and adds the rules that this refers to."""

    def __init__(self, specials: Mapping[str, int]) -> None:
        """`specials` are the vocabulary's control tokens, as far as the syntax spells them."""
        self._specials = specials
        longest_first = sorted(specials, key=len, reverse=True)
        self._special = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        self._names: dict[str, str] = {}
        self._rules: list[str] = []

    def grammar(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._rules])

    def rule(self, key: str, body: Callable[[], str], prefix: str = "rule") -> str:
        """Return the one rule for `key`. Its body may refer to it, as a recursive schema does."""
        if key not in self._names:
            name = self._names[key] = f"{prefix}_{len(self._names)}"
            self._rules.append(f"{name}: {body()}")
        return self._names[key]

    def markup(self, pattern: str, values: dict[str, str] | None = None) -> str:
        """Return a template's markup. What fills its placeholders is never a control token."""
        parts = []
        for at, part in enumerate(self._special.split(pattern)):
            if at % 2:
                parts.append(f"<[{self._specials[part]}]>")
                continue
            for each in filter(None, PLACEHOLDER.split(filled(part, values or {}))):
                is_open = PLACEHOLDER.fullmatch(each)
                parts.append(_WRITTEN_BY_THE_MODEL.get(each, ANY_KEY) if is_open else literal(each))
        return " ".join(parts)

    def json(self, schema: Schema, separators: tuple[str, str] = (", ", ": ")) -> str:
        """Return JSON in one fixed layout, so that there is no white space to run away into."""
        options = {"whitespace_flexible": False, "lenient": True}
        layout = {"item_separator": separators[0], "key_separator": separators[1]}
        text = json.dumps(schema.standalone() | {"x-guidance": options | layout})
        return self.rule(text, lambda: f"%json {text}")

    def raw_string(self, schema: Schema, closing: str, values: dict[str, str] | None = None) -> str:
        """Return a string without escapes, and the marker that closes it, which it cannot hold."""
        pattern = closing.strip()
        space, marker = closing[: closing.index(pattern)], filled(pattern, values or {})
        limits = raw_string_regexes(schema.node)
        if "enum" in schema.node:
            texts = [each for each in schema.node["enum"] if marker not in each] or [""]
            limits = [one_of(map(literal, texts))]
        unclosed = f"~({_ANY_TEXT} {literal(marker)} {_ANY_BYTES})"
        body = " & ".join([*(limits or [_ANY_TEXT]), unclosed])

        def ending_in(text: str) -> str:
            # One terminal, since the lexer would otherwise take the marker's start for the string.
            lexeme = f"({body}) {literal(space + text if limits else text)}"
            return self.rule(lexeme, lambda: lexeme, "TEXT")

        first, *others = self._special.split(pattern, 1)
        if not others:
            return ending_in(marker)
        rest = self.markup("".join(others), values)
        lead = filled(first, values or {})
        may_be_empty = not (lead or (limits and space)) and _allows_nothing(schema)
        return one_of([f"{ending_in(lead)} {rest}", *[rest] * may_be_empty, ending_in(marker)])

    def entries(
        self, schema: Schema, entry: Callable[[str | None, Schema], str], separator: str
    ) -> str:
        """Return an object's parameters in any order, with all that are required.

        `entry` gets a key, or `None` where the model may choose it, and the value's schema.
        """
        parameters, between = schema.parameters, self.markup(separator)
        if not parameters:
            others = schema.other_values
            return _repeated(entry(None, others), between) if others else '""'
        required = [entry(it.key, it.schema) for it in parameters if it.is_required]
        optional = [entry(it.key, it.schema) for it in parameters if not it.is_required]
        # A bit for each keeps it from coming twice. Those that get none come last, or may repeat.
        counted = [*required, *optional][:_MOST_COUNTED]
        last = " ".join(f"{between} {each}" for each in required[_MOST_COUNTED:]) or '""'
        uncounted = optional[max(0, _MOST_COUNTED - len(required)) :]
        name = self._names[f"entries {len(self._names)}"] = f"entries_{len(self._names)}"
        needed = min(len(required), _MOST_COUNTED)
        rest = [f"{last} %if is_ones([0:{needed}])" if needed else last]
        rest += (
            f"{between} {each} {name}::set_bit({bit}) %if bit_clear({bit})"
            for bit, each in enumerate(counted)
        )
        rest += (f"{between} {each} {name}::_" for each in uncounted)
        self._rules.append(f"{name}::_: " + "\n  | ".join(rest))
        firsts = [f"{each} {name}::{1 << bit:#x}" for bit, each in enumerate(counted)]
        firsts += (f"{each} {name}::0x0" for each in uncounted)
        return one_of(firsts) + "?" * (not required)


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def one_of(expressions: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(expressions))})"


def items(schema: Schema, item: Callable[[Schema], str], separator: str) -> str:
    """Return an array's items with separators between them, as many as its schema allows."""
    fewest, most = schema.node.get("minItems", 0), schema.node.get("maxItems")
    firsts, others = schema.first_items[:most], schema.other_items
    more = None if most is None else most - len(firsts)
    rest = ""
    if others and more != 0:
        rest = _repeated(item(others), separator, max(1, fewest - len(firsts)), more)
    for at, each in reversed(list(enumerate(firsts, 1))):
        rest = item(each) + (f" ({separator} {rest}){'?' * (fewest <= at)}" if rest else "")
    return f"({rest}){'?' * (not fewest)}" if rest else '""'


def _repeated(item: str, separator: str, fewest: int = 0, most: int | None = None) -> str:
    count = f"{{{max(0, fewest - 1)},{'' if most is None else most - 1}}}"
    return f"({item} {f'({separator} {item}){count}' * (most != 1)})" + "?" * (not fewest)


def _allows_nothing(schema: Schema) -> bool:
    if "enum" in schema.node:
        return "" in schema.node["enum"]
    return not (schema.node.get("minLength") or schema.node.keys() & {"pattern", "format"})
