"""List the models on this computer, those of other apps included."""

import argparse
import json
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from fireside.cli.console import Console, printable
from fireside.models import listing
from fireside.models.listing import LocalModel
from fireside.sizing.free_memory import free_memory
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError
from fireside.values.plan import LoadPlan
from fireside.values.wording import size

_HEADINGS = ("NAME", "SIZE", "QUANT", "CONTEXT", "LICENCE", "PICTURES", "MEMORY", "SOURCE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print one array")
    add("--context", metavar="N", type=int, help="give the memory for this context size")
    add("--add-folder", metavar="FOLDER", type=Path, help="list this folder too, from now on")
    add("--remove-folder", metavar="FOLDER", type=Path, help="no longer list this folder")
    add("--forget-missing", action="store_true", help="no longer list the files that are gone")


def execute(arguments: argparse.Namespace) -> None:
    engine = Engine(context=arguments.context)
    if arguments.add_folder:
        listing.add_folder(arguments.add_folder)
    if arguments.remove_folder:
        listing.remove_folder(arguments.remove_folder)
    for each in listing.scan(Cancel(), uses=listing.EVERY_USE) if arguments.forget_missing else ():
        if each.is_missing:
            listing.forget(each.path)
    listed = listing.scan(Cancel(), uses=listing.EVERY_USE)
    for problem in filter(None, (each.problem for each in listed)):
        Console().say(f"fireside: {printable(problem)}")
    plans = _plans([each for each in listed if each.is_usable and each.is_for_chat], engine)
    entries = [_entry(each, plans.get(each.path)) for each in listed if not each.problem]
    entries.sort(key=lambda entry: entry["name"].lower())
    if arguments.json:
        print(json.dumps(entries, ensure_ascii=False))
    elif entries:
        _print_table([_HEADINGS, *map(_cells, entries)])
    else:
        Console().say("No models were found. `fireside pull owner/repo` downloads one.")


def _plans(models: list[LocalModel], engine: Engine) -> dict[Path, LoadPlan]:
    """The list is of use even if the engine cannot start, or cannot load a file."""
    from fireside.models.plans import Plans

    found = {}
    with suppress(ModelError), closing(Plans()) as plans:
        free = free_memory(asks_gpus=bool(models))
        for model in models:
            with suppress(ModelError):
                found[model.path] = plans.of(model, engine, free, Cancel())
    return found


def _entry(model: LocalModel, plan: LoadPlan | None) -> dict[str, Any]:
    return {
        "name": model.name,
        "path": str(model.path),
        "size": model.size,
        "source": model.source,
        "use": model.use,
        "can_see": model.can_see,
        "projector": str(model.projector) if model.projector else None,
        "quantization": model.quantization,
        "trained_context": model.trained_context,
        "licence": model.licence,
        "memory": plan.need if plan else model.size,
        "fit": plan.fit if plan else "unknown",
        "missing": model.is_missing,
    }


def _cells(entry: dict[str, Any]) -> tuple[str, ...]:
    note = entry["fit"] if entry["use"] == "chat" else "for embeddings"
    memory = "file missing" if entry["missing"] else f"{size(entry['memory'])}, {note}"
    facts = (size(entry["size"]), entry["quantization"], f"{entry['trained_context']:,}")
    sees = "yes" if entry["can_see"] else ""
    cells = (entry["name"], *facts, entry["licence"], sees, memory, entry["source"])
    return tuple(map(printable, cells))


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
