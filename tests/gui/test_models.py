import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from fireside.embedding.choice import chosen_model
from fireside.native import cpu
from tests import tiny_embedder
from tests.helpers import rewrite_model

RECOMMENDED = "unsloth/Qwen3.5-4B-GGUF"


@pytest.fixture
def small_laptop(hub, scripted, monkeypatch):
    monkeypatch.setattr(cpu, "available_memory", lambda: 4_500_000_000)
    monkeypatch.setattr("fireside.sizing.free_memory._gpus", tuple)
    hub.repositories[RECOMMENDED] = {"m-Q4_K_M.gguf": scripted("Hello").read_bytes()}


@pytest.mark.usefixtures("small_laptop")
def test_one_click_on_first_start_leads_to_a_chat(start, hub):
    hub.hold_after = 1000
    user = start()
    assert hub.requests == []
    assert not user.window.composer.isVisible()
    user.click_soon("Download Qwen3.5 4B")
    user.send("hi")
    user.wait(lambda: "Downloading" in user.window.transcript.pending.loading.label.text())
    assert user.button("Withdraw")
    hub.release.set()
    user.wait_for_reply()
    assert user.texts == ["hi", "Hello"]
    assert user.window.windowTitle() == "scripted – Fireside"


@pytest.mark.usefixtures("small_laptop")
def test_a_stalled_download_is_cancelled_at_once_and_keeps_the_message(start, hub):
    hub.hold_after = 1000
    user = start()
    user.click_soon("Download Qwen3.5 4B")
    user.send("hi")
    user.wait(lambda: hub.transfers)
    user.click("Cancel")
    assert (user.draft, user.window.composer.isVisible(), user.alerts) == ("hi", True, "")
    hub.release.set()
    user.click_soon("Download Qwen3.5 4B")
    user.ask("")
    assert user.texts == ["hi", "Hello"]


def test_no_network_keeps_the_typed_name_and_can_be_tried_again(start, request, scripted):
    user = start()
    user.find_model("a/b:m")
    user.wait(lambda: "Cannot reach" in user.alerts)
    assert user.window.browser.query.isVisible()
    assert user.window.browser.query.text() == "a/b:m"
    request.getfixturevalue("hub").repositories["a/b"] = {"m.gguf": scripted("Hello").read_bytes()}
    user.click("Try again")
    user.ask("hi")
    assert user.texts == ["hi", "Hello"]


def test_a_downloaded_embedding_model_is_offered_for_collections_and_not_for_chat(start, hub):
    hub.repositories["a/tiny"] = tiny_embedder.repository()
    user = start()
    user.state.downloads.start("a/tiny")
    user.click_soon("Use for collections tiny-Q8_0")
    user.wait(lambda: "In use" in user.labels())
    assert chosen_model().name == "tiny-Q8_0.gguf"
    assert "It is an embedding model" in user.alerts
    assert (user.state.local_models.models(), user.state.models.has_any) == ([], False)


def test_a_bad_file_leaves_the_model_that_works(start, scripted, tmp_path):
    user = start(scripted("Hello"))
    (tmp_path / "<b>.gguf").touch()
    user.state.models.open(tmp_path / "<b>.gguf")
    user.wait_for_model()
    assert "<b>.gguf is empty" in user.alerts
    user.ask("hi")
    assert user.texts == ["hi", "Hello"]


def test_a_failed_load_gives_the_waiting_message_back(start, babbler, tmp_path):
    user = start(babbler)
    user.state.models.open(
        rewrite_model(babbler, tmp_path / "m.gguf", {"general.architecture": "odd"})
    )
    user.ask("hi")
    assert "unknown model architecture: 'odd'" in user.alerts
    assert (user.draft, user.window.model_picker.face.title) == ("hi", "Choose a model")
    user.pick(user.window.model_picker, "attention")
    assert user.wait_for_model().state.models.is_ready


def test_the_model_and_its_template_are_remembered_for_each_model(start, scripted):
    one, two = scripted("One", name="one"), scripted("Two", name="two")
    user = start(one)
    user.pick(user.window.template_picker, "Alpaca")
    user.window.close()

    user = start()
    assert (user.window.model_picker.face.title, user.window.template_picker.face.title) == (
        "one",
        "Alpaca",
    )
    assert user.window.composer.box.hasFocus()
    user.state.models.open(two)
    assert user.wait_for_model().window.template_picker.face.title == "Model’s own"
    user.pick(user.window.model_picker, "one")
    assert user.wait_for_model().window.template_picker.face.title == "Alpaca"


def test_a_typo_or_closing_in_mid_load_does_not_lose_the_last_model(start, babbler, tmp_path):
    user = start(babbler)
    user.state.models.reload()
    user.window.close()
    start(tmp_path / "typo.gguf").window.close()
    assert start().state.models.info.path == babbler


def test_unload_stops_the_reply_and_keeps_the_chat(start, endless):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: "tock" in user.transcript)
    user.pick(user.window.model_picker, "Unload")
    user.wait_for_reply()
    user.ask("again")
    assert (user.alerts, user.draft) == ("No model is loaded.", "again")
    assert "tock" in user.transcript


def test_the_last_of_several_quick_choices_wins(start, scripted):
    user = start()
    for name in ("one", "two", "three"):
        user.state.models.open(scripted(name.upper(), name=name))
    user.ask("hi")
    assert user.texts == ["hi", "THREE"]


def test_a_dropped_file_is_opened(start, babbler):
    user, dropped = start(), QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(babbler)])
    keys = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))
    assert user.wait_for_model().state.models.info.path == babbler
