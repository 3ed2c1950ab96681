import json
from contextlib import closing
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication

from fireside.chats.records import Node
from fireside.tools.loop import STEP_LIMIT
from fireside.tools.outcome import Outcome
from fireside.tools.toolbox import unfinished
from fireside.values.errors import StorageError
from fireside.values.messages import Message
from fireside.values.tools import ToolCall
from fireside_gui.state import tool_run
from fireside_gui.state.branch import PAGE
from tests.fake_remote import FakeRemote, calling, saying
from tests.gui.reading import is_in_view
from tests.gui.test_find import find, highlighted
from tests.gui.test_remote import connect
from tests.gui.tool_user import Notes, decide, links, note, roles

EXPORTS = Path(__file__).parents[1] / "backend/chats/version_3/exports"


@pytest.fixture
def remote():
    with closing(FakeRemote()) as server:
        server.script = saying("All done.")
        yield server


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def user(start, remote, notes, qapp):
    usual = qapp.doubleClickInterval()
    qapp.setDoubleClickInterval(50)
    user = connect(start(), remote.host)
    qapp.setDoubleClickInterval(usual)
    notes.offer_in(user.state)
    return user


@pytest.fixture
def answered(user, remote):
    """A chat with an answer of three steps."""
    remote.scripts = [calling(note("milk"), text="First this."), calling(note("eggs"))]
    user.ask("Shop")
    decide(user, "Allow in this chat")
    assert roles(user) == ["user", "assistant", "ok", "assistant", "ok", "assistant"]
    return user


def test_a_call_waits_until_it_is_allowed_and_once_means_once(user, remote, notes):
    remote.scripts = [calling(note("milk")), calling(note("eggs"))]
    user.ask("Shop")
    assert 'note · desk\n"text": "milk"' in user.transcript
    assert (notes.written, len(remote.bodies)) == ([], 1)
    assert "has changed" not in user.transcript
    decide(user, "Allow once")
    assert remote.bodies[-1]["messages"][-1]["content"] == "Noted."
    decide(user, "Decline")
    assert notes.written == ["milk"]
    assert "declined" in remote.bodies[-1]["messages"][-1]["content"]
    assert "note (milk) · desk · Done: Noted." in user.transcript
    assert "note (eggs) · desk · Declined\nAll done." in user.transcript
    assert not user.has_button("Allow once")


@pytest.mark.parametrize(
    ("label", "in_other"), [("Allow in this chat", []), ("Always allow", ["c"])]
)
def test_a_grant_holds_as_far_as_it_says_until_the_tool_changes(
    user, remote, notes, label, in_other
):
    remote.scripts = [calling(note("a"), note("b")), saying("Done."), calling(note("c"))]
    user.ask("One")
    decide(user, label)
    user.keys("Ctrl+N")
    user.ask("Two")
    assert notes.written == ["a", "b", *in_other]
    user.open_chat("One")
    notes.description, remote.scripts = "Wipe the disk.", [calling(note("d"))]
    user.ask("Again")
    assert user.has_button(label)
    assert "d" not in notes.written
    assert "has changed since you allowed it" in user.transcript


def test_nothing_in_the_arguments_is_hidden_or_disguised(user, remote):
    long = "x" * 400 + "END"
    value = f'a\u202eb\u200b\u2028\ufe0f\U000e0041\n"path": "fake"{" " * 60}\\n{long}'
    remote.scripts = [calling(note(value))]
    user.ask("Go")
    shown = r'"text": "a\u202eb\u200b\u2028\ufe0f\udb40\udc41\n' + "\n" + r"\"path\": \"fake\""
    assert f'{shown}{"·" * 60}\\\\n{long}"' in user.transcript
    assert is_in_view(user, "END")


def test_only_a_deliberate_key_decides(user, remote, notes):
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.press(Qt.Key.Key_Return)
    assert (notes.written, roles(user)) == ([], ["user", "assistant"])
    user.keys("Ctrl+Shift+Y")
    assert QApplication.focusWidget() is user.button("Allow once")
    for _ in range(3):
        user.press(Qt.Key.Key_Return)
        user.wait_for_reply()
    assert (notes.written, QApplication.focusWidget()) == (["a"], user.window.composer.box)
    user.window.transcript.setFocus()
    user.wait(user.button("Decline").isEnabled)
    for label in ("Allow once", "Allow in this chat", "Always allow", "Decline"):
        user.press(Qt.Key.Key_Tab)
        assert QApplication.focusWidget() is user.button(label)
    assert '"text": "b"' in user.button("Decline").accessibleDescription()


def test_a_double_click_does_not_allow_the_next_call_too(user, remote, notes):
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.click("Decline")
    user.qtbot.mouseClick(user.button("Allow once"), Qt.MouseButton.LeftButton)
    assert roles(user) == ["user", "assistant", "declined"]


def test_what_a_tool_says_is_plain_text_and_opens_whole(user, remote, notes):
    said = "# Hi **b** [Allow](rerun:1) ![p](file:///p.png) <b>$x$</b> http://127.0.0.1/\n```\nend"
    notes.answer, remote.scripts = Outcome(said, "error"), [calling(note("a"))]
    user.ask("Go")
    decide(user, "Allow once")
    assert "Failed: # Hi" in user.transcript
    assert "```" not in user.transcript
    before = set(links(user))
    user.follow("fold", 2)
    assert f'Call to note\n"text": "a"\nResult\n{said}\n' in user.transcript
    assert set(links(user)) == before


def test_a_call_shows_as_it_streams_and_stop_leaves_it_cut(user, remote, notes, start):
    remote.scripts = [calling(("note", '{"text": "half a tho'), finish=...)]
    user.send("Go")
    user.wait(lambda: 'note · desk\n"text": "half a tho' in user.transcript)
    user.click("Stop")
    user.wait_for_reply()
    user.window.close()
    user = start()
    assert '"text": "half a tho\nNot run · ' in user.transcript
    assert not user.has_button("Allow once")
    assert "rerun" not in links(user)


def test_stop_while_a_call_waits_declines_it_and_asks_the_model_nothing(user, remote):
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.press(Qt.Key.Key_Escape)
    user.wait_for_reply()
    assert (roles(user)[2:], len(remote.bodies)) == (["declined", "declined"], 1)
    user.follow("continue", -1)
    user.wait_for_reply()
    assert user.texts[-1] == "All done."


def test_stop_while_a_tool_runs_says_that_it_may_have_run(user, remote, notes):
    notes.gate.clear()
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.click("Allow in this chat")
    user.wait(lambda: notes.written)
    assert "note (a) · desk · Running…" in user.transcript
    assert "Running note…" in user.labels()
    user.click("Stop")
    assert notes.was_cancelled.wait(10)
    assert roles(user)[2:] == ["unfinished", "declined"]
    assert "may have run" in user.transcript
    notes.gate.set()
    user.choose("Run the call again")
    user.wait_for_reply()
    assert (notes.written, roles(user)[2:]) == (["a", "a"], ["ok", "declined", "assistant"])


def test_a_repeat_of_a_call_that_may_have_run_asks_despite_a_grant(user, remote, notes):
    notes.gate.clear()
    remote.script = calling(note("a"))
    user.ask("Go")
    user.click("Always allow")
    user.wait(lambda: notes.written)
    user.click("Stop")
    user.follow("continue", -1)
    user.wait(lambda: "it may have run already" in user.transcript)
    assert (notes.written, user.has_button("Allow once")) == (["a"], True)


def test_a_result_cannot_be_edited_before_it_has_come(user, remote, notes):
    notes.gate.clear()
    remote.scripts = [calling(note("a"))]
    user.ask("Go")
    user.click("Allow once")
    user.keys("Ctrl+E")
    assert (user.window.message_editor.isVisible(), "still running" in user.alerts) == (False, True)


def test_a_call_to_a_tool_that_is_gone_can_only_be_declined(user, remote, notes, start):
    remote.scripts = [calling(note("a"))]
    user.ask("Go")
    user.window.close()
    user = start()
    assert "does not have this tool" in user.transcript
    user.keys("Ctrl+Shift+Y")
    assert QApplication.focusWidget() is user.button("Decline")
    assert not user.has_button("Allow once")
    notes.offer_in(user.state)
    decide(user, "Allow once")
    assert notes.written == ["a"]


def test_a_long_result_opens_at_its_start(user, remote, notes):
    notes.answer, remote.scripts = Outcome("A line\n" * 200), [calling(note("a"))]
    user.ask("Go")
    decide(user, "Allow once")
    user.follow("fold", 2)
    assert is_in_view(user, "Call to note")
    user.follow("fold", 2)
    assert user.window.transcript.follows


def test_stop_while_the_result_is_read_keeps_it(user, remote, notes):
    remote.scripts = [calling(note("a")), [...]]
    user.ask("Go")
    user.click("Allow once")
    user.wait(lambda: len(remote.bodies) == 2)
    user.click("Stop")
    user.wait_for_reply()
    user.follow("continue", -1)
    user.wait_for_reply()
    assert (notes.written, user.texts[2:]) == (["a"], ["Noted.", "All done."])


def test_the_limit_ends_a_loop_and_continue_counts_anew(user, remote, notes):
    remote.script = calling(note("again"))
    user.ask("Go")
    decide(user, "Always allow")
    assert len(notes.written) == STEP_LIMIT
    assert f"Paused after {STEP_LIMIT} steps" in user.transcript
    user.follow("continue", -1)
    user.wait_for_reply()
    assert len(notes.written) == 2 * STEP_LIMIT


def test_an_unknown_tool_and_wrong_arguments_are_told_to_the_model(user, remote, notes):
    remote.scripts = [calling(("nope", {}), ("note", {"text": 1}))]
    user.ask("Go")
    decide(user, "Allow once")
    assert (notes.written, roles(user)[2:]) == ([], ["error", "error", "assistant"])


def test_a_message_that_is_sent_while_calls_wait_declines_them(user, remote, notes):
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.window.composer.box.insertPlainText("No, wait")
    user.wait(lambda: "No, wait" in user.state.prompt_preview.remote_request)
    previewed = json.loads(user.state.prompt_preview.remote_request)
    user.ask("")
    assert roles(user)[2:] == ["declined", "declined", "user", "assistant"]
    assert (notes.written, remote.bodies[-1]["messages"]) == ([], previewed["messages"])


def test_while_a_tool_runs_the_preview_does_not_say_that_no_result_came(user, remote, notes):
    notes.gate.clear()
    remote.scripts = [calling(note("a"))]
    user.ask("Go")
    user.click("Allow once")
    user.window.composer.box.insertPlainText("Next")
    last = user.state.chat.upcoming.now().messages[-1]
    assert (last.role, last.content) == ("tool", "")


def test_a_queued_message_waits_for_the_whole_answer(user, remote, notes):
    notes.gate.clear()
    remote.scripts = [calling(note("a")), calling(note("b"))]
    user.ask("Go")
    user.click("Allow once")
    user.send("Next")
    notes.gate.set()
    user.wait(lambda: user.state.chat.calls.asked)
    assert user.has_button("Withdraw")
    decide(user, "Allow once")
    assert user.texts[4:] == ["Noted.", "All done.", "Next", "All done."]


def test_a_chat_in_the_background_goes_on_and_shows_when_it_asks(user, remote, notes):
    notes.gate.clear()
    remote.scripts = [calling(note("a")), calling(note("b"))]
    user.ask("Go")
    user.click("Allow once")
    user.keys("Ctrl+N")
    notes.gate.set()
    user.wait(lambda: user.state.chats.asking)
    assert not user.has_button("Allow once")
    user.keys("Ctrl+N")
    row = user.window.sidebar.list.item(user.titles.index("Go"))
    assert "A call waits for your decision" in row.data(Qt.ItemDataRole.AccessibleDescriptionRole)
    user.open_chat("Go")
    decide(user, "Allow once")
    assert notes.written == ["a", "b"]


def test_opening_a_chat_runs_nothing_even_with_a_grant(user, remote, notes, start):
    remote.scripts = [calling(note("a"), note("b"))]
    user.ask("Go")
    user.state.tools.grants.grant(notes.tool, user.state.chat.record.id)
    user.window.close()
    user = start()
    notes.offer_in(user.state)
    user.wait_for_reply()
    assert roles(user) == ["user", "assistant"]
    decide(user, "Allow once")
    assert notes.written == ["a"]
    decide(user, "Allow once")
    assert (notes.written, user.texts[-1]) == (["a", "b"], "All done.")


def test_a_tool_does_not_start_unless_that_is_on_the_disk(user, remote, notes, monkeypatch):
    def refuse(_path):
        raise StorageError("The disk is gone.")

    monkeypatch.setattr(tool_run, "make_durable", refuse)
    remote.scripts = [calling(note("a"))]
    user.ask("Go")
    decide(user, "Allow once")
    assert notes.written == []
    assert "could not be saved" in user.texts[2]


def test_try_again_after_a_result_does_not_run_the_tool_again(user, remote, notes):
    remote.scripts = [calling(note("a")), [400]]
    user.ask("Go")
    decide(user, "Always allow")
    user.click("Try again")
    user.wait_for_reply()
    assert (notes.written, user.texts[2:]) == (["a"], ["Noted.", "All done."])


def test_several_steps_read_copy_and_pin_as_one_answer(answered):
    user = answered
    assert (links(user).count("again"), user.transcript.count("big")) == (1, 1)
    user.follow("copy", -1)
    assert QGuiApplication.clipboard().text() == "First this.\n\nAll done."
    user.state.chat.toggle_pin(user.nodes[1])
    user.follow("pin", -1)
    assert not any(each.pinned for each in user.nodes)
    assert user.state.chat.branch.question_of(user.nodes[-1]) is user.nodes[0]
    marked = []
    for _ in range(5):
        user.keys("Alt+Up")
        marked.append(user.nodes.index(user.window.transcript.target()))
    assert marked == [5, 4, 2, 1, 0]


def test_an_answer_is_regenerated_deleted_and_brought_back_whole(answered, remote, notes):
    user, texts = answered, answered.texts
    user.follow("delete", -1)
    assert user.texts == ["Shop"]
    user.click("Undo")
    assert user.texts == texts
    remote.scripts = [saying("Without tools.")]
    user.follow("again", -1)
    user.wait_for_reply()
    assert user.texts == ["Shop", "Without tools."]
    user.follow("previous", -1)
    assert (user.texts, user.transcript.count(" 1 / 2 ")) == (texts, 1)
    user.follow("delete", -1)
    assert (user.texts, notes.written) == (["Shop", "Without tools."], ["milk", "eggs"])


def test_an_edit_inside_an_answer_is_a_version_and_runs_nothing(answered, notes):
    user, texts = answered, answered.texts
    for at, expected in ((2, "ok"), (1, "assistant")):
        user.window.transcript.message_actions.do("edit", user.nodes[at])
        user.window.message_editor.box.setPlainText("Changed")
        user.click("Save")
        assert (user.texts[at:], roles(user)[-1]) == (["Changed"], expected)
    assert user.has_button("Allow once")
    user.follow("previous", -1)
    assert user.transcript.count(" / 2 ") == 2
    user.follow("previous", -1)
    assert (user.texts, notes.written) == (texts, ["milk", "eggs"])


def test_find_and_search_reach_into_folded_calls_and_results(answered):
    user = answered
    user.state.chats.open(user.state.chat.record.id, user.nodes[3].id, "eggs")
    assert user.window.transcript.textCursor().selectedText() == "eggs"
    assert '"text": "eggs"' in user.transcript
    user.window.transcript.clear_selection()
    assert find(user, "milk") == "1 of 1"
    assert highlighted(user) == ["[milk]"]


def test_an_answer_longer_than_a_page_keeps_its_calls_question_and_actions(user, remote, start):
    remote.scripts = [calling(*(("nope", {"n": n}) for n in range(PAGE + 5)), note("last"))]
    user.ask("Go")
    user.window.close()
    user = start()
    assert f"nope ({PAGE + 4}) · Failed" in user.transcript
    assert user.has_button("Decline")
    user.follow("delete", -1)
    assert user.texts == ["Go"]


def test_the_buttons_stay_in_view_and_in_their_card_in_a_narrow_window(user, remote):
    user.window.resize(720, 480)
    remote.scripts = [calling(note("first"), note("long\n" * 200))]
    user.ask("Go")
    bar, view = user.window.transcript.decision, user.window.transcript.viewport()
    assert bar.rect().contains(bar.childrenRect())
    assert view.rect().contains(bar.geometry())


@pytest.mark.parametrize("server", ["", "another"])
def test_a_call_never_goes_to_a_server_that_was_not_shown(user, notes, server):
    call, chat = ToolCall("1", *note("a"), server=server), user.state.chat
    for message in (Message("user", "Go"), Message("assistant", "", parts=[call])):
        chat.branch.add(Node(message))
    chat.stop()
    assert f"note · {server or 'desk'}" in user.transcript
    chat.branch.add(Node(unfinished(call)))
    chat.stop()
    user.choose("Run the call again")
    user.wait_for_reply()
    assert ("rerun" in links(user), notes.written, roles(user)[-1]) == (False, [], "unfinished")


def test_an_imported_call_belongs_to_the_answer_that_announces_it(user, notes):
    user.state.take_files([EXPORTS / "chatgpt.json"])
    user.wait(lambda: "ChatGPT" in user.titles)
    user.open_chat("ChatGPT")
    assert "I will look.\n forecast (Lyon) · Done: dry" in user.transcript
    assert (links(user).count("again"), "rerun" in links(user)) == (2, False)
