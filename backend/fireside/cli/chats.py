"""List or search the saved chats."""

import argparse
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from fireside.cli.console import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside chats`."""
    parser.add_argument("query", metavar="QUERY", nargs="*", help="words that must all occur")
    parser.add_argument("--json", action="store_true", help="print one array")


def execute(arguments: argparse.Namespace) -> None:
    """Print the chats, or those that match the query."""
    with reading_chats() as reader:
        found = reader.search(" ".join(arguments.query)) if arguments.query else reader.listing()
    times = [datetime.fromtimestamp(each.updated).astimezone() for each in found]
    if arguments.json:
        entries = [
            {"id": each.id, "title": each.title, "updated": time.isoformat(timespec="seconds")}
            for each, time in zip(found, times, strict=True)
        ]
        print(json.dumps(entries, ensure_ascii=False))
    else:
        for each, time in zip(found, times, strict=True):
            print(f"{each.id}  {time:%Y-%m-%d %H:%M}  {printable(each.title)}")


@contextmanager
def reading_chats() -> Iterator[ChatReader]:
    """Yield a reader of the saved chats, without creating a database if there is none."""
    path = database_path()
    with closing(Database(path if path.exists() else None)) as database:
        yield ChatReader(database)
