"""Folders, the archive, the trash and multiple selection, through the sidebar."""

import json
import time
from unittest.mock import Mock

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDrag, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.native.context import LlamaContext
from fireside.values.errors import ModelError
from tests.helpers import save_chat

Key, Modifier, LEFT = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton.LeftButton
DAY = 86400


@pytest.fixture
def user(start):
    for title in "EDCBA":
        save_chat(title, f"question {title}", "answer")
    return start()


def point(user, title):
    chats = user.window.sidebar.list
    return chats.visualItemRect(chats.item(user.titles.index(title))).center()


def click(user, title, modifier=Modifier.NoModifier):
    user.qtbot.mouseClick(user.window.sidebar.list.viewport(), LEFT, modifier, point(user, title))


def select(user, first, *others):
    click(user, first)
    for title in others:
        click(user, title, Modifier.ControlModifier)


def pick(user, *path):
    """Choose from the menu that has popped up."""
    menu = popup = QApplication.activePopupWidget()
    for title in path:
        [action] = (each for each in menu.actions() if each.text().replace("&", "") == title)
        if menu := action.menu():
            menu.aboutToShow.emit()
    popup.hide()
    user.window.activateWindow()  # Without a window manager, the menu keeps the focus.
    user.wait(QApplication.focusWidget)
    action.trigger()


def context(user, title, *path):
    viewport, at = user.window.sidebar.list.viewport(), point(user, title)
    user.qtbot.mouseClick(viewport, Qt.MouseButton.RightButton, pos=at)
    reason = QContextMenuEvent.Reason.Mouse
    QApplication.sendEvent(viewport, QContextMenuEvent(reason, at, viewport.mapToGlobal(at)))
    pick(user, *path)


def name_it(user, name):
    user.wait(lambda: isinstance(QApplication.focusWidget(), QLineEdit))
    user.qtbot.keyClicks(QApplication.focusWidget(), name)
    user.press(Key.Key_Return)
    user.wait(lambda: name in user.titles)


def test_a_folder_is_made_filled_folded_renamed_and_deleted_without_loss(user, start):
    select(user, "B", "D")
    context(user, "D", "Move to", "New folder…")
    name_it(user, "R&D")
    assert user.titles == ["Folders", "R&D", "B", "D", "Today", "A", "C", "E"]
    context(user, "E", "Move to", "RD")
    click(user, "R&D")
    assert user.titles == ["Folders", "R&D", "Today", "A", "C"]
    user.window.close()

    user = start()
    assert user.titles == ["Folders", "R&D", "Today", "A", "C"]
    context(user, "R&D", "Rename")
    name_it(user, "Work")
    context(user, "Work", "Delete the folder")
    assert user.titles == ["Today", *"ABCDE"]
    user.click("Undo")
    assert user.titles == ["Folders", "Work", "Today", "A", "C"]


def test_an_empty_folder_stays_and_a_new_chat_can_start_in_it(user):
    user.click("New folder")
    name_it(user, "Ideas")
    context(user, "Ideas", "New chat in this folder")
    context(user, "Ideas", "Rename")
    name_it(user, "Plans")
    user.state.chat.drafting.type("draft")
    assert "Ideas" not in user.titles
    context(user, "Plans", "New chat in this folder")
    user.state.chat.drafting.type("inside")
    assert user.titles[:3] == ["Folders", "Plans", "inside"]


def test_renaming_a_folder_to_another_merges_them_with_undo(start):
    save_chat("A", "q", folder="One")
    save_chat("B", "q", folder="Two")
    user = start()
    context(user, "One", "Rename")
    name_it(user, "Two")
    user.wait(lambda: "One" not in user.titles)
    assert [(it.name, it.count) for it in user.state.chats.filing.folders()] == [("Two", 2)]
    user.click("Undo")
    assert [it.count for it in user.state.chats.filing.folders()] == [1, 1]


def test_dragging_moves_the_selection_into_a_folder_and_out(user, monkeypatch):
    def drag(source, target):
        def drop(dragged, action):
            data, at = dragged.mimeData(), QPointF(point(user, target))
            rest = action, data, LEFT, Modifier.NoModifier
            for event in (QDragEnterEvent(at, *rest), QDropEvent(at, *rest)):
                QApplication.sendEvent(viewport, event)

        monkeypatch.setattr(QDrag, "exec", drop)
        at = point(user, source)
        user.qtbot.mousePress(viewport, LEFT, pos=at)
        for step in (5, 30, 60):
            user.qtbot.mouseMove(viewport, at + QPointF(step, 0).toPoint())
        user.qtbot.mouseRelease(viewport, LEFT, pos=at)

    viewport = user.window.sidebar.list.viewport()
    user.click("New folder")
    name_it(user, "Work")
    select(user, "B", "C")
    drag("C", "Work")
    assert user.titles == ["Folders", "Work", "B", "C", "Today", "A", "D", "E"]
    click(user, "B")
    drag("B", "Today")
    assert user.titles == ["Folders", "Work", "C", "Today", "A", "B", "D", "E"]
    other = QMimeData()
    other.setText("text")
    event = QDragEnterEvent(QPointF(9, 9), Qt.DropAction.CopyAction, other, LEFT, Modifier(0))
    QApplication.sendEvent(viewport, event)
    assert not event.isAccepted()


def test_a_large_folder_is_read_in_steps(start):
    for number in range(30):
        save_chat(f"Chat {number}", "q", folder="Imported")
    user = start()
    assert user.titles == ["Folders", "Imported"]
    click(user, "Imported")
    assert (len(user.titles), user.titles[-1]) == (23, "Show more")
    user.window.sidebar.list.scrollToBottom()
    click(user, "Show more")
    assert (len(user.titles), user.titles[-1]) == (32, "Chat 0")


def test_archived_chats_leave_the_list_but_not_the_search(user, scripted):
    select(user, "A", "B")
    context(user, "B", "Archive 2 chats")
    assert user.titles == ["Today", "C", "D", "E"]
    user.window.sidebar.list.search("question b")
    assert user.window.sidebar.list.rows[1].detail == "Archived · question B"
    user.click("Archive")
    assert user.titles == ["Today", "A", "B"]
    context(user, "B", "Unarchive")
    click(user, "A")
    user.state.models.open(scripted("Hello"))
    user.wait_for_model().ask("Back again")
    user.click("Back to chats")
    assert user.titles == ["Today", *"ABCDE"]


def test_five_deleted_chats_all_come_back_after_a_restart(user, start):
    for title in "ABCDE":
        click(user, title)
        user.choose("Delete")
    user.window.close()

    user = start()
    user.click("Trash")
    assert user.titles == ["Kept for 30 days", *"EDCBA"]
    user.keys("Ctrl+A")
    user.click("Restore")
    assert user.titles == ["It is empty"]
    user.press(Key.Key_Escape)
    click(user, "C")
    assert (user.titles, user.texts) == (["Today", *"ABCDE"], ["question C", "answer"])


def test_the_keyboard_selects_deletes_and_undoes(user):
    user.keys("F6")
    for keys in ("Down", "Shift+Down", "Del"):
        user.keys(keys)
    assert user.titles == ["Today", "A", "D", "E"]
    user.keys("Del")
    assert (user.titles, user.alerts) == (["Today", "A", "E"], "Moved 3 chats to the trash.")
    user.keys("Ctrl+Z")
    assert user.titles == ["Today", *"ABCDE"]


def test_a_rename_is_not_disturbed_by_a_change_to_the_list(user):
    click(user, "C")
    user.keys("F2")
    user.state.chats.filing.pin(user.state.chats.find("question e", 1), True)
    user.qtbot.wait(10)
    name_it(user, "Mine")
    assert user.titles == ["Pinned", "E", "Today", "A", "B", "Mine", "D"]


def test_the_keyboard_works_folders(user):
    user.keys("Ctrl+Shift+N")
    name_it(user, "Work")
    user.state.chats.filing.move(user.state.chats.find("question c", 1), "Work")
    assert user.titles[:3] == ["Folders", "Work", "C"]
    for keys in ("Down", "Left", "Left"):
        user.keys(keys)
    assert "C" not in user.titles
    user.keys("Right")
    user.keys("F2")
    name_it(user, "Play")
    user.keys("Down")
    user.keys("Return")
    assert (user.texts[0], user.window.composer.box.hasFocus()) == ("question C", True)


def test_the_trash_erases_after_30_days_or_when_emptied(start, database, home):
    for title, days in (("Due", 30.1), ("Nearly", 29.5), ("Fresh", 0)):
        chat, _ = save_chat(title, f"secret{title}")
        ChatWriter(database).set_deleted(chat.id, True, time.time() - days * DAY)
    user = start()
    user.choose("Show the trash")
    rows = user.window.sidebar.list.rows[1:]
    assert [(it.text, it.detail) for it in rows] == [
        ("Fresh", "30 days left"),
        ("Nearly", "1 day left"),
    ]
    user.press(Key.Key_Delete)
    pick(user, "Cancel")
    user.click("Empty the trash")
    pick(user, "Erase 2 chats for good")
    assert user.titles == ["It is empty"]
    user.window.close()
    database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"secret" not in (home / "chats.db").read_bytes()


def test_select_all_takes_the_chats_that_were_not_read_yet(start):
    for number in range(60):
        save_chat(f"Chat {number}", "q")
    user = start()
    for keys in ("F6", "Ctrl+A", "Ctrl+Shift+A"):
        user.keys(keys)
    assert (user.titles, user.alerts) == ([], "Moved 60 chats to the archive.")


def test_a_copy_has_every_branch_and_a_life_of_its_own(start, babbler, database):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 5)
    user.ask("one")
    user.follow("again", 1)
    user.wait_for_reply()
    user.follow("previous", 1)
    user.state.chat.drafting.type("draft")
    original, texts = user.state.chat.record.id, user.texts
    user.choose("Duplicate")
    assert user.titles == ["Today", "one (copy)", "one"]
    assert (user.texts, user.draft, "1 / 2" in user.transcript) == (texts, "draft", True)
    user.follow("delete", 1)
    trees = (ChatReader(database).tree(it) for it in (original, user.state.chat.record.id))
    assert list(map(len, trees)) == [3, 2]


def test_pin_duplicate_and_export_work_on_the_whole_selection(user, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    (out / "B.md").write_text("mine")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(out))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "2.json"), ""))
    click(user, "B")
    click(user, "C", Modifier.ShiftModifier)
    user.choose("Markdown…")
    user.choose("JSON, with every branch…")
    user.wait(lambda: user.alerts.count("Exported to") == 2)
    assert sorted(each.name for each in out.iterdir()) == ["B 2.md", "B.md", "C.md"]
    assert [it["title"] for it in json.loads((tmp_path / "2.json").read_text())["chats"]] == [*"BC"]
    user.choose("Pin or unpin")
    user.choose("Duplicate")
    assert user.titles[:6] == ["Pinned", "B (copy)", "C (copy)", "B", "C", "Today"]


def test_renaming_the_open_chat_finds_it_in_a_folded_folder(start):
    chat, _ = save_chat("Hidden", "q", folder="Work")
    user = start()
    user.state.chats.open(chat.id)
    user.keys("F2")
    name_it(user, "Found")
    assert user.titles == ["Folders", "Work", "Found"]


def test_a_chat_whose_background_reply_failed_is_marked(start, endless, monkeypatch):
    def marks():
        return user.titles and [row.mark for row in user.window.sidebar.list.rows if row.mark]

    user = start(endless)
    user.send("first")
    user.wait(lambda: "tock" in user.transcript)
    user.keys("Ctrl+N")
    assert marks() == ["Replying"]
    monkeypatch.setattr(LlamaContext, "decode", Mock(side_effect=ModelError("It failed.")))
    user.wait(lambda: marks() == ["The reply failed"])
    click(user, "first")
    assert (marks(), user.alerts) == ([], "It failed.")


def test_the_mouse_can_leave_a_search(user):
    everything, sidebar = user.titles, user.window.sidebar
    user.qtbot.keyClicks(sidebar.query, "nowhere")
    user.click_soon("Clear the search")
    user.wait(lambda: user.titles == everything)
    assert (sidebar.query.text(), user.has_button("Clear the search")) == ("", False)
