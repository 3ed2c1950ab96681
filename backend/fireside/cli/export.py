"""Write a saved chat, or all of them, to standard output."""

import argparse
import sys

from fireside.cli.chats import reading_chats
from fireside.cli.console import Console, printable
from fireside.values.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside export`."""
    parser.add_argument(
        "id", metavar="ID", nargs="?", help="from `fireside chats`; its start is enough"
    )
    parser.add_argument("--all", action="store_true", help="every chat, as JSON")
    parser.add_argument(
        "--format",
        choices=("markdown", "html", "json"),
        help="json holds every branch; the others, the one that is showing",
    )


def execute(arguments: argparse.Namespace) -> None:
    """Write the chosen chats to standard output."""
    from fireside.chats.export import export, export_all

    if arguments.all == (arguments.id is not None):
        raise UsageError("give either an ID or --all")
    if arguments.all and arguments.format not in (None, "json"):
        raise UsageError("--all writes only json")
    with reading_chats() as reader:
        if arguments.all:
            parts = export_all(reader, lambda warning: Console().say(f"fireside: {warning}"))
        else:
            parts = iter(
                [export(reader, reader.find(arguments.id), arguments.format or "markdown")]
            )
        for part in parts:
            sys.stdout.write(printable(part) if sys.stdout.isatty() else part)
