import json
import time

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QLineEdit

import fireside
from fireside.chats.writer import ChatWriter
from fireside.models.hub import TOKEN_NAME
from fireside.native import cpu
from tests import foreign_chats as foreign
from tests import foreign_stores as stores
from tests.helpers import save_chat


def drop(user, path):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(path)])
    keys = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))


@pytest.fixture
def remote(hub, scripted):
    model = scripted("Remote", name="remote").read_bytes()
    hub.repositories["a/tiny"] = {"t-Q4_K_M.gguf": model, "t-Q8_0.gguf": model + bytes(64)}


def test_first_start_offers_the_models_and_chats_that_it_finds(start, scripted, hub, sent):
    stores.ollama(scripted("Hello"))
    foreign.jan(stores.jan_folder())
    user = start()
    user.wait(lambda: "Found 1 chat in Jan" in user.alerts and "MIT License" in user.labels())
    assert "Fits" in user.labels()
    assert not user.has_button("Delete tiny:latest")
    user.click("Import")
    user.wait(lambda: "Imported 1 chat" in user.alerts)
    user.click("Use tiny:latest")
    user.wait_for_model().wait(lambda: foreign.TITLE in user.titles)
    user.open_chat(foreign.TITLE)
    user.wait(lambda: "From Jan" in user.transcript)
    assert "Continue" not in user.transcript
    user.ask("And?")
    assert user.texts == [*foreign.SHOWING, "And?", "Hello"]
    assert (sent[0].system, hub.requests) == ("Be brief.", [])
    user.window.close()
    assert "Found" not in start().alerts


def test_a_model_that_may_not_fit_is_loaded_with_a_warning(start, babbler, monkeypatch):
    monkeypatch.setattr(cpu, "available_memory", lambda: 1_000_000)
    stores.gpt4all(babbler)
    user = start()
    user.wait(lambda: "May not fit" in user.labels())
    user.click_soon("Use tiny-Q8_0")
    assert user.wait_for_model().state.models.is_ready
    assert "more RAM than is free" in user.alerts


def test_a_drop_imports_chats_and_attaches_other_json(start, babbler, tmp_path):
    user = start(babbler)
    drop(user, foreign.chatgpt(tmp_path))
    user.wait(lambda: user.titles[1:] == [foreign.TITLE])
    drop(user, foreign.save(tmp_path / "data.json", [{"a": 1}]))
    user.wait(lambda: user.state.chat.outbox.draft.documents)


def test_the_open_chat_shows_what_importing_again_has_filled_in(start, tmp_path):
    def export(reply):
        messages = {
            "q1": {"role": "user", "content": "Green?"},
            "a1": {"parentId": "q1", "role": "assistant", "content": reply},
            "q2": {"parentId": "a1", "role": "user", "content": "Black?", "timestamp": 2e8},
        }
        chat = {"id": "t", "title": "Tea", "timestamp": 1e8, "history": {"messages": messages}}
        return foreign.save(tmp_path / "a.json", [chat])

    user = start()
    drop(user, export(""))
    user.wait(lambda: "Imported 1 chat" in user.alerts and "Tea" in user.titles)
    user.open_chat("Tea")
    drop(user, export("Two minutes."))
    user.wait(lambda: user.texts == ["Green?", "Two minutes.", "Black?"])


def test_an_import_shows_progress_and_can_be_stopped(start, tmp_path, monkeypatch, database):
    def slowly(*arguments):
        time.sleep(0.02)
        add_tree(*arguments)

    add_tree = ChatWriter.add_tree
    monkeypatch.setattr(ChatWriter, "add_tree", slowly)
    path = foreign.save(tmp_path / "a.json", [foreign.chatgpt_chat(str(it)) for it in range(3000)])
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
    user = start()
    user.choose("From a file…")
    user.wait(lambda: "Importing" in user.labels() and user.titles)
    user.click("Stop importing")
    user.wait(lambda: "Stopped. Imported" in user.alerts)
    chats = database.value("SELECT count(*) FROM chats")
    assert (chats < 3000, database.value("SELECT count(*) FROM messages")) == (True, 5 * chats)


def test_all_chats_are_exported_to_one_file(start, tmp_path, monkeypatch):
    save_chat("One", "a"), save_chat("Two", "b")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.json"), ""))
    user = start()
    user.choose("Export all chats…")
    user.wait(lambda: "Exported" in user.alerts)
    assert [it["title"] for it in json.loads((tmp_path / "a.json").read_text())["chats"]] == [
        "Two",
        "One",
    ]


@pytest.mark.usefixtures("remote")
def test_search_then_download_while_chatting(start, hub, scripted):
    user = start(scripted("Hello"))
    hub.hold_after = 1000
    user.find_model("tin")
    user.click_soon("Show a/tiny")
    user.click_soon("Download Q8_0")
    assert "Usual choice" in user.labels()
    user.wait(lambda: hub.transfers)
    user.click("Back to the chat")
    user.ask("hi")
    hub.release.set()
    user.wait(lambda: "t-Q8_0 is here" in user.alerts)
    assert (user.texts, user.state.models.info.name) == (["hi", "Hello"], "scripted")
    user.click("Use it")
    assert user.wait_for_model().state.models.info.name == "remote"


@pytest.mark.usefixtures("remote")
def test_a_download_survives_a_restart(start, hub, babbler):
    user, hub.hold_after = start(babbler), 1000
    user.find_model("a/tiny:Q8_0")
    user.wait(lambda: hub.transfers)
    user.window.close()
    hub.release.set()
    hub.requests.clear()
    user = start()
    assert ("Partly downloaded" in user.alerts, hub.requests) == (True, [])
    user.click("Resume")
    user.wait(lambda: "is here" in user.alerts)
    assert hub.transfers[-1][1] >= 1000


@pytest.mark.usefixtures("remote")
def test_a_gated_repository_explains_itself_and_takes_a_token(start, hub, keyring, qtbot):
    user, hub.gated = start(), {"a/tiny"}
    user.find_model("a/tiny")
    user.click_soon("Download Q4_K_M")
    user.wait(lambda: user.has_button("1. Accept the terms"))
    assert "accept their terms" in user.labels()
    [field] = (
        it for it in user.window.findChildren(QLineEdit) if it.accessibleName() == "Access token"
    )
    qtbot.keyClicks(field, hub.token)
    qtbot.keyClick(field, Qt.Key.Key_Return)
    user.ask("hi")
    assert (user.texts, keyring) == (["hi", "Remote"], {TOKEN_NAME: hub.token})


@pytest.mark.usefixtures("remote")
def test_deleting_a_download_can_be_undone(start, home):
    path, user = fireside.pull("a/tiny"), start()
    user.click_soon("Delete t-Q4_K_M")
    assert not path.exists()
    user.click("Undo")
    user.wait(lambda: path.exists() and not user.state.local_models.is_scanning)
    user.click_soon("Delete t-Q4_K_M")
    user.click("Dismiss")
    user.wait(lambda: not any(it.stat().st_size for it in path.parent.iterdir()))
    user.wait(lambda: "None yet" in user.labels())


def test_a_moved_file_is_marked_and_its_chats_still_open(start, scripted):
    user = start(path := scripted("Hello"))
    user.ask("hi")
    user.wait(lambda: not user.state.local_models.is_scanning)
    user.window.close()
    path.unlink()
    user = start()
    assert (user.texts, "There is no file" in user.alerts) == (["hi", "Hello"], True)
    assert "scripted (missing)" in user.menu(user.window.model_picker)
    user.click("Choose a model")
    user.wait(lambda: "drive is unplugged" in user.labels())
    user.click("Forget scripted")
    user.wait(lambda: "None yet" in user.labels())
