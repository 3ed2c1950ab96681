"""Delete a model that Fireside downloaded."""

import argparse
import os
import sys

from fireside.cli.console import Console, printable
from fireside.files.paths import expanded
from fireside.models import listing, locate, names, owned, stores
from fireside.models.listing import LocalModel
from fireside.models.source import parse_source
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, ModelError
from fireside.values.wording import size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside rm`."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("--yes", "-y", action="store_true", help="do not ask first")


def execute(arguments: argparse.Namespace) -> None:
    """Delete every file of the model, once the user has agreed."""
    model = _meant(arguments.model, listing.scan(Cancel(), uses=listing.EVERY_USE))
    name = printable(model.name)
    if model.is_missing:
        raise ModelError(f"{name} is gone already. `fireside models --forget-missing` unlists it.")
    if not owned.is_ours(model.path):
        is_an_apps = model.source not in (stores.OWN, stores.ADDED, stores.OPENED)
        whose = f"It is {model.source}’s, at" if is_an_apps else "It is at"
        raise ModelError(
            f"Fireside did not download {name}, so it does not delete it. "
            f"{whose} {printable(str(model.path))}."
        )
    files = owned.deleted_with(model.path)
    also = " and its projector" * any(names.is_projector(each.name) for each in files)
    what = f"{name}{also} ({size(sum(each.stat().st_size for each in files))})"
    if arguments.yes or _agrees(what):
        owned.erase(model.path)
        listing.forget(model.path)
        print(f"Deleted {what}.")
    else:
        Console().say("Nothing was deleted.")


def _meant(text: str, listed: list[LocalModel]) -> LocalModel:
    """Unlike loading, deleting never picks one of several models, and never follows a link."""
    if os.path.isfile(path := expanded(text)):
        path = path.parent.resolve() / names.shards(path.name)[0]
        same = (it for it in listed if it.path.parent.resolve() / it.path.name == path)
        return next(same, LocalModel(path=path, name=names.stem(path.name), source=stores.OPENED))
    matches = [each for each in listed if text.lower() == each.name.lower()]
    if not matches and (source := parse_source(text)):
        matches = [each for each in listed if locate.is_from(source, each)]
    matches = matches or [each for each in listed if locate.is_named(text, each)]
    if not matches:
        raise locate.not_found(text, listed)
    if len(ours := [each for each in matches if each.can_be_deleted]) > 1:
        choices = printable(", ".join(each.name for each in ours))
        raise InputError(f"{text!r} could be any of {choices}. Give one of these names.")
    return (ours or matches)[0]


def _agrees(what: str) -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        raise InputError(f"There is no terminal to ask on. Add --yes to delete {what}.")
    print(f"Delete {what}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
