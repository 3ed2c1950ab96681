import pytest
from PySide6.QtCore import Qt

from fireside.chats.export import export_all


@pytest.fixture
def user(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 20)
    user.ask("one")
    user.ask("two")
    return user


def edit(user, index, text):
    user.follow("edit", index)
    user.window.message_editor.box.setPlainText(text)
    user.press(Qt.Key.Key_Return)
    user.wait_for_reply()


def test_regenerating_makes_a_version_and_each_keeps_what_followed(user, start):
    before = user.texts
    user.follow("again", 1)
    user.wait_for_reply()
    assert (len(user.texts), "2 / 2" in user.transcript) == (2, True)
    assert user.texts[1] != before[1]
    user.follow("previous", 1)
    assert user.texts == before
    user.window.close()
    assert start().texts == before


def test_editing_a_question_answers_it_anew_and_leaves_the_draft(user):
    user.window.composer.box.insertPlainText("draft")
    edit(user, 0, "uno")
    assert (user.texts[0], len(user.texts), user.draft) == ("uno", 2, "draft")
    user.follow("previous", 0)
    assert user.texts[::2] == ["one", "two"]


def test_an_edited_reply_is_what_the_model_then_sees(user, sent):
    edit(user, 3, "Mine.")
    assert (sent, "Edited" in user.transcript) == ([], True)
    user.ask("three")
    assert sent[0].messages[3].content == "Mine."


def test_gpt4all_1807_the_model_has_no_trace_of_a_deleted_message(user, sent, start):
    before = user.texts
    user.follow("delete", 1)
    user.click("Undo")
    assert user.texts == before
    user.follow("delete", 0)
    user.ask("three")
    assert [each.content for each in sent[0].messages] == [*before[1:], "three"]
    after = user.texts
    user.window.close()
    assert start().texts == after


def test_deleting_a_last_reply_shows_its_other_version_or_offers_a_new_one(user):
    first = user.texts[3]
    user.follow("again", 3)
    user.wait_for_reply()
    user.follow("delete", 3)
    assert user.texts[3] == first
    user.follow("delete", 3)
    user.follow("again", 2)
    user.wait_for_reply()
    assert len(user.texts) == 4


def test_a_regeneration_that_fails_keeps_the_reply(user):
    before = user.texts
    user.state.options.set_sampling("logit_bias", [(99999, 1)])
    user.follow("again", 1)
    user.wait_for_reply()
    assert (user.texts, "Logit bias" in user.alerts) == (before, True)


def test_an_action_in_mid_reply_stops_it_first(start, endless):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: "tock" in user.transcript)
    first = user.nodes[1]
    user.keys("Ctrl+R")
    user.wait(lambda: user.nodes[-1].role == "assistant" and user.nodes[-1] is not first)
    assert first.outcome.finish == "cancelled"


def test_the_keyboard_reaches_every_message(user, qapp):
    for _ in range(3):
        user.keys("Alt+Up")
    user.keys("Ctrl+Shift+C")
    assert qapp.clipboard().text() == user.texts[1]
    user.keys("Ctrl+Shift+P")
    assert user.nodes[1].pinned
    user.keys("Ctrl+R")
    user.wait_for_reply()
    user.keys("Ctrl+[")
    assert len(user.texts) == 4
    user.keys("Ctrl+E")
    assert user.window.message_editor.box.hasFocus()
    user.keys("Esc")
    assert user.window.composer.box.hasFocus()


def test_an_edit_goes_to_its_own_place_wherever_the_view_has_gone(user):
    user.follow("again", 3)
    user.wait_for_reply()
    user.follow("edit", 3)
    user.window.message_editor.box.setPlainText("Mine.")
    user.click("New chat")
    user.open_chat("one")
    user.click("Save")
    assert (user.texts[3:], "3 / 3" in user.transcript) == (["Mine."], True)


def test_one_undo_brings_back_several_deletions_and_a_mark_deletes_only_once(user):
    before = user.texts
    for keys in ("Alt+Up", "Alt+Up", "Ctrl+Shift+D", "Ctrl+Shift+D"):
        user.keys(keys)
    assert user.texts == before[:2] + before[3:]
    user.follow("delete", 1)
    user.click("New chat")
    user.open_chat("one")
    user.click("Undo")
    assert user.texts == before


def stored(user):
    reader, chat = user.state.repository.reader, user.state.chat.record.id
    return "".join(export_all(reader, pytest.fail)), reader.chat(chat).head, user.texts


@pytest.mark.parametrize("doomed", [0, 1, 2])
def test_deleting_a_version_leaves_the_others_in_order_and_undo_restores_all(user, doomed):
    for text in ("uno", "eins"):
        edit(user, 0, text)
        user.ask(f"after {text}")
    for _ in range(2 - doomed):
        user.follow("previous", 0)
    before, others = stored(user), [["one", "two"], ["uno", "after uno"], ["eins", "after eins"]]
    del others[doomed]
    user.follow("delete", 0)
    assert user.alerts == "Moved this version, and the 3 messages that followed it, to the trash."
    shown = []
    for distance in (-1, 1):
        user.state.chat.step(user.nodes[0], distance)
        shown.append(user.texts[::2])
    assert (shown, "2 / 2" in user.transcript) == (others, True)
    user.click("Undo")
    assert stored(user) == before


def test_undo_shows_the_branch_that_was_showing_and_keeps_the_chats_date(user):
    user.follow("again", 3)
    user.wait_for_reply()
    user.follow("previous", 3)
    before = stored(user)
    user.follow("delete", 1)
    user.follow("delete", 0)
    user.click("Undo")
    assert stored(user) == before
