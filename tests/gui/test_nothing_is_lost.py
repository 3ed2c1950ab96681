import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fireside.chats import backups
from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from tests.helpers import save_chat

# Imports once, then forks a window for each line of input. The window chats for ever, and reports
# what it is showing whenever that changes.
CHATTERS = """
import json, os, sys
from pathlib import Path
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
import fireside.engine.loaded_model
from fireside_gui.app import open_window

def chat():
    app = QApplication([])
    window = open_window(Path(sys.argv[1]))
    state, box, view = window.state, window.composer.box, window.transcript
    state.options.set_sampling("max_tokens", 150)
    state.chats.start_new()

    def report():
        shown = {}
        for each in view.typesetter.placed:
            if each.part.kind in ("bubble", "text"):
                shown[each.message] = "".join(span.text for span in each.part.spans)
        print(json.dumps([os.getpid(), state.chat.record.id, shown, box.text()]), flush=True)

    def type_on():
        box.insertPlainText("k")
        if len(box.text()) > 8 and not state.chat.outbox.queued:
            box.entered.emit()
        report()

    typist = QTimer(interval=5, timeout=type_on)
    typist.start()
    state.chats.signals.changed.connect(report)
    app.exec()

for _ in sys.stdin:
    if not os.fork():
        chat()
    os.wait()
    print("\\ndead", flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_gpt4all_2810_a_kill_at_any_moment_loses_nothing_that_was_shown(babbler):
    rng, cut_replies = random.Random(0), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", CHATTERS, babbler], **pipes) as forker:
        for _ in range(50):
            print(file=forker.stdin)
            lines = [forker.stdout.readline() for _ in range(rng.randrange(5, 70))]
            time.sleep(rng.uniform(0, 0.02))
            os.kill(json.loads(lines[0])[0], signal.SIGKILL)
            lines += iter(forker.stdout.readline, "dead\n")
            _, chat, shown, draft = json.loads([each for each in lines if each.endswith("]\n")][-1])
            with closing(Database(database_path())) as database:
                record = ChatReader(database).chat(chat)
                saved = {
                    str(each.id): each for each in ChatReader(database).path(chat, record.head)
                }
            for message, text in shown.items():
                assert saved[message].text.strip().startswith(text)
            # The draft may have become a message since.
            unseen = [each.text for id_, each in saved.items() if id_ not in shown]
            assert any(draft in text for text in (record.draft.content, *unseen))
            cut_replies += any(each.setup and not each.outcome for each in saved.values())
    assert cut_replies > 5


def test_a_reply_cut_by_closing_is_marked_and_can_be_continued(start, endless):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: "tock" in user.transcript)
    user.send("queued")
    shown = user.texts[1]
    user.window.close()
    user = start()
    assert (user.texts[1].startswith(shown), user.draft) == (True, "queued")
    assert "Interrupted" in user.transcript
    length = len(user.texts[1])
    user.follow("continue", 1)
    user.wait(lambda: len(user.texts[1]) > length)


def test_a_full_disk_is_reported_and_the_text_is_saved_when_there_is_room(
    start, scripted, database
):
    user = start(scripted("Hello"))
    own = user.state.repository._store._disk
    own.rows("PRAGMA max_page_count = 1")  # No more pages than it has.
    user.ask("word " * 580)
    user.ask("again " * 480)
    assert "the disk is full" in user.alerts
    assert user.texts[1::2] == ["Hello", "Hello"]
    user.follow("again", 3)
    user.wait_for_reply()
    user.follow("previous", 3)
    user.click("New chat")
    user.open_chat(user.titles[1])
    assert (len(user.texts), "1 / 2" in user.transcript) == (4, True)
    assert not user.window.close()
    own.rows("PRAGMA max_page_count = 99999")
    user.wait(lambda: "full" not in user.alerts)
    saved = ChatReader(database).tree(user.state.chat.record.id)
    assert [each.text for each in saved] == [*user.texts, "Hello"]


@pytest.mark.parametrize("content", [b"garbage" * 999, b""], ids=["garbage", "empty"])
def test_a_damaged_database_is_kept_named_and_its_backup_offered(start, home, scripted, content):
    save_chat("Precious", "q", "a")
    backups.back_up(database_path())
    database_path().write_bytes(content)
    user = start(scripted("Hello"))
    [kept] = home.glob("chats-damaged-*.db")
    assert (str(kept) in user.alerts, kept.read_bytes()) == (True, content)
    user.ask("meanwhile")
    user.window.close()
    user = start()
    user.click("Restore")
    assert user.titles == ["Today", "meanwhile", "Precious"]
    user.window.close()
    assert start().alerts == ""


def test_damage_found_by_the_backup_can_be_repaired(start, monkeypatch):
    monkeypatch.setattr("fireside_gui.state.chat_repository._FIRST_BACKUP_MS", 0)
    save_chat("Sound", "q", "a")
    save_chat("Hit", "word " * 9000)
    database_path().write_bytes(database_path().read_bytes()[:-60_000] + bytes(60_000))
    user = start()
    user.wait(lambda: "is damaged" in user.alerts)
    user.click("Repair")
    user.open_chat("Sound")
    assert user.texts == ["q", "a"]


def test_a_newer_database_is_left_alone_and_the_window_says_it_will_not_save(start, home, scripted):
    home.mkdir()
    with closing(sqlite3.connect(database_path())) as raw:
        raw.execute("PRAGMA user_version = 99")
    before = database_path().read_bytes()
    user = start(scripted("Hello"))
    user.ask("hi")
    assert ("will not be saved" in user.alerts, user.texts) == (True, ["hi", "Hello"])
    user.window.close()
    assert database_path().read_bytes() == before


def test_jan_3693_a_damaged_chat_is_named_and_the_others_open(start, database):
    (bad, _), _ = save_chat("Bad", "q", "a"), save_chat("Good", "q", "fine")
    database.rows("UPDATE messages SET outcome = '{' WHERE id = ?", bad.head)
    user = start()
    user.open_chat("Bad")
    assert "“Bad” is damaged" in user.alerts
    user.open_chat("Good")
    assert (user.texts[1], "Bad" in user.titles) == ("fine", True)


def test_an_edit_outlives_escape_another_edit_and_quitting(start):
    save_chat("Chat", "one", "two")
    user = start()
    user.open_chat("Chat")
    user.follow("edit", 1)
    user.window.message_editor.box.insertPlainText(" more")
    user.keys("Esc")
    user.click("Undo")
    user.follow("edit", 0)
    user.window.message_editor.box.insertPlainText(" too")
    user.window.close()
    assert start().draft == "one too\n\ntwo more"


def test_two_windows_keep_each_others_drafts_and_what_they_show(start, scripted, database):
    model = scripted("Hello")
    one = start(model)
    one.ask("start")
    one.state.settings.save()
    two = start(model)
    one.state.chat.drafting.type("typed in one")
    two.state.chat.drafting.type("typed in two")
    assert "typed in one" in [each.title for each in ChatReader(database).listing()]
    two.state.chats.delete(two.state.chat.record.id)
    two.window.close()
    one.ask("")
    saved = ChatReader(database).tree(one.state.chat.record.id)
    assert [each.text for each in saved] == ["start", "Hello", "typed in one", "Hello"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot move an open file")
def test_a_window_follows_a_database_that_another_has_replaced(start, scripted):
    user = start(scripted("Hello"))
    user.ask("before")
    backups.recover(backups.set_aside(database_path()), database_path())
    user.ask("after")
    user.window.close()
    assert start().texts[::2] == ["before", "after"]


def test_closing_after_the_warning_still_saves_if_there_is_room_by_then(start, database):
    user = start()
    own = user.state.repository._store._disk
    own.rows("PRAGMA max_page_count = 1")
    user.state.chat.drafting.type("word " * 5000)
    assert not user.window.close()
    own.rows("PRAGMA max_page_count = 99999")
    assert user.window.close()
    assert database.value("SELECT draft FROM chats") == "word " * 5000
