import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QInputMethodEvent
from PySide6.QtWidgets import QFileDialog

from fireside_gui.theme import colors

Key, Modifier = Qt.Key, Qt.KeyboardModifier


def test_a_real_model_and_a_percent_template_chat_for_two_turns_and_stop(
    start, real_model, monkeypatch, sent
):
    user = start()
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(real_model), ""))
    user.pick(user.window.model_picker, "Open a GGUF file…")
    user.wait_for_model()
    user.pick(user.window.template_picker, "ChatML")
    user.state.options.set_sampling("temperature", 0)

    user.ask("What is the capital of France?")
    assert "Paris" in user.transcript
    user.ask("What is the capital of Italy?")
    assert "Rome" in user.transcript
    first, second = (user.nodes[index].outcome for index in (1, 3))
    assert second.reused_tokens >= first.prompt_tokens + first.generated_tokens
    assert "%1" in sent[-1].template.text

    user.send("Write a very long story about a dragon.")
    user.wait(lambda: len(user.texts) == 6)
    user.click("Stop")
    user.wait_for_reply()
    assert user.nodes[-1].outcome.finish == "cancelled"
    assert user.texts[-1].split()[0] in user.transcript
    assert "Stopped" in user.transcript
    assert user.button("Send")


def test_escape_stops_and_typing_goes_on_meanwhile(start, endless, qtbot):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: "tock" in user.transcript)
    qtbot.keyClicks(user.window.composer.box, "next")
    user.press(Key.Key_Escape)
    user.wait_for_reply()
    assert user.draft == "next"
    assert user.transcript.count("tick") == user.texts[1].count("tick")


def test_stop_before_any_reply_gives_the_message_back(start, endless):
    user, text = start(endless), "word " * 780
    user.send(text)
    user.wait(lambda: "Reading" in user.window.transcript.pending.reading.label.text())
    user.click("Stop")
    user.wait_for_reply()
    assert (user.draft, user.transcript) == (text, "")


def test_messages_queue_behind_a_reply_and_can_be_withdrawn(start, endless):
    user = start(endless)
    user.send("one")
    user.wait(lambda: "tock" in user.transcript)
    user.send("two")
    user.click("Withdraw")
    assert user.draft == "two"
    user.send("")
    user.click("Stop")
    user.wait(lambda: len(user.texts) == 4)
    assert user.texts[::2] == ["one", "two"]


def test_shift_enter_breaks_the_line_and_blank_text_is_not_sent(start, scripted):
    user = start(scripted("Hello"))
    user.press(Key.Key_Return, Modifier.ShiftModifier)
    user.press(Key.Key_Return)
    assert (user.draft, user.texts) == ("\n", [])


def test_jan_4267_enter_while_composing_does_not_send(start, scripted, qapp):
    user = start(scripted("Hello"))
    box, commit = user.window.composer.box, QInputMethodEvent()
    box.insertPlainText("안")
    qapp.sendEvent(box, QInputMethodEvent("녕", []))
    user.press(Key.Key_Return)
    assert user.texts == []
    commit.setCommitString("녕")
    qapp.sendEvent(box, commit)
    user.ask("")
    assert user.texts == ["안녕", "Hello"]


def test_gpt4all_864_text_is_shown_and_copied_as_it_is(start, scripted):
    text = "<waves> use List<int> & <b>🙂</b>\u00a0!"
    user = start(scripted(text[:9], text[9:]))
    user.ask(text)
    assert user.window.transcript.document().toRawText().count(text) == 2
    user.follow("copy", 1)
    assert user.texts[0] == QGuiApplication.clipboard().text() == text


def test_reasoning_is_folded_until_asked_for(start, scripted):
    user = start(scripted("<think>", "Pondering", "</think>", "Hello"))
    user.ask("one")
    user.ask("two")
    folded = user.transcript
    assert ("Thought for" in folded, "Pondering" in folded) == (True, False)
    user.follow("fold", 1)
    assert user.transcript.count("Pondering") == 1
    user.follow("fold", 1)
    assert user.transcript == folded


def test_the_view_follows_the_stream_only_from_the_bottom(start, endless):
    user = start(endless)
    bar = user.window.transcript.verticalScrollBar()
    user.send("hi")
    user.wait(lambda: bar.maximum() > 200)
    assert bar.value() == bar.maximum()
    bar.setValue(50)
    grown = bar.maximum() + 200
    user.wait(lambda: bar.maximum() > grown)
    assert bar.value() == 50


def test_a_message_too_long_stays_in_the_composer(start, babbler):
    user = start(babbler)
    user.ask("x" * 5000)
    assert "4,096" in user.alerts
    assert (user.draft, user.texts) == ("x" * 5000, [])


@pytest.mark.parametrize(("title", "scheme"), [("Dark", colors.DARK), ("Light", colors.LIGHT)])
def test_the_transcript_is_painted_in_the_chosen_scheme(start, scripted, title, scheme):
    user = start(scripted("Hello"))
    user.ask("hi there")
    user.choose(title)
    image = user.window.transcript.grab().toImage()
    painted = {
        image.pixelColor(x, y).name().upper() for x in range(image.width()) for y in range(30, 60)
    }
    assert {scheme.page, scheme.bubble} <= painted
    assert (
        user.window.transcript.document().begin().charFormat().foreground().color().name().upper()
        == scheme.text
    )
