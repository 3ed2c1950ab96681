"""Deleting, archiving and copying at awkward moments, and names that are awkward."""

import time

import pytest
from PySide6.QtWidgets import QMenu

from fireside.chats import records
from fireside_gui.chat import regenerate_menu
from tests.gui.test_branches import edit
from tests.gui.test_chat_setups import answer, asked  # noqa: F401
from tests.helpers import save_chat


@pytest.fixture
def branched(start, scripted):
    """A chat whose second question has two versions. The longer one is showing."""
    user = start(scripted("Hello"))
    user.ask("one")
    user.ask("two")
    edit(user, 2, "zwei")
    user.ask("drei")
    return user


def regenerate_with(user, text):
    menu = QMenu(user.window)
    regenerate_menu.fill_regenerate_menu(menu, user.state, user.nodes[-1])
    actions = [it for each in (menu, *menu.findChildren(QMenu)) for it in each.actions()]
    next(each for each in actions if each.text().startswith(text)).trigger()
    user.wait_for_reply()


def test_what_followed_a_deleted_version_waits_in_the_trash(branched, start):
    before = branched.texts
    branched.window.composer.box.insertPlainText("draft")
    branched.follow("delete", 2)
    branched.window.close()
    user = start()
    assert (user.texts[::2], user.draft) == (["one", "two"], "draft")
    user.state.chats.trash.restore(user.state.chats.trash.chats())
    user.open_chat("one (deleted version)")
    assert (user.texts, user.draft) == (before, "")


def test_undo_takes_a_deleted_version_out_of_the_trash_again(branched):
    trash = branched.state.chats.trash
    branched.follow("delete", 2)
    assert len(trash.chats()) == 1
    branched.click("Undo")
    assert (trash.chats(), branched.texts[::2]) == ([], ["one", "zwei", "drei"])


def test_a_deleted_draft_does_not_hand_its_set_up_to_the_next_chat(start):
    save_chat("Old", "q", "a")
    user = start()
    doomed = user.state.chat.record.id
    user.window.panel.system.setPlainText("Secret.")
    user.window.composer.box.insertPlainText("draft")
    user.open_chat("Old")
    user.state.chats.delete(doomed)
    user.click("New chat")
    assert user.window.panel.system.text() == ""


def test_clearing_the_only_draft_keeps_the_chats_set_up(start):
    user = start()
    user.window.panel.system.setPlainText("Long thought.")
    user.window.composer.box.insertPlainText("draft")
    user.click("New chat")
    user.open_chat("draft")
    user.state.chat.drafting.type("")
    user.window.close()
    assert start().window.panel.system.text() == "Long thought."


def test_a_cleared_draft_does_not_hold_on_to_an_outdated_default(start):
    user = start()
    presets = user.state.presets
    user.window.panel.system.setPlainText("First.")
    user.state.chat.drafting.type("kept")
    presets.use_for_new_chats()
    user.click("New chat")
    for text in ("x", ""):
        user.state.chat.drafting.type(text)
    user.open_chat("kept")
    user.window.panel.system.setPlainText("Second.")
    presets.update(presets.origin)
    user.click("New chat")
    assert user.window.panel.system.text() == "Second."


def test_a_chat_archived_before_its_first_token_stays_archived(start, babbler, asked):  # noqa: F811
    user = start(babbler)
    user.send("hi")
    chats = user.state.chats
    chats.filing.archive([chats.current_listing()], True)
    answer(asked[0])
    assert (user.texts, chats.current_listing().archived) == (["hi", "ok"], True)


@pytest.mark.parametrize("awaited", ["", "tock"])
def test_a_chat_deleted_in_mid_reply_stays_deleted_and_comes_back_whole(start, endless, awaited):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: awaited in user.transcript)
    user.send("queued")
    user.state.chats.delete(user.state.chat.record.id)
    user.qtbot.wait(100)
    assert (user.titles, len(user.state.chats.trash.chats())) == ([], 1)
    user.click("Undo")
    assert (user.texts[:1], user.draft) == ((["hi"], "queued") if awaited else ([], "hi\n\nqueued"))


def test_copies_made_within_one_tick_of_the_clock_are_whole(start, monkeypatch):
    for title in "AB":
        save_chat(title, f"question {title}", "answer")
    user = start()
    reader, now = user.state.repository.reader, records.id_at(time.time())
    monkeypatch.setattr(records, "id_at", lambda _: now)
    copies = user.state.chats.filing.duplicate(reader.listing())
    assert [[node.text for node in reader.tree(each)] for each in copies] == [
        ["question B", "answer"],
        ["question A", "answer"],
    ]


def test_no_other_model_stands_in_for_one_that_cannot_be_loaded(start, scripted):
    broken = scripted("Bye", name="broken")
    user = start(broken)
    user.state.models.open(scripted("Hello", name="sound"))
    user.wait_for_model().ask("hi")
    before = user.nodes[1]
    broken.write_bytes(b"no model")
    regenerate_with(user, "broken")
    assert (user.nodes[1], "broken" in user.alerts) == (before, True)


def test_no_other_model_stands_in_for_a_presets_that_is_gone(start, scripted):
    gone = scripted("Bye", name="gone")
    user = start(gone)
    user.state.presets.save("Mine", with_model=True)
    user.state.models.open(scripted("Hello", name="sound"))
    user.wait_for_model().ask("hi")
    before = user.nodes[1]
    gone.unlink()
    regenerate_with(user, "Mine")
    assert (user.nodes[1], "its file is gone" in user.alerts) == (before, True)


def test_regenerate_with_reaches_every_model(start, scripted, monkeypatch):
    monkeypatch.setattr(regenerate_menu, "_MOST_MODELS", 1)
    user = start(scripted("Bye", name="older"))
    user.state.models.open(scripted("Hello", name="newer"))
    user.wait_for_model().ask("hi")
    regenerate_with(user, "older")
    assert user.texts == ["hi", "Bye"]


def test_a_long_name_leaves_its_menu_narrow_and_on_one_line(start):
    save_chat("A", "q", "a", folder="R&D\tfirst\n" + "W" * 5000 + " last")
    user = start()
    [menu] = (it for it in user.window.findChildren(QMenu) if it.title() == "M&ove to")
    menu.aboutToShow.emit()
    text = menu.actions()[0].text()
    assert (text[:12], text[-6:]) == ("R&&D first W", "W last")
    assert menu.sizeHint().width() < 800


def test_a_named_chat_outlasts_its_draft_and_can_be_copied(start):
    user = start()
    chats = user.state.chats
    chats.current.drafting.type("draft")
    chats.rename(chats.current.record.id, "Plans")
    chats.current.drafting.type("")
    user.choose("Duplicate")
    assert user.titles == ["Today", "Plans (copy)", "Plans"]
