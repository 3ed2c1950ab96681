"""Upgrading `version_2/chats.db`. Commit 606ee83 wrote it, and its export beside it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fireside.chats import backups, schema
from fireside.chats.database import Database, database_path
from fireside.chats.export import export_all
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from tests.released.files import FROZEN

VERSION_2 = Path(__file__).with_name("version_2")
EXPORT = (VERSION_2 / "export.json").read_text(encoding="utf-8")


def install(source):
    database_path().parent.mkdir()
    return Path(shutil.copy(source, database_path()))


def exported(path):
    with closing(Database(path)) as database:
        return "".join(export_all(ChatReader(database), pytest.fail))


def test_it_exports_what_it_did():
    assert exported(install(VERSION_2 / "chats.db")) == EXPORT


@pytest.mark.parametrize("source", [FROZEN / "home" / "chats.db", VERSION_2 / "chats.db"])
def test_an_upgraded_database_has_a_trash_and_folders_and_keeps_its_titles(source):
    with closing(Database(install(source))) as database:
        reader = ChatReader(database)
        assert database.value("PRAGMA user_version") == len(schema.MIGRATIONS)
        assert (reader.in_folder(""), reader.awaiting_title(0)) == (reader.listing(), [])
        assert [each.title for each in reader.in_trash()] == ["Deleted"]
        [hit] = reader.search("go on")
        ChatWriter(database).filing.move([hit.id], "Work")
        assert [(each.name, each.count) for each in reader.folders()] == [("Work", 1)]


def test_chats_are_recovered_from_a_file_too_damaged_to_upgrade():
    path = install(VERSION_2 / "chats.db")
    with closing(sqlite3.connect(path)) as raw, raw:
        raw.executemany(
            "INSERT INTO chats (id, title, created, updated, pinned, system) VALUES (?,'',0,0,0,?)",
            [(str(number), "x" * 3000) for number in range(9)],
        )
    path.write_bytes(path.read_bytes()[:-4096] + bytes(4096))
    assert backups.is_unreadable(path)
    assert backups.recover(backups.set_aside(path), path) == 10
    assert json.loads(exported(path))["chats"][:2] == json.loads(EXPORT)["chats"]
