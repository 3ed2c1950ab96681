"""Importing what is here already.

In `released/imported`, `chats.db` is what the first release made of `exports`. In that release,
“Tea” was then renamed, and it and “Trip” each got one more question and answer.
"""

import itertools
import json
import shutil
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from fireside import Message
from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter
from tests import foreign_chats as foreign
from tests.foreign_chats import chatgpt_chat, save

FROZEN = Path(__file__).parents[2] / "released" / "imported"
EXPORTS = FROZEN / "exports"
OWN = ("My own question", "My own answer")


def library():
    """Return each chat's record, the texts that are showing, and every path through its tree."""
    with closing(Database(database_path())) as database:
        reader, chats = ChatReader(database), {}
        for [name] in database.rows("SELECT id FROM chats"):
            record = reader.chat(name)
            paths = [[it.message for it in reader.path(name, end.id)] for end in reader.tree(name)]
            chats[name] = record, [it.text for it in reader.path(name, record.head)], paths
        return chats


def by_title():
    return {record.title: (record, *rest) for record, *rest in library().values()}


@pytest.fixture
def first_release(home):
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(FROZEN / "chats.db", database_path())


@pytest.mark.usefixtures("first_release")
def test_what_the_first_release_imported_becomes_what_a_new_import_gives(
    cli, tmp_path, monkeypatch
):
    assert "Two minutes" not in repr(library())
    assert cli("import", EXPORTS).out.startswith(
        "Imported 0 chats. 4 chats got new messages. 3 chats got what an earlier import missed."
    )
    exported, mended = cli("export", "--all").out, library()
    assert cli("import", EXPORTS).out == "Imported 0 chats. 7 were here already.\n"
    assert cli("export", "--all").out == exported
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    cli("import", EXPORTS)
    assert library().keys() == mended.keys()
    for name, (new, showing, paths) in library().items():
        old, old_showing, old_paths = mended[name]
        assert old_showing == [*showing, *OWN * (new.title in ("Tea", "Trip"))]
        imported = [each for each in old_paths if each[-1].content not in OWN]
        assert sorted(imported, key=repr) == sorted(paths, key=repr)
        for field in ("system", "pinned", "folder", "archived", "draft"):
            assert getattr(old, field) == getattr(new, field)
        assert old.title == new.title.replace("Tea", "My tea")


@pytest.mark.usefixtures("first_release")
def test_search_finds_a_mended_message_as_it_reads_now(cli):
    cli("import", EXPORTS)
    with closing(Database(database_path())) as database:
        reader = ChatReader(database)
        assert [each.title for each in reader.search("costs.csv")] == ["Budget"]
        assert [each.title for each in reader.search("white")] == ["My tea"]
        assert not reader.search("file_id")
        assert database.value("SELECT count(*) FROM search WHERE rowid > 0") == database.value(
            "SELECT count(*) FROM messages"
        )


@pytest.mark.usefixtures("first_release")
def test_a_reply_that_was_made_here_becomes_a_version_beside_the_missing_one(cli):
    record = by_title()["Rice"][0]
    with closing(Database(database_path())) as database:
        ChatWriter(database).add(record, Node(Message("assistant", "Mine"), parent=record.head))
    cli("import", EXPORTS / "qwen.json")
    _, showing, paths = by_title()["Rice"]
    assert showing == ["How much water?", "Two cups.", "Salt?", "Mine"]
    assert sorted(each[-1].content for each in paths if len(each) == 4) == ["A pinch.", "Mine"]


def test_a_chat_that_was_taken_out_of_its_folder_here_stays_out(cli, database):
    cli("import", EXPORTS / "chatgpt")
    database.rows("UPDATE chats SET pinned = 0, folder = '', archived = 0")
    assert "1 was here already" in cli("import", EXPORTS / "chatgpt").out
    record = by_title()["Letter"][0]
    assert (record.pinned, record.folder, record.archived) == (False, "", False)


def test_an_upload_is_filled_in_from_the_whole_export_and_never_emptied(cli, tmp_path):
    alone = shutil.copy(EXPORTS / "chatgpt" / "conversations.json", tmp_path)
    cli("import", alone)
    assert "an earlier import missed" in cli("import", EXPORTS / "chatgpt").out
    assert "here already" in cli("import", alone).out
    assert by_title()["Letter"][2][0][0].documents[0].text == "Forty jars."


@pytest.mark.usefixtures("first_release")
@pytest.mark.parametrize("name", ["0.json", "z.json"])
def test_a_chat_without_an_id_is_known_after_a_renaming_and_told_from_its_copy(cli, tmp_path, name):
    shutil.copytree(EXPORTS / "lmstudio", tmp_path / "in")
    [path] = (tmp_path / "in").rglob("*.conversation.json")
    chat = json.loads(path.read_text())
    save(path, chat | {"name": "Renamed"})
    assert cli("import", tmp_path / "in").out.startswith("Imported 0 chats.")
    assert by_title()["Trip"][0].system == "Be brief."
    save(path, chat), save(path.with_name(name), chat | {"name": "Copy"})
    assert cli("import", tmp_path / "in").out == "Imported 1 chat. 1 was here already.\n"
    assert by_title()["Copy"][1] == ["When do I leave?", "", "09:10", "At nine."]


def test_a_chat_that_was_renamed_in_an_app_with_ids_keeps_its_title_here(cli, tmp_path):
    cli("import", save(tmp_path / "a.json", [chatgpt_chat(title="Old")]))
    cli("import", save(tmp_path / "a.json", [chatgpt_chat(title="New")]))
    assert list(by_title()) == ["Old"]


def test_a_message_that_was_changed_there_does_not_replace_the_one_here(cli, tmp_path):
    for text, reasoning in (("One", "A"), ("Two", "A"), ("Two", "B")):
        said = [
            ("q", None, "user", "Hi", ""),
            ("a", "q", "assistant", f"<think>{reasoning}</think>{text}", ""),
        ]
        cli("import", save(tmp_path / "a.json", [chatgpt_chat(said=said)]))
    replies = [(it[-1].content, it[-1].reasoning) for it in by_title()[foreign.TITLE][2][1:]]
    assert sorted(replies) == [("One", "A"), ("Two", "A"), ("Two", "B")]


def test_a_chat_in_the_trash_comes_back_with_what_was_written_here(cli, database, tmp_path):
    cli("import", source := foreign.claude(tmp_path))
    record, writer = by_title()[foreign.TITLE][0], ChatWriter(database)
    writer.add(record, Node(Message("user", "Mine"), parent=record.head))
    database.rows("UPDATE chats SET deleted = ?", time.time())
    assert cli("import", source).out == "Imported 1 chat. 1 came back from the trash.\n"
    assert by_title()[foreign.TITLE][1] == [*foreign.SHOWING, "Mine"]


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_our_export_brings_its_empty_folders(cli, database, tmp_path, monkeypatch, is_saved_again):
    cli("import", EXPORTS / "jan")
    ChatWriter(database).filing.add_folder("Empty")
    text = cli("export", "--all").out
    path = tmp_path / "all.json"
    path.write_text(
        json.dumps(json.loads(text), sort_keys=True) if is_saved_again else text, "utf-8"
    )
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    cli("import", path)
    with closing(Database(database_path())) as other:
        assert [each.name for each in ChatReader(other).folders()] == ["Empty", "Home"]


@pytest.mark.parametrize("order", [("a1", "a2"), ("a2", "a1")])
def test_versions_that_read_alike_keep_what_follows_each(cli, tmp_path, order):
    def export(replies):
        messages = {"q": {"role": "user", "content": "Hi"}}
        for name in replies:
            messages[name] = {"parentId": "q", "role": "assistant", "content": "Hello"}
            messages[f"after {name}"] = {"parentId": name, "role": "user", "content": name}
        chat = {"id": "c", "timestamp": foreign.BEGAN, "history": {"messages": messages}}
        return save(tmp_path / "a.json", [chat])

    cli("import", export(("a1", "a2")))
    assert "1 was here already" in cli("import", export(order)).out


def lm_studio_chat(path, name, *texts, **fields):
    roles = itertools.cycle(("user", "assistant"))
    versions = ({"role": next(roles), "content": [{"text": text}]} for text in texts)
    messages = [{"versions": [each]} for each in versions]
    return save(path, {"name": name, "createdAt": 1.7e12, "messages": messages, **fields})


@pytest.mark.parametrize("own", ["", "Mine"])
def test_a_system_prompt_that_was_cleared_or_changed_here_stays_so(cli, database, tmp_path, own):
    path = lm_studio_chat(tmp_path / "a.json", "Trip", "Where?", "Rome.", systemPrompt="Theirs")
    cli("import", path)
    ChatWriter(database).set_system(by_title()["Trip"][0].id, own)
    assert "1 was here already" in cli("import", path).out
    assert by_title()["Trip"][0].system == own


def test_lm_studios_file_name_tells_a_lone_copy_from_a_renaming(cli, tmp_path):
    first, second = (tmp_path / f"170000000{it}000.conversation.json" for it in (0, 9))
    cli("import", lm_studio_chat(first, "Trip", "Where?", "Rome.", systemPrompt="One"))
    cli("import", lm_studio_chat(second, "Copy", "Where?", "Oslo.", systemPrompt="Two"))
    lm_studio_chat(first, "Z", "Where?", "Oslo.", "Why?", systemPrompt="One")
    lm_studio_chat(second, "Y", "Where to?", "Oslo.", systemPrompt="Two")
    assert cli("import", tmp_path).out == "Imported 0 chats. 2 chats got new messages.\n"
    assert {name: (it[0].system, it[1]) for name, it in by_title().items()} == {
        "Trip": ("One", ["Where?", "Oslo.", "Why?"]),
        "Copy": ("Two", ["Where to?", "Oslo."]),
    }


def test_a_reply_that_was_continued_here_is_neither_doubled_nor_cut(cli, scripted, tmp_path):
    cli("import", source := lm_studio_chat(tmp_path / "a.json", "Trip", "Where?", "Rome"))
    chat = by_title()["Trip"][0].id
    cli("run", scripted("Hello", loop=True), "--chat", chat, "--max-tokens", 2)
    before = by_title()["Trip"][1:]
    assert len(before[0][-1]) > len("Rome")
    assert cli("import", source).out == "Imported 0 chats. 1 was here already.\n"
    assert by_title()["Trip"][1:] == before


def test_a_zip_reads_nothing_outside_itself(cli, tmp_path):
    (tmp_path / "user-files").mkdir()
    (tmp_path / "user-files" / "a.txt").write_text("Private")
    content = [{"text": "Hi"}, {"type": "file", "fileIdentifier": "a.txt"}]
    chat = {"messages": [{"versions": [{"role": "user", "content": content}]}]}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("conversations//1.conversation.json", json.dumps(chat))
    assert cli("import", tmp_path / "a.zip").out.startswith("Imported 1 chat.")
    assert "Private" not in cli("export", "--all").out


def test_a_zip_whose_names_have_no_top_folder_is_refused(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("//a/b.json", "[]")
    result = cli("import", tmp_path / "a.zip")
    assert (result.status, "the archive is damaged" in result.err) == (1, True)
