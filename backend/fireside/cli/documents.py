"""Index folders of documents as collections, and search them."""

import argparse
import json
import textwrap
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from fireside.cli.console import Console, printable
from fireside.files.paths import expanded
from fireside.values.cancel import Cancel
from fireside.values.errors import UsageError
from fireside.values.wording import count, size

if TYPE_CHECKING:
    from fireside.documents.collections import CollectionInfo, Collections

_FORMS = {
    "add": "FOLDER [--name NAME] [--embedding-model MODEL]",
    "list": "[--json]",
    "search": "NAME QUERY [--limit N] [--json]",
    "skipped": "NAME [--json]",
    "rebuild": "NAME [--embedding-model MODEL]",
    "remove": "NAME",
}
_LIMIT = 5
_SKIPPED_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside documents`."""
    parser.usage = "\n       ".join(f"{parser.prog} {name} {form}" for name, form in _FORMS.items())
    add = parser.add_argument
    add("action", choices=_FORMS, help=argparse.SUPPRESS)
    add("values", nargs="*", help=argparse.SUPPRESS)
    add("--name", help="the collection's name (default: the folder's)")
    add(
        "--embedding-model",
        metavar="MODEL",
        help="from now on, also search by meaning: 'suggested', a model, or 'none'",
    )
    add("--limit", type=int, metavar="N", help=f"the most passages to print (default: {_LIMIT})")
    add("--json", action="store_true", help="print one array")


def execute(arguments: argparse.Namespace) -> None:
    """Carry out the action."""
    from fireside.documents.collections import Collections

    _check_usage(arguments)
    name, *query = arguments.values or [""]
    with closing(Collections()) as collections, Console() as console:
        match arguments.action:
            case "add":
                folder = expanded(name)
                name = collections.name_for(folder) if arguments.name is None else arguments.name
                collections.add(folder, name)
                _index(collections, name, arguments.embedding_model, console)
            case "rebuild":
                collections.rebuild(name)
                _index(collections, name, arguments.embedding_model, console)
            case "remove":
                collections.remove(name)
                console.result(f"Removed {name}. Its folder is unchanged.")
            case "list":
                listed = collections.listing()
                _print([(_fields(each), _summary(each)) for each in listed], arguments.json)
            case "skipped":
                skipped = collections.skipped(name)
                rows = [({"file": file, "reason": why}, f"{file}: {why}") for file, why in skipped]
                _print(rows, arguments.json)
            case "search":
                limit = arguments.limit or _LIMIT
                _print(_search(collections, name, " ".join(query), limit, console), arguments.json)


def _check_usage(arguments: argparse.Namespace) -> None:
    form = _FORMS[arguments.action]
    wanted, given = form.partition("[")[0].split(), len(arguments.values)
    if given < len(wanted) or (given > len(wanted) and "QUERY" not in wanted):
        raise UsageError(f"{arguments.action} takes {form}")
    if arguments.action == "add" and not arguments.values[0]:
        raise UsageError("FOLDER is empty")
    if arguments.limit is not None and arguments.limit < 1:
        raise UsageError("--limit must be 1 or more")
    for flag in ("name", "embedding-model", "limit", "json"):
        if vars(arguments)[flag.replace("-", "_")] and f"--{flag}" not in form:
            raise UsageError(f"--{flag} does not go with {arguments.action}")


def _index(collections: "Collections", name: str, model: str | None, console: Console) -> None:
    try:
        collections.update(name, Cancel(), console.progress)
        skipped = collections.skipped(name)
        for file, why in skipped[:_SKIPPED_SHOWN]:
            console.say(printable(f"Skipped {file}: {why}"))
        if len(skipped) > _SKIPPED_SHOWN:
            console.say(f"`fireside documents skipped` lists all {len(skipped):,}.")
        _embed(collections, name, model, console)
    except KeyboardInterrupt:
        console.say("Stopped. What was indexed can be searched, and `documents add` resumes.")
        raise
    console.result(printable(_summary(collections.info(name))))


def _embed(collections: "Collections", name: str, model: str | None, console: Console) -> None:
    from fireside.embedding import choice
    from fireside.embedding.embedder import Embedder
    from fireside.models.locate import locate
    from fireside.native.cpu import is_on_battery

    if model == "suggested":
        choice.install_suggested(Cancel(), console.progress)
    elif model:
        choice.choose_model(None if model == "none" else locate(model, Cancel(), console.progress))
    path = choice.chosen_model()
    if not path and not model:
        console.say(
            "To search by meaning as well as by words, add `--embedding-model suggested`, which "
            f"downloads {choice.SUGGESTED.repository} ({size(choice.SUGGESTED.size)})."
        )
    elif not model and is_on_battery():
        console.say("No embeddings are computed on battery, unless you give --embedding-model.")
    elif path:
        with closing(Embedder(path)) as embedder:
            collections.embed(name, embedder, Cancel(), console.progress)


def _search(
    collections: "Collections", name: str, query: str, limit: int, console: Console
) -> list[tuple[object, str]]:
    from fireside.documents.collection_search import CollectionSearch

    if not collections.info(name).is_complete:
        console.say(f"{name} is not fully indexed. `fireside documents add` finishes it.")
    with closing(CollectionSearch(collections)) as search:
        hits = search.search([name], query, limit, Cancel())
    if search.problem:
        console.say(printable(search.problem))
    if not any(hit.is_relevant for hit in hits):
        console.say(f"Nothing relevant was found.{' These come nearest.' if hits else ''}")
    return [
        (
            {
                "file": hit.passage.file,
                "page": hit.passage.page,
                "heading": hit.passage.heading,
                "text": hit.passage.text,
                "score": round(hit.score, 4),
                "relevant": hit.is_relevant,
            },
            f"{hit.passage.place} ({hit.score:.2f})\n{textwrap.indent(hit.passage.text, '    ')}\n",
        )
        for hit in hits
    ]


def _print(rows: Sequence[tuple[object, str]], as_json: bool) -> None:
    """Each row is a pair: what it is in JSON, and what it is in plain text."""
    if as_json:
        print(json.dumps([fields for fields, _ in rows], ensure_ascii=False))
    else:
        for _, text in rows:
            print(printable(text))


def _fields(info: "CollectionInfo") -> dict[str, object]:
    counts = {name: getattr(info, name) for name in ("files", "skipped", "passages", "embedded")}
    state = {"complete": info.is_complete, "available": info.is_available}
    return {"name": info.name, "folder": str(info.folder), **counts, **state}


def _summary(info: "CollectionInfo") -> str:
    facts = (
        count(info.files, "file"),
        count(info.passages, "passage"),
        f"{info.embedded:,} embedded" if info.embedded else "",
        f"{info.skipped:,} skipped" if info.skipped else "",
        "" if info.is_complete else "not fully indexed",
        "" if info.is_available else "the folder is missing",
    )
    return f"{info.name} ({info.folder}): {', '.join(filter(None, facts))}"
