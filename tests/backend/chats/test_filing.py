"""Folders, the archive and the trash survive listing, export and recovery."""

import json
from contextlib import closing

import pytest

from fireside.chats import backups
from fireside.chats.database import Database, database_path
from fireside.chats.export import export_all
from fireside.chats.file_names import file_name
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from tests.helpers import save_chat


@pytest.fixture(autouse=True)
def filed():
    save_chat("Loose", "q")
    save_chat("Filed", "q", folder="work")
    save_chat("Archived", "q", folder="Älter", archived=True)
    deleted, _ = save_chat("Deleted", "q", folder="work")
    with closing(Database(database_path())) as database:
        ChatWriter(database).set_deleted(deleted.id, True)
        ChatWriter(database).filing.add_folder("Empty")


def places():
    with closing(Database(database_path())) as database:
        it = ChatReader(database)
        return it.folders(), it.in_folder(""), it.in_folder("work"), it.in_archive(), it.in_trash()


def test_each_chat_is_in_one_place_and_all_but_the_deleted_are_listed(database):
    folders, *lists = places()
    assert [(it.name, it.count) for it in folders] == [("Älter", 0), ("Empty", 0), ("work", 1)]
    assert [it.title for each in lists for it in each] == ["Loose", "Filed", "Archived", "Deleted"]
    for found in (ChatReader(database).listing(), ChatReader(database).search("q")):
        assert [each.title for each in found] == ["Archived", "Filed", "Loose"]


def test_the_export_has_the_archive_and_every_folder(database):
    exported = json.loads("".join(export_all(ChatReader(database), pytest.fail)))
    assert exported["folders"] == ["Älter", "Empty", "work"]
    assert [(it.get("folder"), it.get("archived")) for it in exported["chats"]] == [
        ("Älter", True),
        ("work", None),
        (None, None),
    ]


def test_a_backup_restores_the_folders_the_archive_and_the_trash():
    before, path = places(), database_path()
    backups.back_up(path)
    path.write_bytes(b"garbage" * 999)
    assert (backups.recover(backups.set_aside(path), path), places()) == (3, before)


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("a/b: c?", "ab c.md"),
        ("..", "Chat.md"),
        ("NUL", "Chat NUL.md"),
        ("🙂" * 99, "🙂" * 60 + ".md"),
    ],
)
def test_any_title_makes_a_file_name(title, name):
    assert file_name(title, "markdown") == name
