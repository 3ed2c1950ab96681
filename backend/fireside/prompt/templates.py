"""Templates by name: built in, saved by the user, in a file, or the model's own."""

import functools
import os
import re
import tomllib
from dataclasses import dataclass

from fireside.files.bundled import read_bundled
from fireside.files.paths import data_folder, expanded
from fireside.files.record import Json, Record
from fireside.files.text import read_text
from fireside.values.errors import TemplateError
from fireside.values.info import ModelInfo
from fireside.values.template import MAX_TEMPLATE_BYTES, Markup, Template, is_jinja

OWN_NAME = "model"
_FORMAT_VERSION = 1
_TURN_MARKER = re.compile(
    r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]>|<(?:start|end)_of_\w{1,20}>|</?s>|\[/?INST\]"
)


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


def title_of(name: str) -> str:
    """Return the title of the built-in template of this name, or else the name."""
    known = built_in().get(name)
    return known.title if known else name


def default_template(own_text: str, markup: Markup) -> tuple[Template, bool]:
    """Return a model's own template or else the likeliest one, and whether that is a guess."""
    if is_jinja(own_text):
        return Template(own_text, name=OWN_NAME), False
    if named := built_in().get(own_text.strip()):
        return named.template, False
    fits = (each for each in built_in().values() if each.clues and each.clues <= markup.specials)
    return next(fits, built_in()["alpaca"]).template, True


def misfit(template: Template, model: ModelInfo) -> str:
    """Return why a template may not suit a model, judging by its turn markers, or nothing."""
    own = "" if model.template_is_guess else model.template.text
    used, trained = (dict.fromkeys(_TURN_MARKER.findall(text)) for text in (template.text, own))
    unknown = [each for each in used if each not in trained and each not in model.markup.specials]
    # Some models read a few markers as plain text, and Jinja has branches that are never taken.
    is_strict = bool(own) and not is_jinja(template.text)
    if unknown and (is_strict or len(unknown) == len(used)):
        reason = f"it uses {unknown[0]}, which the model does not know"
    elif trained and not trained.keys() & used:
        reason = f"it lacks {next(iter(trained))}, which the model was trained with"
    else:
        return ""
    return f"This template may not suit {model.name}: {reason}. Replies can ramble or never end."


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
