"""Presets: named set-ups, built in or saved in `presets.json`, and the default for new chats."""

import dataclasses
import difflib
import functools
import json
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from fireside.chats.chat_setup import ChatSetup
from fireside.files.bundled import read_bundled
from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.formats import saved as saved_formats
from fireside.values.errors import InputError, StorageError
from fireside.values.reasoning import BUDGET, EFFORT
from fireside.values.text import well_formed

MODEL_DEFAULTS = "Model’s defaults"
MY_DEFAULTS = "My defaults"
EVERYTHING = frozenset(each.name for each in dataclasses.fields(ChatSetup)) - {"preset"}
ANY_MODEL = EVERYTHING - {"model", "template"}
LONGEST_NAME = 80
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Preset:
    """A named set-up. Applying it changes only the fields that it `holds`."""

    name: str
    setup: ChatSetup
    holds: frozenset[str] = EVERYTHING

    @classmethod
    def from_json(cls, name: str, entry: Json, skipped: Callable[[str], object] = id) -> Self:
        return cls(name, ChatSetup.from_json(entry, skipped), EVERYTHING.intersection(entry))

    def as_json(self) -> Json:
        return {key: each for key, each in self.setup.as_json().items() if key in self.holds}

    @property
    def is_built_in(self) -> bool:
        return self.name in built_in()

    def applied_to(self, setup: ChatSetup) -> ChatSetup:
        changes: dict[str, Any] = {name: getattr(self.setup, name) for name in self.holds}
        if self.is_built_in and self.name != MODEL_DEFAULTS:  # They set a style, not a length.
            limit = {key: each for key, each in setup.sampling.items() if key == "max_tokens"}
            changes["sampling"] = {**self.setup.sampling, **limit}
        return dataclasses.replace(setup, **changes, preset=self.name)


@dataclass(frozen=True)
class Presets:
    """The user's presets, and the name of the one that new chats start with."""

    own: dict[str, Preset] = dataclasses.field(default_factory=dict)
    default: str = MODEL_DEFAULTS

    @property
    def all(self) -> dict[str, Preset]:
        return built_in() | self.own

    def for_new_chat(self) -> ChatSetup:
        return self.all[self.default].applied_to(ChatSetup())

    def find(self, name: str) -> Preset:
        """Return the preset of a name as it is typed: in any case, with either apostrophe."""
        folded = {_folded(key): each for key, each in self.all.items()}
        if found := self.all.get(name) or folded.get(_folded(name)):
            return found
        near = difflib.get_close_matches(_folded(name), folded, 1)
        hint = f"Did you mean “{folded[near[0]].name}”?" if near else ""
        names = f"The names are: {', '.join(self.all)}."
        raise InputError(f"No preset is named {name!r}. {hint or names}")

    def free_name(self, name: str) -> str:
        """Return `name`, with a number after it if it is taken."""
        taken, free, number = set(map(_folded, self.all)), name, 1
        while _folded(free) in taken:
            number += 1
            free = f"{name[: LONGEST_NAME - 6].rstrip()} {number}"
        return free


@functools.cache
def built_in() -> dict[str, Preset]:
    styles = tomllib.loads(read_bundled("presets.toml"))
    defaults = Preset(MODEL_DEFAULTS, ChatSetup(), EVERYTHING - {"model", "collections", "tools"})
    return {MODEL_DEFAULTS: defaults} | {
        name: Preset.from_json(name, {"sampling": each}) for name, each in styles.items()
    }


def load() -> Presets:
    """Return what is stored. Until there is a `presets.json`, that is read from the settings."""
    data = _record().read() or _from_first_release()
    own = {name: Preset.from_json(name, entry) for name, entry in _entries(data).items()}
    own = dict(sorted(own.items(), key=lambda item: _folded(item[0])))
    default = data.get("default")
    return Presets(own, str(default) if default in [*own, *built_in()] else MODEL_DEFAULTS)


def checked_name(name: str) -> str:
    """Return a name for a preset of the user's, with its spaces tidied."""
    name = " ".join(well_formed(name).split())
    if not name or _folded(name) in map(_folded, built_in()):
        raise InputError("Give the preset a name of its own.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A preset’s name can have at most {LONGEST_NAME} characters.")
    return name


def save(preset: Preset) -> None:
    """Store a preset, replacing any of the same name."""
    _update(lambda data: data["presets"].update({preset.name: preset.as_json()}))


def delete(name: str) -> None:
    def change(data: Json) -> None:
        data["presets"].pop(name, None)
        if data.get("default") == name:
            data["default"] = MODEL_DEFAULTS

    _update(change)


def rename(name: str, new_name: str) -> None:
    def change(data: Json) -> None:
        if new_name != name and new_name in data["presets"]:
            raise InputError(f"There is a preset named “{new_name}” already.")
        if name in data["presets"]:
            data["presets"][new_name] = data["presets"].pop(name)
        if data.get("default") == name:
            data["default"] = new_name

    _update(change)


def set_default(name: str) -> None:
    _update(lambda data: data.update(default=name))


def first_release_setup() -> ChatSetup:
    """Return the settings that all chats shared in the first release. They no longer change."""
    settings = _first_release_settings()
    reasoning = {
        "is_on": False if settings.get("reasoning") is False else None,
        "effort": settings.get(EFFORT.name),
        "budget": settings.get(BUDGET.name),
    }
    shared = {key: settings.get(key) for key in ("system", "sampling", "stop", "overflow")}
    setup = ChatSetup.from_json(shared | {"reasoning": reasoning})
    if name := settings.get("format"):
        with suppress(StorageError):
            offered = (*saved_formats.saved(), *saved_formats.examples())
            named = next((each for each in offered if each.name == name), None)
            return dataclasses.replace(setup, format=named)
    return setup


def _from_first_release() -> Json:
    """Take over its presets, and make one more, for new chats, of the settings it was left with."""
    entries = _entries(_first_release_settings())
    if (setup := first_release_setup()) == ChatSetup():
        return {"presets": entries}
    name = Presets({key: Preset(key, setup) for key in entries}).free_name(MY_DEFAULTS)
    return {"presets": entries | {name: Preset(name, setup, ANY_MODEL).as_json()}, "default": name}


def _first_release_settings() -> Json:
    """A damaged file is only read here. The window, which owns it, sets it aside and says so."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return {**json.loads((data_folder() / "settings.json").read_bytes())}
    return {}


def _entries(data: Json) -> dict[str, Json]:
    entries = data["presets"] if isinstance(data.get("presets"), dict) else {}
    return {
        name: entry
        for name, entry in entries.items()
        if isinstance(entry, dict) and name not in built_in()
    }


def _update(change: Callable[[Json], object]) -> None:
    def migrate_and_change(data: Json) -> None:
        if "presets" not in data:
            data |= _from_first_release()
        data["presets"] = _entries(data)
        change(data)

    _record().update(migrate_and_change)


def _folded(name: str) -> str:
    return name.casefold().replace("’", "'")


def _record() -> Record:
    return Record(data_folder() / "presets.json", _FORMAT_VERSION)
