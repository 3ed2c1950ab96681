"""Rewriting a schema in which a recursive `$ref` is combined with other keywords.

llguidance can refer to a definition that it is still reading, but cannot combine one with anything.
So each combination becomes a definition of its own, with what it refers to written out in it.
"""

from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

_BRANCHES = ("allOf", "anyOf", "oneOf")
_BY_NAME = ("properties", "patternProperties")
_CHILDREN = ("items", "prefixItems", "additionalItems", "additionalProperties")
_NO_RULE = {
    *("$anchor", "$comment", "$defs", "$id", "$schema", "definitions", "id"),
    *("default", "deprecated", "description", "examples", "readOnly", "title", "writeOnly"),
}


class Untangled:
    """The rewritten `schema`, and the keywords that were `left_out` of it.

    It means what the original does, unless it `is_loose`. Then a `$ref` stands for the whole
    combination, which serves where both sides recurse through the same property.
    """

    def __init__(self, original: dict[str, Any], *, is_loose: bool) -> None:
        self.left_out: list[str] = []
        self._is_loose = is_loose
        self._definitions: dict[str, Any] = {}
        self._draft = specification_with(original.get("$schema", ""), default=DRAFT202012)
        resolver = Registry().resolver_with_root(self._draft.create_resource(original))
        self.schema = self._reference(original, resolver) | {"$defs": self._definitions}

    def _reference(self, part: Any, resolver: Any) -> dict[str, Any]:
        name = str(id(part))
        if name not in self._definitions:
            self._definitions[name] = None  # Reserved, since writing it may lead back here.
            self._definitions[name] = self._written_out(part, resolver, ())
        return {"$ref": f"#/$defs/{name}"}

    def _written_out(self, part: Any, resolver: Any, enclosing: tuple[int, ...]) -> Any:
        if not isinstance(part, dict):
            return part
        if id(part) in enclosing:  # A loop that never descends into the document.
            return self._reference(part, resolver)
        enclosing = (*enclosing, id(part))
        rules = {key: value for key, value in part.items() if key not in _NO_RULE}
        if self._is_loose:
            rules = self._loosened(rules)
        rules = {key: self._value(key, value, resolver, enclosing) for key, value in rules.items()}
        if "$ref" not in rules:
            return rules
        try:
            target = resolver.lookup(rules["$ref"])
        except Unresolvable:
            return rules  # llguidance names it.
        del rules["$ref"]
        if self._is_loose:
            return self._reference(target.contents, target.resolver)
        return {"allOf": [self._written_out(target.contents, target.resolver, enclosing), rules]}

    def _value(self, key: str, value: Any, resolver: Any, enclosing: tuple[int, ...]) -> Any:
        if key in _BRANCHES:
            return [self._written_out(it, self._inside(it, resolver), enclosing) for it in value]
        if key in _BY_NAME:
            return {name: self._child(each, resolver) for name, each in value.items()}
        if key in _CHILDREN and isinstance(value, list):
            return [self._child(each, resolver) for each in value]
        return self._child(value, resolver) if key in _CHILDREN else value

    def _child(self, part: Any, resolver: Any) -> Any:
        resolver = self._inside(part, resolver)
        if _refers(part):
            return self._reference(part, resolver)
        return self._written_out(part, resolver, ())

    def _inside(self, part: Any, resolver: Any) -> Any:
        return resolver.in_subresource(self._draft.create_resource(part))

    def _loosened(self, rules: dict[str, Any]) -> dict[str, Any]:
        key = next((key for key in ("$ref", *_BRANCHES) if _refers({key: rules.get(key)})), None)
        if key is None:
            return rules
        self.left_out += (f"{each} beside $ref" for each in rules if each != key)
        if key == "allOf" and len(rules[key]) > 1:
            self.left_out.append(key)
            return {key: [next(filter(_refers, rules[key]))]}
        if key == "oneOf":
            self.left_out.append(key)
        return {key.replace("oneOf", "anyOf"): rules[key]}


def _refers(part: Any) -> bool:
    """Return whether a `$ref` applies to the same value as `part` does."""
    return isinstance(part, dict) and (
        isinstance(part.get("$ref"), str)
        or any(_refers(each) for key in _BRANCHES for each in part.get(key) or ())
    )
