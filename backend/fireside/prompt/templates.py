"""Templates by name: built in, saved by the user, in a file, or the model's own."""

import functools
import os
import tomllib
from dataclasses import dataclass

from fireside.files.bundled import read_bundled
from fireside.files.paths import data_folder, expanded
from fireside.files.record import Json, Record
from fireside.files.text import read_text
from fireside.values.errors import TemplateError
from fireside.values.template import MAX_TEMPLATE_BYTES, Markup, Template, is_jinja

OWN_NAME = "model"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class BuiltIn:
    """A template that comes with Fireside."""

    template: Template
    title: str
    clues: frozenset[str]
    """Control tokens that point to this template, if a vocabulary has them all."""


@functools.cache
def built_in() -> dict[str, BuiltIn]:
    data = read_bundled("templates.toml")
    return {
        name: BuiltIn(
            Template(entry["text"], name=name, system=entry["system"]),
            entry["title"],
            frozenset(entry.get("clues", ())),
        )
        for name, entry in tomllib.loads(data).items()
    }


def default_template(own_text: str, markup: Markup) -> tuple[Template, bool]:
    """Return a model's own template or else the likeliest one, and whether that is a guess."""
    if is_jinja(own_text):
        return Template(own_text, name=OWN_NAME), False
    if named := built_in().get(own_text.strip()):
        return named.template, False
    fits = (each for each in built_in().values() if each.clues and each.clues <= markup.specials)
    return next(fits, built_in()["alpaca"]).template, True


def find_template(name: str | os.PathLike[str]) -> Template | None:
    """Return the template of that name, or in that file. `None` is the model's own."""
    if name == OWN_NAME:
        return None
    if isinstance(name, str):
        for key, known in built_in().items():
            if name.lower() in (key, known.title.lower()):
                return known.template
        if own := saved().get(name):
            return own
    path = expanded(name)
    if not os.path.exists(path):
        names = ", ".join([*built_in(), *saved()])
        raise TemplateError(f"No template or file is named {str(name)!r}. The names are: {names}.")
    return Template(read_text(path, MAX_TEMPLATE_BYTES), name=path.name)


def saved() -> dict[str, Template]:
    record = _record()
    try:
        return {
            name: Template(
                entry["text"], name=name, system=entry["system"] + "", stop=entry["stop"]
            )
            for name, entry in sorted(record.read().get("templates", {}).items())
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise record.set_aside() from error


def check_name(name: str) -> None:
    if not name.strip():
        raise TemplateError("Give the template a name.")
    titles = {each.title.lower() for each in built_in().values()}
    if name.lower() in {OWN_NAME, *built_in(), *titles}:
        raise TemplateError(f"“{name}” is the name of a built-in template. Choose another.")


def save(template: Template) -> None:
    def add(data: Json) -> None:
        entry = {"text": template.text, "system": template.system, "stop": list(template.stop)}
        data.setdefault("templates", {})[template.name] = entry

    check_name(template.name)
    _record().update(add)


def delete(name: str) -> None:
    _record().update(lambda data: data.get("templates", {}).pop(name, None))


def _record() -> Record:
    return Record(data_folder() / "templates.json", _FORMAT_VERSION)
