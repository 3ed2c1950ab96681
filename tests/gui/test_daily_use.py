"""The keys, the focus and the alerts, as a day's use meets them."""

import re

import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QLabel,
    QMenuBar,
    QSplitter,
    QToolTip,
)

from fireside.values.parts import Document
from fireside_gui.chat.transcript_view import Anchor
from fireside_gui.state.alerts import Alert, AlertAction
from fireside_gui.state.branch import PAGE
from fireside_gui.theme.colors import colors
from tests.gui.reading import ends_of, showing
from tests.helpers import save_chat

Key = Qt.Key


@pytest.fixture
def user(start, scripted):
    return start(scripted("Yes."))


def type_on(user, text):
    for character in text:
        user.qtbot.keyClicks(QApplication.focusWidget(), character)


def two_chats(user):
    user.ask("First")
    user.choose("New chat")
    user.ask("Second")


def test_after_a_click_on_a_chat_the_keys_go_to_the_composer(user):
    two_chats(user)
    for title in ("First", "First"):  # Then once more, on the chat that is open already.
        user.open_chat(title)
        type_on(user, "a b")
        user.press(Key.Key_Delete)
        user.press(Key.Key_Return)
        user.wait_for_reply()
    assert user.texts == ["First", "Yes.", *["a b", "Yes."] * 2]
    assert {"First", "Second"} <= set(user.titles)


def test_after_a_click_in_the_transcript_the_keys_go_to_the_composer(user):
    user.ask("Hi")
    view = user.window.transcript.viewport()
    user.qtbot.mouseClick(view, Qt.MouseButton.LeftButton, pos=QPoint(5, 300))
    user.wait(user.window.composer.box.hasFocus)
    type_on(user, " x")
    assert user.draft == " x"


@pytest.mark.parametrize("link", ["copy", "pin"])
def test_a_click_on_a_messages_button_selects_nothing_and_typing_goes_on(user, link):
    user.ask("Hi")
    user.window.transcript.setFocus()
    user.follow(link, 1)
    assert not user.window.transcript.textCursor().hasSelection()
    user.wait(user.window.composer.box.hasFocus)


@pytest.mark.parametrize("place", ["transcript", "chats", "button"])
def test_typing_where_no_text_can_go_lands_in_the_composer(user, place):
    two_chats(user)
    window = user.window
    places = {
        "transcript": window.transcript,
        "chats": window.sidebar.list,
        "button": window.panel_button,
    }
    places[place].setFocus()
    type_on(user, "Find it")
    assert (user.draft, user.texts[0]) == ("Find it", "Second")


def test_esc_closes_the_search_and_only_then_stops_the_reply(start, endless):
    user = start(endless)
    user.send("Go")
    user.wait(lambda: len(user.nodes) == 2)
    user.keys("Ctrl+Shift+F")
    type_on(user, "go")
    user.press(Key.Key_Escape)
    assert (user.window.sidebar.query.text(), user.window.composer.box.hasFocus()) == ("", True)
    user.keys("Ctrl+Shift+F")
    type_on(user, "go")
    user.press(Key.Key_Return)  # It opens the result, and the composer gets the focus.
    user.press(Key.Key_Escape)
    assert user.window.sidebar.query.text() == ""
    user.keys("Ctrl+F")
    user.window.composer.setFocus()
    user.press(Key.Key_Escape)
    assert not user.window.transcript.finder.bar.isVisible()
    assert not user.state.chat.run.ticket.cancel.is_set()
    user.press(Key.Key_Escape)
    user.wait_for_reply()
    assert user.nodes[-1].outcome.finish == "cancelled"


@pytest.mark.parametrize("item", ["Continue reply", "Regenerate"])
def test_asking_again_before_the_first_token_lets_the_reply_start(user, item):
    user.choose(item)  # In an empty chat, too.
    user.send("Hi")
    user.choose(item)
    user.wait_for_reply()
    assert (user.texts, user.draft, user.alerts) == (["Hi", "Yes."], "", "")


def test_up_recalls_earlier_messages_and_never_replaces_typed_text(user):
    for text in ("one", "two\nlines"):
        user.ask(text)
    seen = []
    for key in (Key.Key_Up,) * 4 + (Key.Key_Down,) * 2:
        user.press(key)
        seen.append(user.draft)
    assert seen == ["two\nlines", "two\nlines", "one", "one", "two\nlines", ""]
    user.press(Key.Key_Up)
    type_on(user, "!")
    for _ in range(3):
        user.press(Key.Key_Up)
    assert user.draft == "two\nlines!"


def test_up_reads_an_earlier_page_only_when_it_gets_there(start):
    user = showing(start, *map(str, range(4 * PAGE)))
    read = len(user.nodes)
    for _ in range(read // 2):
        user.press(Key.Key_Up)
    assert len(user.nodes) == read
    user.press(Key.Key_Up)
    assert user.draft == str(4 * PAGE - read - 2)


@pytest.mark.parametrize("focus", ["search", "composer"])
def test_esc_takes_away_a_search_hits_highlight(start, focus):
    user = showing(start, "Where?", "In Rome.")
    window = user.window
    user.keys("Ctrl+Shift+F")
    type_on(user, "rome")
    user.press(Key.Key_Return)
    assert window.transcript.textCursor().selectedText() == "Rome"
    (window.sidebar.query if focus == "search" else window.composer).setFocus()
    user.press(Key.Key_Escape)
    assert not window.transcript.textCursor().hasSelection()
    assert window.transcript.selected is None


@pytest.mark.parametrize(
    "item", ["Rename", "Pin or unpin", "Archive or unarchive", "Duplicate", "HTML…", "Delete"]
)
def test_an_action_on_an_empty_chat_says_why_it_does_nothing(user, item):
    user.choose(item)
    assert user.alerts == "This chat is empty. It joins the list once you write in it."


@pytest.mark.parametrize("keys", ["Alt+Up", "Alt+Down"])
def test_marking_starts_at_the_message_that_is_being_read(start, keys):
    user = showing(start, *map(str, range(20)))
    view = user.window.transcript
    view.scroll_to(Anchor(user.nodes[5].id, 70))
    user.keys(keys)
    assert view.target().text == "5"


def test_marking_starts_at_the_last_message_each_time_that_the_end_is_in_view(start):
    user = showing(start, "a", "b", "c")
    for keys in ("Alt+Up", "Esc", "Alt+Up"):
        user.keys(keys)
    assert user.window.transcript.selected == user.nodes[-1].id


def test_the_row_with_the_focus_stays_in_view_when_one_returns_above_it(start):
    for number in range(35):
        save_chat(str(number), "q")
    user = start()
    chats = user.window.sidebar.list
    user.keys("F6")
    for _ in range(30):
        user.press(Key.Key_Down)
    for keys in ("Del", "Ctrl+Z"):
        user.keys(keys)
        user.qtbot.wait(5)
        assert chats.viewport().rect().contains(chats.visualRect(chats.currentIndex()))


def test_a_folded_folder_is_highlighted_while_a_chat_in_it_is_open(start):
    chat, _ = save_chat("Trip", "q", folder="Travel")
    user = start()
    chats = user.window.sidebar.list

    def edge():
        image = chats.viewport().grab(chats.visualItemRect(chats.item(1))).toImage()
        return image.pixelColor(round(image.devicePixelRatio()), image.height() // 2).name()

    assert (user.titles, edge() == colors().accent.lower()) == (["Folders", "Travel"], False)
    user.state.chats.open(chat.id)
    assert edge() == colors().accent.lower()


def test_page_up_and_down_scroll_the_chat_from_the_composer(user):
    user.ask("line\n" * 150)
    bar = user.window.transcript.verticalScrollBar()
    user.press(Key.Key_PageUp)
    assert bar.maximum() - bar.pageStep() <= bar.value() < bar.maximum() - bar.pageStep() / 2
    user.press(Key.Key_PageDown)
    assert (bar.value(), user.window.composer.box.hasFocus()) == (bar.maximum(), True)


def test_an_alert_stays_with_its_chat(user, tmp_path):
    two_chats(user)
    user.state.take_files([tmp_path / "missing.txt"])
    user.wait(lambda: "missing.txt" in user.alerts)
    user.open_chat("First")
    assert user.alerts == ""
    user.ask("More")
    user.open_chat("Second")
    assert "missing.txt" in user.alerts
    user.ask("More")
    assert user.alerts == ""


def test_offers_to_undo_take_the_room_of_one_and_are_taken_in_turn(user):
    user.ask("Hi")
    for _ in range(3):
        user.choose("Archive or unarchive")
    assert user.alerts == "Moved “Hi” to the archive."
    user.click("Undo")
    assert user.alerts == "Moved “Hi” out of the archive."
    user.click("Dismiss")
    assert user.alerts == ""


def test_an_offer_that_is_made_again_shows_once(user):
    for _ in range(2):
        user.state.alerts.show(Alert("Found 2.", AlertAction("Import", print), is_error=False))
    assert user.alerts == "Found 2."


def test_esc_dismisses_a_notice_but_no_error_and_no_offer(user):
    user.state.alerts.show(Alert("Exported.", is_error=False))
    user.state.alerts.show(Alert("It failed."))
    user.state.alerts.offer_undo("Deleted.", lambda: None)
    user.press(Key.Key_Escape)
    assert user.alerts.splitlines() == ["It failed.", "Deleted."]


def test_latest_stays_in_view_when_the_transcript_shrinks(start):
    user = showing(start, "q", "line\n\n" * 200)
    view = user.window.transcript
    view.verticalScrollBar().setValue(0)
    height = view.height()
    user.state.alerts.show(Alert("It failed."))
    user.wait(lambda: view.height() < height)
    assert view.rect().contains(user.button("Latest").geometry())


def test_a_search_result_names_its_folder_and_its_tooltip_the_date(start):
    save_chat("Trip", "To Rome", folder="Travel", updated=1_560_000_000)
    chats = start().window.sidebar.list
    chats.search("rome")
    assert chats.rows[1].detail == "Travel · To Rome"
    point = chats.visualItemRect(chats.item(1)).center()
    QApplication.sendEvent(chats.viewport(), QHelpEvent(QEvent.Type.ToolTip, point, point))
    assert re.search(r"19\b", QToolTip.text())
    QToolTip.hideText()


def test_an_alert_from_a_chat_in_the_background_waits_there(user, tmp_path):
    two_chats(user)
    user.state.take_files([tmp_path / "missing.txt"])
    second = user.state.chat.record.id
    user.state.chats.open(user.state.chats.find("First", 1)[0].id)
    user.wait(lambda: user.state.alerts.has_error(second))
    assert user.alerts == ""


def test_loading_a_model_ends_every_chats_errors_but_no_offer_to_undo(user, babbler):
    two_chats(user)
    user.follow("delete", 1)
    user.state.alerts.show(Alert("The template failed."))
    user.open_chat("First")
    user.state.models.open(babbler)
    user.wait_for_model().open_chat("Second")
    assert user.alerts.splitlines() == [
        "Deleted 1 message.",
        "This chat’s model is scripted. If you write now, attention replies.",
    ]


def test_a_dropped_attachment_is_named_by_the_composer_and_can_be_kept(user):
    user.state.models.set_engine("context", 512)
    user.state.models.reload()
    user.wait_for_model().state.chat.drafting.attach(
        Document("<b>lease</b>.txt", "The rent is 900.")
    )
    user.ask("Read this")
    user.ask("x" * 100)
    assert "no longer sees all of" not in user.labels()
    while user.nodes[0].id not in user.state.chat.dropped:
        user.ask("x" * 100)
    assert "no longer sees all of “<b>lease</b>.txt”" in user.labels()
    user.click("Keep in view")
    user.wait(lambda: user.nodes[0].id not in user.state.chat.dropped)
    view = user.state.prompt_preview.view.kept()
    assert "The rent is 900." in view.text
    assert "no longer sees all of" not in user.labels()


def test_the_settings_take_the_focus_from_their_shortcut_and_give_it_back(user):
    user.keys("Ctrl+;")
    type_on(user, "Be brief.")
    user.keys("Ctrl+;")
    type_on(user, "Hi")
    assert (user.state.chat.record.system, user.draft) == ("Be brief.", "Hi")


def test_a_narrow_template_picker_still_says_what_it_picks(user):
    picker = user.window.template_picker
    assert picker.fitting_face().prefix == "Template"
    picker.resize(picker.minimumSizeHint())
    assert picker.fitting_face().title == "Own template"


def test_the_sidebar_keeps_its_width_over_a_restart(start):
    user = start()
    user.window.findChild(QSplitter).moveSplitter(300, 1)
    user.choose("Wider sidebar")
    user.window.close()
    again = start()
    again.window.resize(again.window.width() + 100, 700)
    again.qtbot.wait(1)
    assert again.window.sidebar.width() == 340


def test_the_list_of_shortcuts_has_every_one_and_none_twice(user):
    user.keys("Ctrl+/")
    [dialog] = (each for each in user.window.findChildren(QDialog) if each.isVisible())
    listed = [each.text() for each in dialog.findChildren(QLabel)]
    menus = [each.menu() for each in user.window.findChild(QMenuBar).actions()]
    keys = [it.shortcut().toString() for menu in menus for it in menu.actions()]
    keys = list(filter(None, keys))
    assert len(keys) == len(set(keys)) > 30
    assert {*keys, "Esc", "Up"} <= set(listed)


def test_tab_reaches_every_control_of_the_main_window(user):
    user.ask("Hi")
    type_on(user, "draft")
    reached = set()
    for _ in range(40):
        user.press(Key.Key_Tab)
        reached.add(QApplication.focusWidget())
    buttons = user.window.findChildren(QAbstractButton)
    wanted = {it for it in buttons if it.isVisible() and it.isEnabled() and it.accessibleName()}
    assert [each.accessibleName() for each in wanted - reached] == []


def test_the_conversation_shows_the_focus_after_tab_but_not_after_a_click(user):
    def has_ring():
        image = view.viewport().grab().toImage()
        top = image.pixelColor(image.width() // 2, round(2 * image.devicePixelRatio()))
        return top.name() == colors().accent.lower()

    view = user.window.transcript
    user.press(Key.Key_Backtab)
    assert (view.hasFocus(), has_ring()) == (True, True)
    user.press(Key.Key_Tab)
    view.setFocus(Qt.FocusReason.MouseFocusReason)
    assert not has_ring()


def test_ctrl_z_in_the_composer_takes_back_whichever_came_last(user):
    user.ask("Hi")
    type_on(user, "a")
    user.keys("Ctrl+Shift+D")
    user.keys("Ctrl+Z")
    assert (user.texts, user.draft) == (["Hi", "Yes."], "a")
    user.keys("Ctrl+Shift+D")
    type_on(user, "b")
    for _ in range(4):
        user.keys("Ctrl+Z")
    assert (user.texts, user.draft) == (["Hi"], "")


def test_f6_starts_at_the_open_chats_folded_folder_and_end_reaches_the_oldest_chat(start):
    for number in range(90):
        save_chat(str(number), "q", updated=number + 1)
    save_chat("Tea", "q", folder="Home")
    chat, _ = save_chat("Trip", "q", folder="Travel")
    user = start()
    user.state.chats.open(chat.id)
    user.keys("F6")
    assert user.window.sidebar.list.focused.text == "Travel"
    user.press(Key.Key_End)
    assert user.window.sidebar.list.focused.text == "0"


def test_a_context_menu_offers_what_applies_and_leaves_no_mark(start, qapp):
    def items_at(text):
        user.window.transcript.customContextMenuRequested.emit(ends_of(user, text)[0])
        menu = QApplication.activePopupWidget()
        return menu, {each.text().replace("&", ""): each for each in menu.actions()}

    user = showing(start, "question", "answer")
    menu, items = items_at("answer")
    assert "Continue reply" in items
    menu.close()
    user.wait(lambda: user.window.transcript.selected is None)
    menu, items = items_at("question")
    assert not {"Continue reply", "Next version", "Fold or unfold", "Sources"} & set(items)
    point = menu.actionGeometry(items["Copy message"]).center()
    user.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=point)
    assert qapp.clipboard().text() == "question"
    user.wait(lambda: user.window.transcript.selected is None)
