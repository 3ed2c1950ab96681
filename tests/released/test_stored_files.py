"""Every file that the first release stored opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from fireside import Engine, Format, Template, Text
from fireside.chats import backups
from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.engine import tuning
from fireside.files import journal, keys
from fireside.files.cache_folder import CacheFolder
from fireside.formats import saved as formats
from fireside.models import owned
from fireside.prompt import templates
from fireside.values.messages import amended
from tests.backend.cli.conftest import cli as cli
from tests.helpers import greedy
from tests.released.files import FROZEN, frozen_json, frozen_text, install


@pytest.fixture
def model(home):
    return install(home)


@pytest.fixture
def upgraded(model, cleanup):
    database = Database(database_path())
    cleanup.callback(database.close)
    return database


def chat_named(title):
    return next(it["id"] for it in frozen_json("export.json")["chats"] if it["title"] == title)


def test_the_database_exports_what_it_did(model, cli):
    assert cli("export", "--all").out == frozen_text("export.json")
    assert cli("export", chat_named("Files")).out == frozen_text("export.md")


def test_the_export_comes_back_whole(cli):
    assert cli("import", FROZEN / "export.json").out == "Imported 4 chats.\n"
    assert cli("export", "--all").out == frozen_text("export.json")


def test_the_model_gets_each_message_as_it_did(upgraded):
    reader, instruction = ChatReader(upgraded), Text("Reply with JSON only.")
    assert frozen_json("model_texts.json") == {
        str(node.id): [
            node.message.full_text,
            amended(node.message, parts=(*node.message.parts, instruction)).full_text,
        ]
        for chat in reader.listing()
        for node in reader.tree(chat.id)
    }


def test_search_finds_attachments_by_name(upgraded):
    [hit] = ChatReader(upgraded).search("notes.txt")
    assert (hit.title, "notes.txt" in hit.excerpt) == ("Files", True)


def test_a_deleted_chat_can_still_be_brought_back(upgraded):
    deleted = upgraded.value("SELECT id FROM chats WHERE deleted NOTNULL")
    ChatWriter(upgraded).set_deleted(deleted, False)
    assert ChatReader(upgraded).tree(deleted)[0].text == "Deleted"


def test_the_backup_restores_every_chat(model, cli):
    database_path().write_bytes(b"garbage" * 999)
    assert backups.recover(backups.set_aside(database_path()), database_path()) == 4
    assert cli("export", "--all").out == frozen_text("export.json")


def test_the_prompt_state_is_restored(model, home, load):
    (home / "tuning.json").unlink()  # On the computer that tuned, it would change the cache type.
    restored = load(model, context=512).reply("remember " * 28, sampling=greedy(4))
    fresh = load(model, context=512, cache=False).reply("remember " * 28, sampling=greedy(4))
    assert (restored.reused_tokens > 250, restored.text) == (True, fresh.text)


def test_templates_formats_and_the_cache_cap(model):
    assert templates.saved() == {"Mine": Template("Q: %1\nA: %2\n", name="Mine", stop=["Q:"])}
    assert formats.saved() == [formats.NamedFormat("Yes or no", Format.choice(["yes", "no"]))]
    assert CacheFolder().cap() == 123_000_000


def test_tuning(model, monkeypatch):
    [(key, found)] = frozen_json("home/tuning.json")["models"].items()
    monkeypatch.setattr(tuning, "_key", lambda _: key)  # It depends on the processor.
    assert tuning.remembered("tiny", Engine()) == Engine(**found)


def test_the_list_of_models_and_downloads(model, home, cli):
    (home.parent / "more").mkdir()
    shutil.copy(model, home.parent / "more" / "added.gguf")
    listed = {Path(each["path"]).name for each in json.loads(cli("models", "--json").out)}
    assert listed >= {"tiny.gguf", "added.gguf"}
    assert owned.note_on(model).licence == "apache-2.0"
    assert [(it.source, it.total) for it in owned.unfinished()] == [("acme/large", 1000)]


def test_the_names_of_keys(model, keyring):
    keyring["http://127.0.0.1:9/v1"] = "secret"
    assert keys.get("http://127.0.0.1:9/v1") == "secret"


def test_the_journal_of_a_crash(model):
    crash = journal.note_death(-9, launched=0)
    assert (crash.phase, Path(crash.model).name) == ("run", "tiny.gguf")
