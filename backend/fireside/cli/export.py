"""Write a saved chat to standard output."""

import argparse
import sys

from fireside.cli.chats import reading_chats
from fireside.cli.console import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="from `fireside chats`; its start is enough")
    parser.add_argument(
        "--format",
        choices=("markdown", "html", "json"),
        default="markdown",
        help="json holds every branch; the others, the one that is showing",
    )


def execute(arguments: argparse.Namespace) -> None:
    from fireside.chats.export import export

    with reading_chats() as reader:
        text = export(reader, reader.find(arguments.id), arguments.format)
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
