"""Collections in the window: adding, choosing, following changes, and embedding."""

import shutil
import threading

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog

from fireside.documents.collections import Collections
from fireside.embedding import choice
from fireside.embedding.embedder import Embedder
from fireside.native import cpu
from fireside.readers.read import FileReader
from fireside.values.cancel import Cancel, raise_if_set
from fireside_gui.documents.skipped_dialog import SkippedDialog
from fireside_gui.state import embeddings
from tests import foreign_chats
from tests.tiny_embedder import write_embedder


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "Flat").mkdir()
    (path / "lease.txt").write_text("The rent is 900 a month.")
    (path / "rules.md").write_text("Parrots are welcome.")
    (path / "photo.bin").write_bytes(bytes(range(256)) * 9)
    return path


@pytest.fixture
def held(monkeypatch):
    """Holds up the reading of rules.md until it is set."""
    release, read = threading.Event(), FileReader.read

    def slowly(reader, path, cancel, *others, **options):
        while path.name == "rules.md" and not release.wait(0.01):
            raise_if_set(cancel)
        return read(reader, path, cancel, *others, **options)

    monkeypatch.setattr(FileReader, "read", slowly)
    return release


def drop(widget, path):
    dropped, keys = QMimeData(), (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    dropped.setUrls([QUrl.fromLocalFile(path)])
    widget.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))


def added(user, folder):
    drop(user.window, folder)
    user.wait(lambda: "Finished indexing" in user.alerts)
    return user


def found(user, query):
    collections = user.state.collections
    hits = collections.search(collections.chosen, query, 5, Cancel())
    return [each.passage.file for each in hits if each.is_relevant]


def choices(user):
    button = user.window.composer.collections
    button.pop_up()
    button.choices.hide()
    return {each.text(): each for each in button.choices.actions()}


def dialog_of(user):
    user.keys("Ctrl+Shift+K")
    user.wait(user.window.documents.isActiveWindow)
    return user.window.documents


def test_a_dropped_folder_is_used_by_this_chat_alone_and_says_when_it_is_done(
    start, babbler, folder, held
):
    user = start(babbler)
    user.state.chat.drafting.type("A draft")
    drop(user.window, folder)
    user.wait(lambda: "Still indexing “Flat”" in user.labels())
    assert choices(user)["Flat (being indexed)"].isChecked()
    held.set()
    user.wait(lambda: "Finished indexing “Flat”: 2 files read, and 1 skipped." in user.alerts)
    assert ("Still indexing" in user.labels(), found(user, "rent")) == (False, ["lease.txt"])
    user.window.close()

    user = start()
    assert (user.button("Collections").text(), found(user, "parrot")) == ("Flat", ["rules.md"])
    user.choose("New chat")
    assert (user.button("Collections").text(), found(user, "parrot")) == ("", [])
    choices(user)["Flat"].trigger()
    assert found(user, "parrot") == ["rules.md"]


def test_a_dropped_export_is_still_imported(start, tmp_path):
    (export := tmp_path / "export").mkdir()
    foreign_chats.save(export / "conversations.json", [foreign_chats.chatgpt_chat("a")])
    (export / "chat.html").write_text("<p>The same chats</p>")
    user = start()
    drop(user.window, export)
    user.wait(lambda: "Imported 1 chat" in user.alerts)
    assert user.state.collections.all == {}


def test_a_folder_is_added_once_and_its_namesake_gets_a_number(start, folder, tmp_path):
    user = added(start(), folder)
    for path in (folder, shutil.copytree(folder, tmp_path / "old" / "Flat")):
        drop(user.window, path)
    assert user.state.collections.chosen == ("Flat", "Flat 2")


def test_changed_moved_and_deleted_files_are_followed(start, babbler, folder):
    user = added(start(babbler), folder)
    (folder / "lease.txt").write_text("The deposit is 2,000.")
    (folder / "rules.md").rename(folder / "pets.md")
    user.state.collections.all["Flat"].next_scan = 0
    user.wait(
        lambda: (found(user, "deposit"), found(user, "parrot")) == (["lease.txt"], ["pets.md"])
    )
    user.window.close()
    (folder / "lease.txt").unlink()
    user = start()
    user.wait(lambda: found(user, "deposit") == [])


def test_closing_does_not_wait_for_indexing_and_the_next_start_finishes_it(start, folder, held):
    user = start()
    drop(user.window, folder)
    user.wait(lambda: user.state.collections.all["Flat"].indexing)
    user.window.close()
    assert not Collections().info("Flat").is_complete
    held.set()
    user = start()
    user.wait(lambda: user.state.collections.all["Flat"].is_complete)


def test_the_dialog_names_what_was_skipped_and_rebuilds_and_removes(start, folder, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    user = start()
    dialog = dialog_of(user)
    user.press(Qt.Key.Key_Return)
    user.wait(lambda: "Finished\n2 files · 2 passages" in user.labels())
    assert dialog.findChild(QCheckBox).isChecked()
    user.click("Show what was skipped in Flat", dialog)
    skipped = dialog.findChild(SkippedDialog)
    user.wait(lambda: "photo.bin\n    photo.bin holds binary data" in skipped.text.text())
    skipped.reject()
    user.click("Rebuild Flat", dialog)
    assert "Looking through the folder" in user.labels()
    user.wait(lambda: "Finished\n2 files" in user.labels())
    user.click("Remove Flat", dialog)
    assert (Collections().names(), user.state.collections.chosen) == ([], ())
    assert len(list(folder.iterdir())) == 3
    user.click("Undo", dialog)
    user.wait(lambda: found(user, "rent") == ["lease.txt"])
    drop(dialog, folder / "lease.txt")
    assert "There is no folder at" in user.labels()


def test_a_chat_says_when_its_folder_or_its_collection_is_gone(start, babbler, folder):
    user = added(start(babbler), folder)
    shutil.rmtree(folder)
    user.state.collections.on_activated()
    user.wait(lambda: "“Flat” may be out of date. Cannot read the folder" in user.labels())
    assert found(user, "rent") == ["lease.txt"]
    Collections().remove("Flat")
    user.state.collections.on_activated()
    assert "The collection “Flat” no longer exists" in user.labels()
    assert (found(user, "rent"), choices(user)["Flat (no longer exists)"].isChecked()) == ([], True)
    user.click("Stop using it")
    assert "Flat" not in user.labels().replace(user.alerts, "")


def test_a_moved_folder_can_be_located(start, folder, monkeypatch):
    user = added(start(), folder)
    moved = folder.rename(folder.with_name("Moved"))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(moved))
    dialog_of(user)
    user.click_soon("Locate… Flat")
    user.wait(lambda: "Finished\n2 files" in user.labels())
    [hit] = user.state.collections.search(["Flat"], "rent", 1, Cancel())
    assert hit.passage.path == str(moved / "lease.txt")


@pytest.fixture
def embedder(tmp_path):
    return write_embedder(tmp_path / "tiny.gguf")


def embedded():
    return Collections().info("Flat").embedded


def test_one_click_gets_the_model_and_only_that_uses_the_network(
    start, folder, embedder, hub, monkeypatch
):
    queries, embed = [], Embedder.embed

    def recording(model, texts, kind, cancel):
        queries.extend(texts if kind == "query" else ())
        return embed(model, texts, kind, cancel)

    monkeypatch.setattr(Embedder, "embed", recording)
    user = added(start(), folder)
    dialog_of(user)
    assert (found(user, "parrot"), hub.requests) == (["rules.md"], [])
    user.click("Download · 134 MB")
    user.wait(lambda: user.has_button("Download · 134 MB") and hub.requests)
    assert choice.SUGGESTED.repository in user.labels()  # The error names it.
    hub.repositories[choice.SUGGESTED.repository] = {"tiny.gguf": embedder.read_bytes()}
    user.click("Download · 134 MB")
    user.wait(lambda: user.state.collections.all["Flat"].info.embedded == 2)
    assert ("lease.txt" in found(user, "rent"), queries) == (True, ["rent"])
    user.click("Turn off")
    user.wait(lambda: user.has_button("Download · 134 MB"))
    assert (found(user, "parrot"), queries) == (["rules.md"], ["rent"])


def test_embedding_waits_for_mains_power_and_for_a_reply_and_says_so(
    start, endless, folder, embedder, monkeypatch
):
    monkeypatch.setattr(embeddings, "_POWER_CHECK_MS", 20)
    monkeypatch.setattr(cpu, "is_on_battery", lambda: True)
    choice.choose_model(embedder)
    user = added(start(endless), folder)
    dialog_of(user)
    user.wait(lambda: "Embeddings are paused on battery · 0 of 2 passages" in user.labels())
    user.send("Talk")
    monkeypatch.setattr(cpu, "is_on_battery", lambda: False)
    user.wait(lambda: "Embeddings are paused while a reply is written" in user.labels())
    assert embedded() == 0
    user.state.stop()
    user.wait(lambda: embedded() == 2 and "Embeddings are" not in user.labels())


def test_words_still_answer_when_the_model_is_wrong_or_damaged(
    start, babbler, folder, embedder, monkeypatch
):
    user = added(start(), folder)
    dialog_of(user)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(babbler), ""))
    user.click("Use my own model…")
    user.wait(lambda: babbler.name in user.labels())
    assert choice.chosen_model() is None
    choice.choose_model(embedder)
    user.state.collections.on_activated()
    user.wait(lambda: embedded() == 2)
    user.window.close()
    embedder.write_bytes(b"damaged")
    user = start()
    dialog_of(user)
    user.wait(lambda: "Embeddings have stopped" in user.labels() and user.has_button("Try again"))
    [hit] = user.state.collections.search(["Flat"], "rent", 1, Cancel())
    assert hit.passage.file == "lease.txt"
