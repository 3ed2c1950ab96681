import json
import time

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.files.cache_folder import CacheFolder
from tests.helpers import save_chat

DAY = 86400


def test_a_chat_its_draft_and_how_each_reply_was_made_come_back(start, scripted):
    user = start(scripted("Hello", name="one"))
    user.window.panel.system.setPlainText("Be kind.")
    user.state.options.set_sampling("seed", 7)
    user.ask("First question")
    user.state.models.open(scripted("Bye", name="two"))
    user.wait_for_model().pick(user.window.template_picker, "Alpaca")
    user.window.panel.system.setPlainText("Be brief.")
    user.ask("Second")
    user.window.composer.box.insertPlainText("half a thought")
    user.window.close()

    user = start()
    assert (user.texts, user.draft) == (
        ["First question", "Hello", "Second", "Bye"],
        "half a thought",
    )
    assert user.titles == ["Today", "First question"]
    setups = [
        (each["model"], each["template"]["name"], each["system"])
        for each in (user.nodes[1].setup, user.nodes[3].setup)
    ]
    assert setups == [("one", "model", "Be kind."), ("two", "alpaca", "Be brief.")]
    assert (user.nodes[1].outcome.seed, user.nodes[1].outcome.finish) == (7, "end")


def test_each_chat_keeps_its_system_prompt_and_draft_and_opening_swaps_no_model(start, babbler):
    save_chat("Old", "q", "a", system="Old rules.")
    user = start(babbler)
    user.window.panel.system.setPlainText("New rules.")
    user.window.composer.box.insertPlainText("unsent")
    user.open_chat("Old")
    assert (user.window.panel.system.text(), user.draft, user.state.models.coming) == (
        "Old rules.",
        "",
        "",
    )
    user.open_chat("unsent")
    assert (user.window.panel.system.text(), user.draft) == ("New rules.", "unsent")
    user.window.composer.box.clear()
    assert user.titles == ["Today", "Old"]


def test_the_sidebar_groups_renames_pins_and_deletes_with_undo(start, qtbot):
    for title, age in (("Now", 0), ("Recent", 3), ("Older", 20)):
        save_chat(title, "q", "a", updated=time.time() - age * DAY)
    user = start()
    assert user.titles == ["Today", "Now", "Last 7 days", "Recent", "Last 30 days", "Older"]
    user.open_chat("Older")
    user.choose("Pin or unpin")
    user.keys("F2")
    qtbot.keyClicks(QApplication.focusWidget(), "<b>Mine")
    user.press(Qt.Key.Key_Return)
    user.wait(lambda: user.titles[:2] == ["Pinned", "<b>Mine"])
    user.choose("Delete")
    assert (user.titles[0], user.texts) == ("Today", [])
    user.click("Undo")
    assert (user.titles[1], user.texts) == ("<b>Mine", ["q", "a"])


def test_deleting_a_chat_deletes_its_state_at_once(start, scripted, database):
    user = start(scripted("Hello"))
    user.ask("x" * 300)
    user.click("New chat")
    user.wait(lambda: list(CacheFolder().path.glob("*.state")))
    user.keys("Ctrl+PgDown")
    user.ask("more")
    user.choose("Delete")
    user.window.close()
    assert (CacheFolder().size(), len(ChatReader(database).in_trash())) == (0, 1)


def test_the_list_reads_more_as_it_is_scrolled(start):
    for number in range(100):
        save_chat(f"Chat {number}", "q")
    user = start()
    assert "Chat 0" not in user.titles
    bar = user.window.sidebar.list.verticalScrollBar()
    user.wait(lambda: bar.setValue(bar.maximum()) or "Chat 0" in user.titles)


def test_search_jumps_to_a_hit_far_back_and_scrolling_reaches_the_rest(start, qtbot):
    texts = [f"message {number}" for number in range(400)]
    texts[101] = "We had crème brûlée."
    save_chat("Long", *texts)
    save_chat("Other", "q")
    user = start()
    user.open_chat("Long")
    assert len(user.nodes) < 50
    user.keys("Ctrl+Shift+F")
    qtbot.keyClicks(user.window.sidebar.query, "brulee")
    user.press(Qt.Key.Key_Return)
    view = user.window.transcript
    assert (user.titles, view.textCursor().selectedText()) == (["Results", "Long"], "brûlée")
    assert view.viewport().rect().contains(view.cursorRect())
    assert "message 399" not in user.transcript
    bar = view.verticalScrollBar()
    user.wait(lambda: bar.setValue(0) or user.transcript.startswith("message 0"))
    user.wait(lambda: bar.setValue(bar.maximum()) or "message 399" in user.transcript)
    assert user.transcript.count("message") < 100
    user.window.sidebar.query.returnPressed.emit()
    user.click("Latest")
    assert "message 399" in user.transcript


def test_search_finds_a_message_on_another_branch(start, scripted):
    user = start(scripted("Hello"))
    user.ask("walrus")
    user.state.chat.drafting.begin_edit(user.nodes[0])
    user.window.message_editor.box.setPlainText("otter")
    user.state.chat.save_edit()
    user.wait_for_reply()
    user.window.sidebar.query.setText("walrus")
    user.window.sidebar.query.returnPressed.emit()
    assert user.texts == ["walrus", "Hello"]


def test_replies_stream_in_two_chats_at_once_and_each_has_its_own_stop(start, endless):
    user = start(endless)
    user.state.options.set_sampling("max_tokens", 10**6)
    user.send("first")
    user.wait(lambda: "tock" in user.transcript)
    first = user.nodes[1]
    user.keys("Ctrl+N")
    user.send("second")
    user.wait(lambda: "tock" in user.transcript)
    second, length = user.nodes[1], len(first.text)
    user.wait(lambda: len(first.text) > length + 50 and len(second.text) > 50)
    user.click("Stop")
    user.wait_for_reply()
    length = len(first.text)
    user.wait(lambda: len(first.text) > length + 50)
    assert second.outcome.finish == "cancelled"
    user.open_chat("first")
    user.click("Stop")
    user.wait_for_reply()
    assert user.transcript.count("tick") == first.text.count("tick")


def test_a_reply_that_must_wait_for_another_says_so(start, endless):
    user = start()
    user.state.settings.set_for_model(endless, "engine", {"parallel": 1})
    user.state.models.open(endless)
    user.wait_for_model().send("first")
    user.wait(lambda: "tock" in user.transcript)
    user.keys("Ctrl+N")
    user.send("second")
    user.wait(lambda: "Waiting for another chat" in user.labels())
    assert "tick" not in user.transcript
    user.click("Stop")
    assert user.draft == "second"
    user.send("")
    user.open_chat("first")
    user.click("Stop")
    user.open_chat("second")
    user.wait(lambda: "tock" in user.transcript)
    assert "Waiting for another chat" not in user.labels()


def test_two_windows_on_one_chat_lose_nothing(start, scripted, database):
    model = scripted("Hello")
    one = start(model)
    one.ask("start")
    one.state.settings.save()
    two = start(model)
    one.ask("from one")
    two.ask("from two")
    saved = ChatReader(database).tree(one.state.chat.record.id)
    assert [each.text for each in saved[::2]] == ["start", "from one", "from two"]
    assert "2 / 2" in two.transcript


def test_the_window_follows_a_reply_or_a_system_prompt_from_elsewhere(start, scripted, database):
    user, writer = start(scripted("Hello")), ChatWriter(database)
    user.ask("start")
    chat = user.state.chat
    user.state.chats.follow_other_windows()
    assert user.state.chat is chat
    writer.append(user.nodes[1].id, " again", "")
    user.state.chats.follow_other_windows()
    writer.set_system(chat.record.id, "Be brief.")
    user.state.chats.follow_other_windows()
    assert (user.texts[1], user.state.chat.record.system) == ("Hello again", "Be brief.")


def test_an_export_gets_its_suffix_but_replaces_no_file_unasked(start, tmp_path, monkeypatch):
    def answer(_parent, _title, suggestion, _kinds):
        suggested.append(suggestion)
        return str(tmp_path / typed.pop(0)), ""

    typed, suggested = ["old", "new", "again.md"], []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
    (tmp_path / "old.html").write_text("mine")
    save_chat("Mine", "q", "a")
    user = start()
    user.open_chat("Mine")
    user.choose("HTML…")
    user.wait((tmp_path / "new.html").exists)
    user.choose("Markdown…")
    user.wait((tmp_path / "again.md").exists)
    assert suggested[1:] == [str(tmp_path / "old.html"), str(tmp_path / "Mine.md")]
    assert (tmp_path / "old.html").read_text() == "mine"


def test_export_from_the_menu(start, tmp_path, monkeypatch):
    save_chat("Mine", "q", "a")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out.json"), ""))
    user = start()
    user.open_chat("Mine")
    user.choose("JSON, with every branch…")
    user.wait(lambda: "Exported to" in user.alerts)
    assert json.loads((tmp_path / "out.json").read_text())["chats"][0]["title"] == "Mine"
