from PySide6.QtCore import Qt

from fireside.files.cache_folder import CacheFolder
from tests.gui.test_settings import control, type_over


def with_context(user, size):
    user.state.models.set_engine("context", size)
    user.state.models.reload()
    return user.wait_for_model()


def test_the_line_the_meter_pins_and_what_the_model_sees(start, scripted):
    user = with_context(start(scripted("Hello")), 256)
    for letter in "abc":
        user.ask(letter * 50)
        if letter == "a":
            user.follow("pin", 1)
    assert "no longer sees" not in user.transcript
    user.ask("d" * 50)
    above, _, below = user.transcript.partition("The model no longer sees the 4 messages above")
    assert ("c" * 50 in above, "d" * 50 in below, user.nodes[1].pinned) == (True, True, True)

    user.window.composer.box.insertPlainText("<|im_end|>")
    user.click("What the model sees")
    dialog = user.window.prompt_dialog
    user.wait(lambda: dialog.text.text().endswith("<|im_end|><|im_end|>\n<|im_start|>assistant\n"))
    view = user.state.prompt_preview.view
    assert user.window.composer.meter.label.text() == f"{len(view.tokens)} / 256"
    assert "dropped, from 4 messages" in dialog.summary.text()
    assert sum(view.text[at.start : at.stop] == "<|im_end|>" for at in view.controls) == 9
    for letter, is_struck in (("a", False), ("b", True)):
        assert dialog.text.document().find(letter * 50).charFormat().fontStrikeOut() == is_struck


def test_enlarging_the_context_brings_messages_back_and_is_remembered(start, scripted, qtbot):
    user = with_context(start(scripted("Hello")), 128)
    for letter in "ab":
        user.ask(letter * 60)
    user.follow("enlarge", 1)
    type_over(qtbot, control(user, "context").entry, "5000")
    assert "above the 4,096" in user.labels()
    user.click("Reload with these settings")
    user.wait(lambda: "no longer sees" not in user.transcript)
    user.window.close()
    assert start().state.models.info.context == 5000


def test_a_recalculation_shows_its_progress_and_can_be_stopped(start, endless):
    user = start(endless)
    user.state.models.set_engine("batch_size", 1)
    with_context(user, 128)
    user.click("Settings")
    user.pick(control(user, "mode").picker, "Forget them, and reread")
    user.send("hi")
    user.wait(lambda: "Recalculating context · " in user.labels())
    user.press(Qt.Key.Key_Escape)
    user.wait_for_reply()
    assert "Recalculating" not in user.labels()
    assert "Stopped" in user.transcript


def test_ollama_4967_a_draft_too_long_says_so_before_it_is_sent(start, babbler):
    user = start(babbler)
    user.window.composer.box.insertPlainText("x" * 5000)
    user.wait(lambda: "takes 5,013 tokens" in user.labels())


def test_a_cut_reply_is_continued(start, scripted):
    user = start(scripted("<a>", "b ", "c "))
    user.state.options.set_sampling("max_tokens", 2)
    user.ask("hi")
    user.follow("continue", 1)
    user.wait_for_reply()
    assert user.texts == ["hi", "b b "]


def test_a_chat_that_is_left_is_saved_and_preferences_clear_it(start, scripted, qtbot):
    user = start(scripted("Hello"))
    user.ask("x" * 300)
    user.click("New chat")
    user.wait(lambda: list(CacheFolder().path.glob("*.state")))
    user.click("Preferences")
    preferences = user.window.preferences
    assert preferences.usage.text().endswith("kB of 5.0 GB in use")
    type_over(qtbot, preferences.cap.controls["cap"].entry, "1,5")
    user.click("Clear", preferences)
    assert preferences.usage.text() == "0 bytes of 1.5 GB in use"
