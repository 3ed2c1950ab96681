"""A chat's set-up: the model and the settings that its next reply is made with."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, Self

from fireside.chats.records import ChatRecord, Node
from fireside.files.record import Json
from fireside.formats.saved import NamedFormat
from fireside.prompt.templates import OWN_NAME
from fireside.values.errors import FiresideError
from fireside.values.info import ModelInfo
from fireside.values.messages import Message, amended
from fireside.values.options import Options, declared, valid_among
from fireside.values.overflow import Overflow
from fireside.values.parts import Text
from fireside.values.reasoning import BUDGET, EFFORT, ReasoningChoice
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.template import Template, reverse_prompts
from fireside.values.text import well_formed
from fireside.values.tools import Tool

_FORMAT_VERSION = 1
_LONGEST_NAME = 200
_LONGEST_LIST = 1000  # The window makes a control for each item.


@dataclass(frozen=True)
class ModelRef:
    """Which model a chat uses: the file at `path`, or `name` on the remote server at `address`."""

    name: str
    path: str = ""
    address: str = ""

    @classmethod
    def of(cls, info: ModelInfo) -> Self:
        return cls(info.name, str(info.path))

    @property
    def file_name(self) -> str:
        return PureWindowsPath(self.path).name  # It splits at both kinds of slash.

    def is_same(self, other: "ModelRef") -> bool:
        """Return whether both are one model. A file that has been moved still is."""
        return (self.name, self.file_name, self.address) == (
            other.name,
            other.file_name,
            other.address,
        )


@dataclass(frozen=True, kw_only=True)
class ChatSetup:
    """All that shapes a chat's replies. The template and the format are copies, not names."""

    model: ModelRef | None = None
    template: Template | None = None
    """`None` is the model's own."""
    system: str = ""
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """The options that replace what the model's file recommends, as JSON holds them."""
    stop: tuple[str, ...] = ()
    overflow: Mapping[str, Any] = field(default_factory=dict)
    """The options that replace those of `Overflow()`."""
    reasoning: ReasoningChoice = field(default_factory=ReasoningChoice)
    format: NamedFormat | None = None
    collections: tuple[str, ...] = ()
    """The names of those that are searched for each message."""
    tools: tuple[str, ...] = ()
    """The keys of the tools that the model may call, as the toolbox has them."""
    preset: str = ""
    """The preset that was applied last. The set-up may have been changed since."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any], skipped: Callable[[str], object] = id) -> Self:
        """Read JSON from any source. What is not valid is left out, and named to `skipped`."""
        fields = {}
        for name, read in _READERS.items():
            try:
                if data.get(name) is not None:
                    fields[name] = read(data[name])
            except (FiresideError, AttributeError, KeyError, TypeError, ValueError):
                skipped(name)
        for name, group in (("sampling", Sampling), ("overflow", Overflow)):
            given = fields.get(name, {})
            fields[name] = storable(group, given)
            for option in sorted(given.keys() - fields[name].keys()):
                skipped(_name(option))
        return cls(**fields)

    def as_json(self) -> Json:
        return {
            "model": self.model and dataclasses.asdict(self.model),
            "template": self.template and template_as_json(self.template),
            "system": self.system,
            "sampling": dict(self.sampling),
            "stop": list(self.stop),
            "overflow": dict(self.overflow),
            "reasoning": dataclasses.asdict(self.reasoning),
            "format": self.format and self.format.as_json(),
            "collections": list(self.collections),
            "tools": list(self.tools),
            "preset": self.preset,
        }

    @classmethod
    def of_chat(cls, chat: ChatRecord, branch: Sequence[Node] = ()) -> Self:
        """Return a chat's set-up. One that has none stored goes on like `branch`'s last reply."""
        made_here = (node.setup for node in reversed(branch) if "sampling" in node.setup)
        stored = chat.setup or _from_reply(next(made_here, {}))
        return dataclasses.replace(cls.from_json(stored), system=chat.system)

    def write_to(self, chat: ChatRecord) -> None:
        """Set a record's `system` and `setup`. Saving them is left to the caller."""
        chat.setup = {"version": _FORMAT_VERSION} | self.as_json()
        chat.system = chat.setup.pop("system")

    def with_model(self, model: ModelRef, usual: Template | None = None) -> Self:
        """Move to `model`. A template that was chosen for another model gives way to `usual`."""
        keeps = self.model.is_same(model) if self.model else self.template is not None
        return dataclasses.replace(self, model=model, template=self.template if keeps else usual)

    def with_sampling(self, values: Mapping[str, object]) -> Self:
        return dataclasses.replace(self, sampling=storable(Sampling, {**self.sampling, **values}))

    def with_overflow(self, values: Mapping[str, object]) -> Self:
        return dataclasses.replace(self, overflow=storable(Overflow, {**self.overflow, **values}))

    def sampling_over(self, recommended: Sampling) -> Sampling:
        return dataclasses.replace(recommended, **self.sampling)

    def request(
        self,
        messages: Sequence[Message],
        recommended: Sampling,
        chat: str = "",
        tools: Sequence[Tool] = (),
    ) -> TurnRequest:
        """Return the request for a reply. `recommended` is the sampling of the model's file."""
        named = self.format
        if named and named.tells:
            messages = _with_instruction(messages, named.format.instruction)
        return TurnRequest(
            messages=tuple(messages),
            template=self.template,
            system=self.system,
            stop=self.stop,
            sampling=self.sampling_over(recommended),
            overflow=Overflow(**self.overflow),
            reasoning=self.reasoning.is_on,
            reasoning_effort=self.reasoning.effort,
            reasoning_budget=self.reasoning.budget,
            constraint=named.format if named else None,
            triggers=reverse_prompts(named.triggers) if named else (),
            tools=tuple(tools),
            chat=chat,
        )


def storable(group: type[Options], values: Mapping[str, object]) -> Json:
    """Return those of the values that `group` accepts, as JSON holds them."""
    options = declared(group)
    return {
        name: options[name].storable(value)
        for name, value in valid_among(group, values).items()
        if not (isinstance(value, tuple) and len(value) > _LONGEST_LIST)
    }


def template_as_json(template: Template) -> Json:
    return dataclasses.asdict(template) | {"stop": list(template.stop)}


def _with_instruction(messages: Sequence[Message], instruction: str) -> Sequence[Message]:
    """Add a format's instruction to the user's last message.

    It goes after the documents, so that they stay in the KV cache when the next turn omits it.
    """
    for at in reversed(range(len(messages))):
        if (last := messages[at]).role == "user":
            told = amended(last, parts=(*last.parts, Text(instruction)))
            return [*messages[:at], told, *messages[at + 1 :]]
    return messages


def _from_reply(made: Json) -> Json:
    """Convert a `Node.setup`. It spells out every option, so those at their default are dropped."""

    def changed(key: str, group: type[Options]) -> Json:
        defaults = {name: it.storable(it.default) for name, it in declared(group).items()}
        values = made[key] if isinstance(made.get(key), dict) else {}
        return {name: value for name, value in values.items() if value != defaults.get(name)}

    template = made.get("template")
    is_models_own = isinstance(template, dict) and template.get("name") == OWN_NAME
    path, address = made.get("model_path", ""), made.get("remote", "")
    return made | {
        "model": {"name": made.get("model"), "path": path, "address": address},
        "template": None if is_models_own else template,
        "sampling": changed("sampling", Sampling),
        "overflow": changed("overflow", Overflow),
        "reasoning": {
            "is_on": False if made.get("reasoning") is False else None,
            "effort": made.get(EFFORT.name),
            "budget": made.get(BUDGET.name),
        },
    }


def _text(value: str) -> str:
    return well_formed(value + "")


def _name(value: str) -> str:
    return " ".join(_text(value)[:_LONGEST_NAME].split())


def _texts(values: list[str]) -> tuple[str, ...]:
    if not isinstance(values, list) or len(values) > _LONGEST_LIST:
        raise ValueError
    return reverse_prompts(list(map(_text, values)))


def _names(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_name, _texts(values))))


def _model(entry: Json) -> ModelRef | None:
    path, address = entry.get("path", "") + "", _text(entry.get("address", ""))
    return ModelRef(_text(entry["name"]), path, address) if path or address else None


def _template(entry: Json) -> Template:
    name, system = _name(entry.get("name", "custom")), _text(entry.get("system", ""))
    stop = _texts(entry.get("stop", []))
    return Template(_text(entry["text"]), name=name, system=system, stop=stop)


def _reasoning(entry: Json) -> ReasoningChoice:
    if not isinstance(is_on := entry.get("is_on"), bool | None):
        raise TypeError
    return ReasoningChoice(
        is_on, EFFORT.clean(entry.get("effort")), BUDGET.clean(entry.get("budget"))
    )


def _format(entry: Json) -> NamedFormat:
    """Only the shape is checked. The grammar is compiled in a helper process, like any other."""
    named = NamedFormat.from_json(entry)
    return dataclasses.replace(named, name=_name(named.name), triggers=_texts([*named.triggers]))


_READERS: dict[str, Callable[[Any], Any]] = {
    "model": _model,
    "template": _template,
    "system": _text,
    "sampling": lambda values: {**values},
    "stop": _texts,
    "overflow": lambda values: {**values},
    "reasoning": _reasoning,
    "format": _format,
    "collections": _names,
    "tools": _texts,
    "preset": _name,
}
