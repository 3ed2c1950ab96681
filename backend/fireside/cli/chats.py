"""List or search the saved chats."""

import argparse
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import Listing
from fireside.cli.console import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside chats`."""
    parser.add_argument("query", metavar="QUERY", nargs="*", help="words that must all occur")
    parser.add_argument("--json", action="store_true", help="print one array")


def execute(arguments: argparse.Namespace) -> None:
    """Print the chats, or those that match the query."""
    with reading_chats() as reader:
        found = reader.search(" ".join(arguments.query)) if arguments.query else reader.listing()
    if arguments.json:
        print(json.dumps(list(map(_fields, found)), ensure_ascii=False))
    else:
        for each in found:
            place = ", ".join(filter(None, (each.folder, "archived" * each.archived)))
            title = f"{each.title}  [{place}]" if place else each.title
            print(f"{each.id}  {_updated(each):%Y-%m-%d %H:%M}  {printable(title)}")


def _fields(chat: Listing) -> dict[str, object]:
    return {
        "id": chat.id,
        "title": chat.title,
        "updated": _updated(chat).isoformat(timespec="seconds"),
        "folder": chat.folder,
        "archived": chat.archived,
    }


def _updated(chat: Listing) -> datetime:
    return datetime.fromtimestamp(chat.updated).astimezone()


@contextmanager
def reading_chats() -> Iterator[ChatReader]:
    """Yield a reader of the saved chats, without creating a database if there is none."""
    path = database_path()
    with closing(Database(path if path.exists() else None)) as database:
        yield ChatReader(database)
