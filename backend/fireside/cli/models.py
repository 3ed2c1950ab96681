"""List the models on this computer, those of other apps included."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from fireside.cli.console import Console, printable
from fireside.models import listing
from fireside.sizing.estimate import fit
from fireside.sizing.free_memory import free_memory
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.wording import size

_HEADINGS = ("NAME", "SIZE", "QUANT", "CONTEXT", "LICENCE", "MEMORY", "SOURCE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print one array")
    add("--context", metavar="N", type=int, help="estimate the memory for this context size")
    add("--add-folder", metavar="FOLDER", type=Path, help="list this folder too, from now on")
    add("--remove-folder", metavar="FOLDER", type=Path, help="no longer list this folder")
    add("--forget-missing", action="store_true", help="no longer list the files that are gone")


def execute(arguments: argparse.Namespace) -> None:
    context = Engine(context=arguments.context).context
    if arguments.add_folder:
        listing.add_folder(arguments.add_folder)
    if arguments.remove_folder:
        listing.remove_folder(arguments.remove_folder)
    for each in listing.scan(Cancel()) if arguments.forget_missing else ():
        if each.is_missing:
            listing.forget(each.path)
    listed, free = listing.scan(Cancel()), free_memory(asks_gpus=False).total
    with suppress(ModelError):  # The list needs no engine.
        free = free_memory().total
    for problem in filter(None, (each.problem for each in listed)):
        Console().say(f"fireside: {printable(problem)}")
    entries = [_entry(each, context, free) for each in listed if not each.problem]
    entries.sort(key=lambda entry: entry["name"].lower())
    if arguments.json:
        print(json.dumps(entries, ensure_ascii=False))
    elif entries:
        _print_table([_HEADINGS, *map(_cells, entries)])
    else:
        Console().say("No models were found. `fireside pull owner/repo` downloads one.")


def _entry(model: listing.LocalModel, context: int | None, free: int) -> dict[str, Any]:
    footprint = model.footprint
    need = footprint.need(context) if context else footprint.usual_need(free)
    return {
        "name": model.name,
        "path": str(model.path),
        "size": footprint.weights,
        "source": model.source,
        "quantization": model.quantization,
        "trained_context": footprint.trained_context,
        "licence": model.licence,
        "memory": need,
        "fit": fit(need, free),
        "missing": model.is_missing,
    }


def _cells(entry: dict[str, Any]) -> tuple[str, ...]:
    memory = "file missing" if entry["missing"] else f"{size(entry['memory'])}, {entry['fit']}"
    facts = (size(entry["size"]), entry["quantization"], f"{entry['trained_context']:,}")
    return tuple(map(printable, (entry["name"], *facts, entry["licence"], memory, entry["source"])))


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
