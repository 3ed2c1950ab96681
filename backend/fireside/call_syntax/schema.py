"""A tool's JSON Schema, taken apart for syntaxes that write each parameter by itself."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

TYPES = ("string", "number", "boolean", "null", "array", "object")
_DEEPEST = 12
_ANNOTATIONS = {"description", "title", "default", "examples", "deprecated", "$schema", "$comment"}
_OF_A_PLAIN_OBJECT = {
    "type",
    "properties",
    "required",
    "additionalProperties",
    "$defs",
    "definitions",
}
_LOCAL_REFERENCE = re.compile(r'(?<="\$ref": ")#(?=["/])')


class Parameter(NamedTuple):
    key: str
    schema: "Schema"
    is_required: bool


@dataclass(frozen=True)
class Schema:
    """A `node` of a tool's schema, and the `root` that its references point into."""

    node: dict[str, Any]
    root: dict[str, Any]

    @classmethod
    def of(cls, root: dict[str, Any]) -> "Schema":
        return cls(root, root)

    @property
    def type(self) -> str:
        """The one type of a schema that `options` has returned."""
        return str(self.node["type"])

    @property
    def types(self) -> set[str]:
        return {each.type for each in self.options()}

    @property
    def first_items(self) -> list["Schema"]:
        """Those of a tuple. Older drafts list them under `items`."""
        nodes = self.node.get("prefixItems", self.node.get("items"))
        return list(map(self._child, _as(list, nodes)))

    @property
    def other_items(self) -> "Schema | None":
        is_old_tuple = isinstance(self.node.get("items"), list)
        return self._possible(self.node.get("additionalItems" if is_old_tuple else "items"))

    @property
    def parameters(self) -> list[Parameter]:
        required = _as(list, self.node.get("required"))
        nodes = _as(dict, self.node.get("properties"))
        others = self.node.get("additionalProperties") or True
        nodes = nodes | {key: others for key in required if key not in nodes}
        return [
            Parameter(key, schema, key in required)
            for key, node in nodes.items()
            if (schema := self._possible(node))
        ]

    @property
    def other_values(self) -> "Schema | None":
        """The schema for keys that are not listed. Models invent keys, so it must be explicit."""
        if patterns := _as(dict, self.node.get("patternProperties")):
            return self._possible({"anyOf": list(patterns.values())})
        return self._possible(self.node.get("additionalProperties", "properties" not in self.node))

    @property
    def is_plain_object(self) -> bool:
        """Whether its `parameters` say all that there is to say."""
        return not self.other_values and self.node.keys() <= _OF_A_PLAIN_OBJECT | _ANNOTATIONS

    def value_of(self, key: str) -> "Schema":
        """Return the schema of a parameter, in any of this object's options."""
        found = [
            next((it.schema for it in each.parameters if it.key == key), each.other_values)
            for each in self.options()
        ]
        return self._child({"anyOf": [it.node for it in found if it] or [{}]})

    def item_at(self, index: int) -> "Schema":
        firsts = self.first_items
        return firsts[index] if index < len(firsts) else self.other_items or self._child({})

    def options(self, depth: int = 0) -> list["Schema"]:
        """Return schemas of one type each, without references, which together allow the same."""
        node = dict(self.node)
        if depth > _DEEPEST:
            return []
        if "$ref" in node:
            target = self._target(str(node.pop("$ref")))
            return self._child(_merged(target, node)).options(depth + 1)
        if parts := node.pop("allOf", None):
            first, *others = (self._child(each).node for each in parts)
            if "$ref" in first:
                first = _merged(self._target(first["$ref"]), {**first, "$ref": None})
            node = _merged(
                node, {key: it for key, it in first.items() if it is not None or key == "const"}
            )
            node["allOf"] = [*node.get("allOf", ()), *others]
            return self._child(node).options(depth + 1)
        for keyword in ("anyOf", "oneOf"):
            if parts := node.pop(keyword, None):
                merged = (self._child(_merged(node, self._child(each).node)) for each in parts)
                return [it for each in merged for it in each.options(depth + 1)]
        named = node.get("type") or ("object" if "properties" in node else TYPES)
        types = [named] if isinstance(named, str) else list(named)
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "enum" not in node:
            return [self._child(node | {"type": each}) for each in types]
        values = {each: [it for it in node["enum"] if has_type(it, each)] for each in types}
        return [self._child(node | {"type": it, "enum": values[it]}) for it in types if values[it]]

    def standalone(self) -> dict[str, Any]:
        """Return the node as a schema of its own, without what only describes it."""
        node = {key: value for key, value in self.node.items() if key not in _ANNOTATIONS}
        if self.node is self.root or '"$ref"' not in json.dumps(node):
            return node
        root = {key: value for key, value in self.root.items() if key not in ("$id", "$schema")}
        moved = json.dumps(node | {"$defs": {"root": root}})
        return dict(json.loads(_LOCAL_REFERENCE.sub("#/$defs/root", moved)))

    def _child(self, node: object) -> "Schema":
        return Schema(_as(dict, node), self.root)

    def _possible(self, node: object) -> "Schema | None":
        """Return a child, unless no value fits it, as when its `enum` has none of its `type`."""
        child = self._child(node)
        if child.node.get("properties") == {}:  # Only at the root does that mean no keys.
            child = self._child({key: it for key, it in child.node.items() if key != "properties"})
        return child if node is not False and child.options() else None

    def _target(self, reference: str) -> dict[str, Any]:
        """A reference by name or address gives a schema that allows anything."""
        node: Any = self.root if reference == "#" or reference.startswith("#/") else {}
        for step in reference.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            steps = {str(at): it for at, it in enumerate(node)} if isinstance(node, list) else node
            node = _as(dict, steps).get(step)
        return self._child(node).node


def has_type(value: object, name: str) -> bool:
    if name == "integer":
        return type(value) is int or (type(value) is float and value.is_integer())
    return type_of(value) == name


def type_of(value: object) -> str:
    """Return which of `TYPES` a value from JSON has."""
    names = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}
    return names.get(type(value), "number")


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = first | second
    if "properties" in first and "properties" in second:
        old, new = first["properties"], second["properties"]
        both = {key: _merged(_as(dict, old[key]), _as(dict, new[key])) for key in old if key in new}
        merged["properties"] = old | new | both
    for keyword in ("required", "allOf"):
        if keyword in first and keyword in second:
            merged[keyword] = [*first[keyword], *second[keyword]]
    return merged


def _as(kind: type, value: object) -> Any:
    return value if isinstance(value, kind) else kind()
