"""Pictures in the database. Commit 56acbd0, which had none, wrote `version_4`."""

import dataclasses
import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fireside import Document, FiresideError, Image, Message, Text
from fireside.chats import backups, schema
from fireside.chats.database import Database, NewerError, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of, title_for
from fireside.chats.titles import title_request, title_subject
from fireside.chats.writer import ChatWriter
from fireside.values.tools import ToolCall
from tests.backend.chats.test_parts import blobs
from tests.backend.chats.test_version_2 import exported, install

VERSION_4 = Path(__file__).with_name("version_4")
# The database never looks into a picture. These bytes are easy to find in its file.
CAT = Image("cat.png", b"\x89PNG whiskers" * 999, 3, 2, "Only its first frame is shown.")
DOG = Image("dog.jpg", b"\xff\xd8 tail", 1, 1)


def saved(database, message, title=""):
    ChatWriter(database).add(chat := ChatRecord(title=title), node := Node(message))
    return chat, node


def statements_during(database, action):
    statements = []
    database.connection.set_trace_callback(statements.append)
    action()
    database.connection.set_trace_callback(None)
    return "\n".join(statements)


def test_the_database_from_before_pictures_exports_what_it_did():
    expected = (VERSION_4 / "export.json").read_text("utf-8")
    assert exported(install(VERSION_4 / "chats.db")) == expected


def test_a_fireside_without_pictures_leaves_the_database_alone(database, monkeypatch):
    with closing(
        sqlite3.connect(f"{(VERSION_4 / 'chats.db').as_uri()}?immutable=1", uri=True)
    ) as old:
        (version,) = old.execute("PRAGMA user_version").fetchone()
    monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:version])
    with pytest.raises(NewerError):
        Database(database_path())


def test_pictures_come_back_in_their_places(database):
    message = Message("user", "", parts=[CAT, Text("and"), DOG, Document("a", "b"), CAT])
    [node] = ChatReader(database).tree(saved(database, message)[0].id)
    assert node.message == message
    assert [each.data for each in node.message.images] == [CAT.data, DOG.data, CAT.data]


def test_a_picture_is_stored_once_and_goes_with_its_last_message(database):
    writer, draft = ChatWriter(database), draft_of("", [CAT])
    one, node = saved(database, draft)
    two, _ = saved(database, draft_of("", [dataclasses.replace(CAT, name="copy.png")]))
    writer.set_draft(one, draft, EMPTY_DRAFT)
    writer.remove(one.id, node)
    writer.set_draft(one, draft_of("text"), draft)
    writer.set_deleted(two.id, True)
    counts = [blobs(database)]
    writer.purge([two.id])
    counts.append(blobs(database))
    writer.put_back(one, [node], [])
    assert ChatReader(database).tree(one.id)[0].message.images[0].data == CAT.data
    writer.remove(one.id, node)
    database.close()
    assert (counts, b"whiskers" in database_path().read_bytes()) == ([1, 0], False)


def test_typing_sending_and_replying_neither_write_nor_hash_a_picture_again(database, monkeypatch):
    writer, chat, draft = ChatWriter(database), ChatRecord(), draft_of("", [CAT])
    writer.set_draft(chat, draft, EMPTY_DRAFT)
    result = Message.result_of(ToolCall("1", "look", {}), "", "ok")
    result = Node(dataclasses.replace(result, parts=(*result.parts, CAT)))
    monkeypatch.delattr(hashlib, "sha256")

    def go_on():
        writer.set_draft(chat, typed := draft_of("W", [CAT]), draft)
        writer.add(chat, Node(typed))
        writer.set_draft(chat, EMPTY_DRAFT, typed)
        writer.add(chat, result)
        writer.append(result.id, "piece", "")
        writer.update(chat.id, result)

    assert "INTO blobs" not in statements_during(database, go_on)


def test_only_opening_a_chat_reads_its_pictures_and_only_once(database):
    reader, (chat, node) = ChatReader(database), saved(database, draft_of("", [CAT]))
    ChatWriter(database).set_draft(chat, draft_of("", [DOG]), EMPTY_DRAFT)
    opened = []

    def browse():
        assert reader.listing()
        assert [reader.search(each)[0].excerpt for each in ("cat", "dog")] == ["cat.png", "dog.jpg"]

    def open_chat():
        opened.append(reader.path(chat.id, node.id))

    reads = [
        statements_during(database, it).count("blobs") for it in (browse, open_chat, open_chat)
    ]
    assert reads == [0, 1, 0]


def test_a_backup_restores_pictures(database):
    chat, _ = saved(database, draft_of("", [CAT]))
    backups.back_up(path := database_path())
    database.close()
    path.write_bytes(b"garbage" * 999)
    assert backups.recover(backups.set_aside(path), path) == 1
    with closing(Database(path)) as restored:
        assert restored.value("SELECT bytes FROM blobs") == CAT.data
        assert ChatReader(restored).tree(chat.id)[0].message.images == (CAT,)


@pytest.mark.parametrize("damage", ["DELETE FROM blobs", "UPDATE blobs SET bytes = x'41'"])
def test_a_damaged_picture_never_reaches_a_decoder(database, damage):
    chat, _ = saved(database, draft_of("", [Image(damage, DOG.data, 1, 1)]), "Bad")
    database.rows(damage)
    with pytest.raises(FiresideError, match="“Bad” is damaged"):
        ChatReader(database).tree(chat.id)


def test_a_chat_that_begins_with_only_files_is_named_after_them():
    assert title_for(draft_of("", [CAT, Document("a.txt", "b")])) == "cat.png, a.txt"


@pytest.mark.parametrize(
    ("question", "reply", "subject"),
    [("Whose?", "A cat.", "Whose?"), ("", "A cat.", "A cat."), ("", "", "cat.png")],
)
def test_a_title_is_written_for_the_words_about_a_picture(database, question, reply, subject):
    chat, node = saved(database, draft_of(question, [CAT]))
    ChatWriter(database).add(chat, Node(Message("assistant", reply), parent=node.id))
    asked = title_request(title_subject(ChatReader(database), chat.id), None).messages[-1]
    assert (asked.content.split('"')[1], asked.parts) == (subject, ())
