"""Several versions from one model, and the view that shows versions side by side."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter
from fireside.documents.retrieval import Retriever
from fireside.engine import scheduler
from fireside.values.messages import Message
from tests.calling_models import write_calling
from tests.gui.comparing import (
    choose_in_popup,
    columns,
    compare_reply,
    have_text,
    open_dialog,
    send_for,
    shown,
    stored,
    versions,
)
from tests.gui.test_long_chats import with_context
from tests.gui.test_never_wait import text_in_memory
from tests.gui.tool_user import Notes, decide, roles
from tests.helpers import save_chat
from tests.long_documents import FACTS, lease


def wide(user):
    user.window.resize(1240, 780)
    return user


def test_four_versions_share_a_prompt_and_a_batch_and_the_pick_goes_on(start, babbler, monkeypatch):
    def counting(slots, *others):
        batches.append(len(slots))
        return decode(slots, *others)

    batches, decode = [], scheduler.decode_together
    monkeypatch.setattr(scheduler, "decode_together", counting)
    user = wide(start(babbler))
    for name, value in {"max_tokens": 100, "seed": 7}.items():
        user.state.options.set_sampling(name, value)
    send_for(user, "Tell me a story", "Send for 4 versions")
    user.wait_for_reply()
    replies = stored(user)
    assert (max(batches), len({each.text for each in replies})) == (4, 4)
    assert [each.outcome.seed for each in replies] == [7, 8, 9, 10]
    assert sum(it.outcome.prompt_tokens - it.outcome.reused_tokens > 1 for it in replies) <= 1
    assert user.window.comparison.question.text() == "Tell me a story"
    assert ["first token" in each.speed.text() for each in columns(user)] == [True] * 4

    user.click("Go on from version 3")
    assert (user.window.transcript.isVisible(), user.nodes[1].id) == (True, replies[2].id)
    assert "3 / 4" in user.transcript
    user.wait(lambda: f"{replies[2].text}\nuser\n" in text_in_memory(user))


def test_a_reply_is_compared_by_keyboard_and_greedy_sampling_is_named(start, scripted):
    user = wide(start(scripted("<think>", "Hmm", "</think>", "**Hello**")))
    user.state.options.set_sampling("temperature", 0)
    user.ask("Hi")
    user.keys("Ctrl+Shift+B")
    user.wait(QApplication.activePopupWidget)
    assert "come out alike" in str([it.text() for it in QApplication.activePopupWidget().actions()])
    choose_in_popup(user, "Write 2 new versions")
    user.wait_for_reply()
    assert "At temperature 0, the versions come out alike." in user.labels()
    assert [(text.endswith("\nHello"), "Hmm" in text) for _, text in shown(user)] == [
        (True, False)
    ] * 3
    user.keys("Ctrl+]")
    user.keys("Ctrl+Shift+U")
    assert ["Hmm" in text for _, text in shown(user)] == [False, False, True]
    user.keys("Ctrl+Shift+D")  # It must not reach the transcript, which is hidden.
    user.press(Qt.Key.Key_Return)
    assert ("3 / 3" in user.transcript, user.window.composer.box.hasFocus()) == (True, True)


@pytest.mark.parametrize("key", [Qt.Key.Key_Tab, Qt.Key.Key_Backtab])
def test_tab_goes_through_every_column_and_back_to_the_composer(start, scripted, key):
    user = start(scripted("Hello"))
    send_for(user, "Hi", "Send for 2 versions")
    user.wait_for_reply()
    columns(user)[0].text.setFocus()
    reached = set()
    for _ in range(40):
        user.press(key)
        reached.add(user.window.focusWidget())
    assert {user.window.composer.box, *user.window.comparison.texts} <= reached


def test_stop_ends_one_or_all_and_a_queued_message_waits_for_the_pick(start, endless):
    user = wide(start(endless))
    send_for(user, "Go", "Send for 3 versions")
    have_text(user, 3)
    user.send("Next")
    user.click("Stop version 2")
    user.wait(lambda: [each.is_writing for each in versions(user)] == [True, False, True])
    user.click("Stop")
    user.wait(lambda: not user.state.chat.comparison.is_writing)
    assert [each.outcome.finish for each in stored(user)] == ["cancelled"] * 3
    assert "Your message is sent once you pick a version." in user.labels()
    second = stored(user)[1]
    user.keys("Ctrl+2")
    user.wait(lambda: len(user.nodes) == 4)
    assert (user.nodes[1].id, user.texts[2]) == (second.id, "Next")


def test_closing_without_a_pick_sends_nothing(start, endless):
    user = start(endless)
    send_for(user, "Go", "Send for 2 versions")
    have_text(user, 2)
    user.send("Next")
    user.press(Qt.Key.Key_Escape)
    user.wait(lambda: not user.state.chat.comparison.is_writing)
    user.press(Qt.Key.Key_Escape)
    assert (len(user.nodes), user.draft, "1 / 2" in user.transcript) == (2, "Next", True)


def test_a_pick_stops_the_others_and_is_written_to_its_end(start, endless):
    user = start(endless)
    send_for(user, "Go", "Send for 2 versions")
    have_text(user, 2)
    user.click("Go on from version 2")
    user.wait(lambda: [each.is_writing for each in versions(user)] == [False, True])
    user.keys("Ctrl+1")  # The pick stands, as its preset and model are the chat's already.
    user.click("Stop")
    user.wait_for_reply()
    assert (user.state.chat.comparison, "2 / 2" in user.transcript) == (None, True)


def test_a_stop_before_any_word_gives_the_message_back(start, scripted):
    user = start(scripted("Hello"))
    user.window.composer.box.insertPlainText("Hi")
    user.window.composer.compare.pop_up()
    QApplication.activePopupWidget().actions()[0].trigger()
    user.state.stop()
    QApplication.activePopupWidget().close()
    assert (user.state.chat.comparison, user.nodes, user.draft) == (None, [], "Hi")


def test_versions_outlast_another_chat_and_are_saved_as_they_come(start, endless):
    user = start(endless)
    send_for(user, "Go", "Send for 2 versions")
    have_text(user, 2)
    user.choose("New chat")
    assert user.window.transcript.isVisible()
    user.open_chat("Go")
    assert [each.is_writing for each in versions(user)] == [True, True]
    seen = [each.nodes[0].text for each in versions(user)]
    assert [each.text for each in stored(user)] == seen  # A crash now would lose nothing.
    user.window.close()

    again = start()
    compare_reply(again, "Compare the 2 versions")
    assert [each.nodes[0].text for each in versions(again)] == seen
    assert [each.speed.text() for each in columns(again)] == ["Interrupted"] * 2


def test_only_the_pick_runs_its_call(start, tmp_path):
    user, notes = with_context(start(write_calling(tmp_path / "calling.gguf")), 4096), Notes()
    notes.text = {"const": "milk"}
    notes.offer_in(user.state)
    user.state.tools.grants.grant(notes.tool, user.state.chat.record.id)
    send_for(user, "Shop", "Send for 2 versions")
    user.wait_for_reply()
    assert (notes.written, "Nothing is run unless you pick it" in user.labels()) == ([], True)
    user.click("Go on from version 2")
    user.wait_for_reply()
    assert (notes.written, user.texts[-1]) == (["milk"], "Done.")

    compare_reply(user, "Compare the 2 versions")
    assert [("Noted." in it, "Done." in it) for _, it in shown(user)] == [(0, 0), (1, 1)]
    user.click("Go on from version 1")
    assert (notes.written, roles(user)) == (["milk"], ["user", "assistant"])  # It is asked about.
    decide(user, "Decline")


def test_documents_are_searched_once(start, scripted, sent, monkeypatch):
    def counting(self, history, message, *others, **options):
        searches.append(message.content)
        return prepare(self, history, message, *others, **options)

    searches, prepare = [], Retriever.prepare
    monkeypatch.setattr(Retriever, "prepare", counting)
    user = start(scripted("Hello"))
    user.state.chat.drafting.attach(lease())
    send_for(user, FACTS[5], "Send for 3 versions")
    user.wait_for_reply()
    assert searches.count(FACTS[5]) == 1
    assert [each.messages[-1].sources for each in sent] == [user.nodes[0].message.sources] * 3
    assert user.nodes[0].message.sources.passages


def test_versions_record_their_probabilities_and_take_the_zoom(start, scripted):
    user = start(scripted("Hello"))
    user.state.chat.record.shows_confidence = True
    user.window.composer.box.insertPlainText("Hi")
    user.keys("Ctrl+Shift+Return")
    choose_in_popup(user, "Send for 2 versions")
    user.wait_for_reply()
    assert [bool(each.reply.probabilities) for each in versions(user)] == [True, True]
    user.choose("Zoom in")
    assert [each.text.typesetter.styles.zoom for each in columns(user)] == [1, 1]


def test_the_eye_shows_what_a_column_saw(start, scripted):
    user = start(scripted("Hello"))
    send_for(user, "Hi", "Send for 2 versions")
    user.click_soon("What the model saw for version 2")
    assert open_dialog(user).text.toPlainText().endswith("Hi<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize(("width", "first", "then"), [(1240, "1234", "1236"), (800, "12", "16")])
def test_many_imported_versions_take_as_many_columns_as_fit(start, database, width, first, then):
    chat, nodes = save_chat("Old", "Why?", "1", "And then?", "More")
    setup = {"model": "GPT-4", "imported_from": "ChatGPT"}
    others = [Node(Message("assistant", it), parent=nodes[0].id, setup=setup) for it in "23456"]
    ChatWriter(database).add_nodes(chat.id, others)
    user = start()
    user.window.resize(width, 600)
    user.open_chat("Old")
    compare_reply(user, "Compare the 6 versions", 1)
    assert "".join(text for _, text in shown(user)) == first
    user.click("Show version 6")
    assert ("".join(text for _, text in shown(user)), shown(user)[-1][0]) == (then, "GPT-4")
    assert user.window.width() == width
    user.click("Close the comparison")
    assert user.texts == ["Why?", "1", "And then?", "More"]
    compare_reply(user, "Compare the 6 versions", 1)
    user.keys("Ctrl+5")
    assert (user.texts, user.alerts) == (["Why?", "5"], "")
