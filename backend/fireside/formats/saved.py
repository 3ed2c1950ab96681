"""Named formats: those that the user has saved in `formats.json`, and the built-in examples."""

import dataclasses
import functools
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from fireside.files.bundled import read_bundled
from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.values.errors import FormatError
from fireside.values.format import Format

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class NamedFormat:
    """A format with its name and triggers, as the window offers and stores it."""

    name: str
    format: Format
    triggers: tuple[str, ...] = ()
    tells: bool = True
    """Whether the prompt describes the format to the model."""

    @classmethod
    def from_json(cls, entry: Json) -> Self:
        """Raises `FormatError` on a damaged entry."""
        try:
            of = Format(
                entry["kind"],
                entry.get("text", ""),
                root=entry.get("root", ""),
                choices=tuple(entry.get("choices", ())),
            )
            triggers = tuple(each + "" for each in entry.get("triggers", ()))
            return cls(entry["name"] + "", of, triggers, entry.get("tells") is not False)
        except (AttributeError, KeyError, TypeError) as error:
            raise FormatError("The stored format is damaged.") from error

    def as_json(self) -> Json:
        lists = {"choices": list(self.format.choices), "triggers": list(self.triggers)}
        return {"name": self.name, **dataclasses.asdict(self.format), **lists, "tells": self.tells}


def format_of(setup: Json) -> NamedFormat | None:
    """Return the format that a stored reply was written in."""
    with suppress(FormatError):
        return NamedFormat.from_json(setup["format"]) if "format" in setup else None
    return None


@functools.cache
def examples() -> list[NamedFormat]:
    """Return the built-in example formats."""
    return list(map(NamedFormat.from_json, tomllib.loads(read_bundled("formats.toml"))["formats"]))


def saved() -> list[NamedFormat]:
    """Return the user's formats, sorted by name."""
    record = _record()
    try:
        formats = list(map(NamedFormat.from_json, record.read().get("formats", [])))
    except (FormatError, TypeError) as error:
        raise record.set_aside() from error
    return sorted(formats, key=lambda each: each.name.casefold())


def save(named: NamedFormat) -> None:
    """Store a format, replacing any of the same name."""
    if not named.name:
        raise FormatError("Give the format a name.")
    _replace(named.name, [named.as_json()])


def delete(name: str) -> None:
    """Delete the user's format of this name."""
    _replace(name, [])


def _replace(name: str, entries: list[Json]) -> None:
    def change(data: Json) -> None:
        data["formats"] = [
            each for each in data.get("formats", []) if each["name"] != name
        ] + entries

    saved()  # Renames a damaged file and raises, so that it is not overwritten.
    _record().update(change)


def _record() -> Record:
    return Record(data_folder() / "formats.json", _FORMAT_VERSION)
