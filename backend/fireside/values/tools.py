"""Tools as a model is told of them, and the calls that it makes."""

import json
import re
import secrets
import string
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self, get_args

from fireside.values.errors import InputError
from fireside.values.text import checked_text, well_formed

Mode = Literal["auto", "none", "required"]
Status = Literal["ok", "error", "declined", "unfinished"]
MAX_TOOLS = 512
MAX_TOOL_BYTES = 1_000_000
TOOL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,127}")
_ID_LENGTH = 9  # Mistral's templates refuse any other.


@dataclass(frozen=True)
class Tool:
    """A function that a model may call. `parameters` is the JSON Schema of its arguments."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, compare=False)
    schema: str = field(init=False, repr=False)
    """`parameters` as JSON text."""

    def __post_init__(self) -> None:
        if not TOOL_NAME.fullmatch(checked_text(self.name, "A tool's name")):
            raise InputError(
                f"{self.name[:150]!r} cannot be a tool's name. A name has up to 128 letters, "
                "digits and the signs _ . : / -."
            )
        what = f"The parameters of {self.name}"
        given = json.loads(_json_object(self.parameters, what))
        parameters = {"type": "object", **given} if given else {"type": "object", "properties": {}}
        if parameters["type"] != "object":
            raise InputError(f"{what} must be a schema of the type object.")
        vars(self).update(
            description=checked_text(self.description, f"The description of {self.name}"),
            parameters=parameters,
            schema=json.dumps(parameters, ensure_ascii=False),
        )

    def as_json(self) -> dict[str, Any]:
        """Return the tool in OpenAI's form, which templates expect too."""
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}


@dataclass(frozen=True)
class ToolChoice:
    """Whether a reply may call tools or must, which ones, and how many."""

    mode: Mode = "auto"
    names: tuple[str, ...] = ()
    """The only tools that it may call. With none, it may call any."""
    is_parallel: bool = True
    """Whether it may make more than one call."""

    @classmethod
    def of(cls, choice: str) -> Self:
        """Read `auto`, `none`, `required`, or the name of the tool to call once."""
        mode = next((each for each in get_args(Mode) if each == choice), None)
        return cls(mode) if mode else cls("required", (choice,), is_parallel=False)

    def among(self, tools: Sequence[Tool]) -> tuple[Tool, ...]:
        """Return the tools that may be called."""
        allowed = (each for each in tools if not self.names or each.name in self.names)
        return () if self.mode == "none" else tuple(allowed)


@dataclass(frozen=True)
class ToolCall:
    """A finished call, as a part of the reply that made it."""

    id: str
    name: str
    arguments: Mapping[str, Any] = field(compare=False)
    _: KW_ONLY
    server: str = ""
    """Where the tool came from, for showing to the user. The model is not told."""
    text: str = field(init=False, repr=False)
    """`arguments` as JSON text."""

    def __post_init__(self) -> None:
        for name in ("id", "name", "server"):
            vars(self)[name] = checked_text(getattr(self, name), f"A call's {name}")
        text = _json_object(self.arguments, "A call's arguments")
        vars(self).update(text=text, arguments=json.loads(text))

    @property
    def size(self) -> int:
        return len(self.text.encode())


@dataclass(frozen=True)
class CutCall:
    """A call that was not finished. It is kept for the user to see, and is never run."""

    name: str
    arguments: str
    """The JSON text, as far as it came."""
    problem: str = "It was cut short."

    def __post_init__(self) -> None:
        for name in ("name", "arguments", "problem"):
            vars(self)[name] = checked_text(getattr(self, name), f"A call's {name}")


@dataclass(frozen=True)
class ToolResult:
    """Says which call a message of the role `tool` answers. The message's text is the result."""

    call: str
    """The call's id."""
    name: str
    status: Status = "ok"
    """`unfinished` is a tool that was started and has not answered, so it may have had effects."""

    def __post_init__(self) -> None:
        for name in ("call", "name"):
            vars(self)[name] = checked_text(getattr(self, name), f"A result's {name}")
        if self.status not in get_args(Status):
            raise InputError(f"A result's status cannot be {self.status!r}.")


def new_call_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_ID_LENGTH))


def check_tools(tools: Sequence[Tool], choice: ToolChoice) -> None:
    """Raise `InputError` unless the tools can be offered together, under this choice."""
    if not all(isinstance(each, Tool) for each in tools):
        raise InputError("The tools must be a list of Tool objects.")
    if len(tools) > MAX_TOOLS:
        raise InputError(f"There are {len(tools):,} tools, and the limit is {MAX_TOOLS}.")
    if sum(len(each.schema) + len(each.description) for each in tools) > MAX_TOOL_BYTES:
        raise InputError("The tools' definitions are over the limit of 1 MB.")
    names = [each.name for each in tools]
    if twice := next((name for at, name in enumerate(names) if name in names[:at]), None):
        raise InputError(f"Two tools are named {twice}.")
    if unknown := [name for name in choice.names if name not in names]:
        raise InputError(f"The tool choice names {unknown[0]!r}, which is not among the tools.")
    if choice.mode == "required" and not tools:
        raise InputError("A tool call is required, but there are no tools.")


def _json_object(value: object, what: str) -> str:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object, not {type(value).__name__}.")
    try:
        return well_formed(json.dumps(dict(value), ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} are not JSON: {error}.") from error
