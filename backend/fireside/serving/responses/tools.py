"""The kinds of tool that a response may have, as the plain functions that a model is given."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from fireside.serving.schema import Json
from fireside.values.json_fields import items, present_fields, read_object, unsupported
from fireside.values.openai_forms import read_tool, read_tool_choice
from fireside.values.tools import Tool, ToolChoice

CUSTOM_INPUT = "input"
"""A custom tool takes free text, so the model gets a function with this one parameter."""


class ClientTool(NamedTuple):
    """A tool as the client knows it."""

    name: str
    namespace: str = ""
    is_custom: bool = False


class _Typed(Struct):
    type: str = "function"


class _Named(Struct):
    name: str
    description: str = ""


class _InputFormat(Struct):
    type: Literal["text", "grammar"] = "text"
    syntax: Literal["lark", "regex"] = "lark"
    definition: str = ""


def name_for_model(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


@dataclass
class ClientTools:
    """A request's tools, and the way back from a model's name for one to the client's."""

    definitions: list[Tool] = field(default_factory=list)
    by_name: dict[str, ClientTool] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def read(self, given: list[Any]) -> None:
        """Add the tools that a client runs itself.

        Agents such as Codex add tools that OpenAI runs to their own, unasked, so those are left
        out with a notice. Where they are the only ones, the request is for them, and is refused.
        """
        hosted = {}
        for tool, place in items(given, "tools"):
            kind = read_object(tool, _Typed, place).type
            if kind == "namespace":
                self._add_namespace(tool, place)
            elif kind in ("function", "custom"):
                self._add(tool, place)
            else:
                hosted[place] = kind[:100]
        if hosted and not self.definitions:
            place, kind = next(iter(hosted.items()))
            raise unsupported(f"{kind!r} as {place}.type, since it runs no tools", f"{place}.type")
        if hosted:
            kinds = ", ".join(dict.fromkeys(hosted.values()))
            self.notices.append(f"Fireside runs no tools, so the model was not offered {kinds}.")

    def choice(self, given: str | Json, *, is_parallel: bool) -> ToolChoice:
        if isinstance(given, dict) and isinstance(given.get("tools"), list):
            given = given | {"tools": list(map(_as_function, given["tools"]))}
        return read_tool_choice(_as_function(given), self.definitions, is_parallel=is_parallel)

    def _add_namespace(self, given: Json, place: str) -> None:
        namespace = read_object(given, _Named, place)
        for at, (tool, inner) in enumerate(items(given.get("tools"), f"{place}.tools")):
            self._add(tool, inner, namespace.name, "" if at else namespace.description)

    def _add(self, given: object, place: str, namespace: str = "", preface: str = "") -> None:
        fields = present_fields(given, place)
        named, is_custom = read_object(fields, _Named, place), fields.get("type") == "custom"
        if is_custom:
            fields = {"parameters": self._custom_parameters(fields, place)}
        fields["name"] = name_for_model(named.name, namespace)
        fields["description"] = "\n\n".join(filter(None, (preface, named.description)))
        self.definitions.append(read_tool(fields, place))
        self.by_name[fields["name"]] = ClientTool(named.name, namespace, is_custom)

    def _custom_parameters(self, fields: Json, place: str) -> Json:
        wanted = read_object(fields.get("format", {}), _InputFormat, f"{place}.format")
        text = {"type": "string"}
        if wanted.type == "grammar" and wanted.syntax == "regex":
            text["pattern"] = f"^(?:{wanted.definition})$"
        elif wanted.type == "grammar":
            text["description"] = f"Text that follows this Lark grammar:\n{wanted.definition}"
            self.notices.append(
                f"The model is shown the grammar of {fields['name']}, but is not held to it."
            )
        return {
            "properties": {CUSTOM_INPUT: text},
            "required": [CUSTOM_INPUT],
            "additionalProperties": False,
        }


def _as_function(choice: Any) -> Any:
    """Return the choice of one tool under the name that the model has for it."""
    if not isinstance(choice, dict) or choice.get("type") not in ("function", "custom"):
        return choice
    name, namespace = choice.get("name"), choice.get("namespace")
    if isinstance(name, str) and isinstance(namespace, str):
        name = name_for_model(name, namespace)
    return choice | {"type": "function", "name": name}
