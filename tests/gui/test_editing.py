"""Editing a message in place, its attachments, and what a reply says of its model."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel

from fireside.values.parts import Document
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from tests.gui.reading import showing

OLD, KEPT = Document("old.txt", "Old text"), Document("kept.txt", "<i>Kept</i> text", "A note.")


@pytest.fixture
def user(start, scripted):
    user = start(scripted("Yes.", name="first"))
    for each in (OLD, KEPT):
        user.state.chat.drafting.attach(each)
    user.ask("Compare")
    user.ask("Thanks")
    return user


def popup(user):
    user.wait(QApplication.activePopupWidget)
    return QApplication.activePopupWidget()


def pick(user, title):
    menu = popup(user)
    [action] = (each for each in menu.actions() if each.text() == title)
    action.trigger()
    menu.close()


def test_the_editor_stands_in_the_messages_place_and_grows_with_its_text(user):
    user.window.composer.box.insertPlainText("My draft")
    user.follow("edit", 0)
    editor, view = user.window.message_editor, user.window.transcript
    heights = []
    for _ in range(2):
        user.qtbot.wait(20)
        below = view.typesetter.shape(view.typesetter.indexes_of(user.nodes[1].id)[0]).top()
        assert 0 <= below - view.verticalScrollBar().value() - editor.geometry().bottom() < 40
        heights.append(editor.height())
        editor.box.insertPlainText("\nmore" * 3)
    assert heights[1] > heights[0]
    assert "Compare" not in user.transcript
    user.press(Qt.Key.Key_Escape)
    assert ("Compare" in user.transcript, editor.isVisible(), user.draft) == (
        True,
        False,
        "My draft",
    )


def test_the_editor_stays_in_view_and_uncovered_while_it_is_typed_in(start):
    user = showing(start, *["q", "a"] * 12)
    editor, view = user.window.message_editor, user.window.transcript
    user.follow("edit", 8)
    for place, text in ((view.viewport().height() - 130, "\nmore" * 7), (-500, "x")):
        bar = view.verticalScrollBar()
        bar.setValue(bar.value() + editor.y() - place)
        editor.box.insertPlainText(text)
        user.qtbot.wait(50)
        assert view.viewport().rect().contains(editor.geometry())
        assert not user.has_button("Latest")


def test_an_edit_removes_and_adds_attachments(user, tmp_path, monkeypatch, sent):
    (new := tmp_path / "new.txt").write_text("New text")
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(new)], ""))
    user.follow("edit", 0)
    user.click("Remove old.txt")
    user.keys("Ctrl+U")
    user.wait(lambda: user.has_button("Remove new.txt"))
    user.wait(lambda: not user.state.chat.outbox.files_being_read)
    user.click("Save")
    user.wait_for_reply()
    assert [each.name for each in sent[-1].messages[0].documents] == ["kept.txt", "new.txt"]
    assert user.state.chat.outbox.draft.is_blank
    user.follow("previous", 0)
    assert user.nodes[0].message.documents == (OLD, KEPT)


def test_removing_an_attachment_is_change_enough_for_a_new_version(user):
    user.follow("edit", 0)
    user.click("Remove old.txt")
    user.click("Save")
    user.wait_for_reply()
    assert (user.texts, user.nodes[0].message.documents) == (["Compare", "Yes."], (KEPT,))


def test_a_file_added_to_an_unsaved_edit_is_in_the_composer_after_a_restart(user, start):
    user.follow("edit", 2)
    user.state.chat.drafting.attach(added := Document("added.txt", "Added"), to_edit=True)
    user.window.close()
    assert start().state.chat.outbox.draft.documents == (added,)


def test_an_edit_whose_message_leaves_the_branch_moves_to_the_composer(user):
    user.follow("edit", 2)
    user.window.message_editor.box.insertPlainText(" a lot")
    user.follow("again", 1)
    user.wait_for_reply()
    assert (user.draft, user.window.message_editor.isVisible()) == ("Thanks a lot", False)


def test_a_sent_attachment_opens_and_can_be_saved(user, tmp_path, monkeypatch):
    target = tmp_path / "saved.txt"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(target), ""))
    user.follow("file.1", 0)
    dialog = user.window.findChild(AttachmentDialog)
    assert (dialog.text.text(), "A note." in user.labels()) == (KEPT.text, True)
    user.click("Save as text…", dialog)
    assert target.read_text() == KEPT.text


def test_a_reply_names_its_model_with_the_seed_and_timings_a_click_away(user):
    reply = user.nodes[-1]
    assert user.transcript.count(f"{user.state.models.name}\n") == 2
    user.follow("details", -1)
    shown = [each.text() for each in popup(user).findChildren(QLabel)]
    assert shown[shown.index("Seed") + 1] == str(reply.outcome.seed)
    assert shown[shown.index("Template") + 1] == "Model’s own"
    assert "first token" in shown[shown.index("Timings") + 1]
    pick(user, "Copy the seed")
    assert QGuiApplication.clipboard().text() == str(reply.outcome.seed)


def test_regenerate_with_another_model_keeps_both_versions(user, scripted):
    first, second = user.state.models.path, scripted("No.", name="second")
    for path in (second, first):
        user.state.models.open(path)
        user.wait_for_model()
    user.follow("with", -1)
    pick(user, user.state.local_models.name_of(second))
    user.wait_for_reply()
    assert (user.texts[-1], user.nodes[-1].setup["model_path"]) == ("No.", str(second))
    user.follow("previous", -1)
    assert (user.texts[-1], user.nodes[-1].setup["model_path"]) == ("Yes.", str(first))


def test_regenerate_with_a_preset_by_keyboard(user, sent):
    user.keys("Ctrl+Shift+W")
    pick(user, "Precise")
    user.wait_for_reply()
    assert (sent[-1].sampling.temperature, "2 / 2" in user.transcript) == (0.3, True)
