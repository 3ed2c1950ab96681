"""Choosing a chat's tools, what they cost, and what is said when one cannot be used."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from PySide6.QtCore import Qt

from tests import mcp_server
from tests.fake_remote import FakeRemote, calling, saying
from tests.gui.test_never_wait import text_in_memory
from tests.gui.test_remote import connect
from tests.gui.test_tool_servers import call, confirm, paste, running, with_server

Key, Check = Qt.Key, Qt.CheckState
CALCULATOR, CLOCK = "builtin/calculate", "builtin/current_time"


@pytest.fixture
def model(scripted):
    return scripted("Fine.")


def opened(user):
    user.click("Tools")
    return user.window.composer.tools.picker


def rows(picker):
    return {it.text(0): it for it in picker.list.rows() if not it.isHidden()}


def click(user, picker, title):
    centre = picker.list.visualItemRect(rows(picker)[title]).center()
    user.qtbot.mouseClick(picker.list.viewport(), Qt.MouseButton.LeftButton, pos=centre)


def press(user, picker, *keys):
    for key in keys:
        user.qtbot.keyClick(picker.focusWidget(), key)


def test_the_choice_is_the_chats_own_and_reaches_the_model(start, model, sent):
    user = start(model)
    picker = opened(user)
    click(user, picker, "Calculator")
    assert picker.isVisible()
    assert user.window.composer.tools.text() == "1 tool"
    assert rows(picker)["Built in"].checkState(0) == Check.PartiallyChecked
    press(user, picker, Key.Key_Escape)
    assert not picker.isVisible()
    user.ask("First")
    assert [each.name for each in sent[-1].tools] == ["calculate"]
    user.choose("New chat")
    user.ask("Second")
    assert sent[-1].tools == ()
    assert user.window.composer.tools.text() == ""
    user.window.close()
    (user := start(model)).open_chat("First")
    assert user.window.composer.tools.text() == "1 tool"


def test_a_click_on_the_tick_box_counts_once(start, model):
    picker = opened(user := start(model))
    box = picker.list.visualItemRect(rows(picker)["Calculator"]).adjusted(10, 0, 0, 0)
    box.setWidth(2)
    user.qtbot.mouseClick(picker.list.viewport(), Qt.MouseButton.LeftButton, pos=box.center())
    assert user.state.tools.chosen == (CALCULATOR,)
    assert rows(picker)["Calculator"].checkState(0) == Check.Checked


def test_a_preset_holds_the_tools(start, model):
    user = start(model)
    user.state.tools.choose([CALCULATOR, CLOCK], True)
    user.state.presets.save("Sums", with_model=False)
    user.state.tools.choose([CLOCK], False)
    assert user.window.composer.tools.text() == "1 tool"
    user.state.presets.use("Sums")
    assert user.window.composer.tools.text() == "2 tools"
    user.click("Undo")
    assert user.state.tools.chosen == (CALCULATOR,)


def test_a_hundred_tools_by_keyboard(start, model):
    with closing(mcp_server.HttpServer()) as server:
        server.mcp.names = [f"{verb}_{at}" for verb in ("read", "write") for at in range(50)]
        paste(user := start(model), json.dumps({"many": {"url": server.url}}))
        confirm(user, "many", "connect").click("Close")
        user.choose("Tools…")
        picker, tools = user.window.composer.tools.picker, user.state.tools
        assert not rows(picker)["many"].isExpanded()
        press(user, picker, *[Key.Key_Down] * 4, Key.Key_Space)
        assert len(tools.chosen) == 100
        assert picker.total.text().startswith("100 tools")
        user.wait(lambda: "do not fit" in picker.warning.text())
        press(user, picker, Key.Key_Return)
        assert picker.total.text() == "No tool is chosen"
        user.qtbot.keyClicks(picker.query, "many write_42")
        press(user, picker, Key.Key_Return)
        assert tools.chosen == ("many/write_42",)
        picker.query.setText("read")
        press(user, picker, Key.Key_Up, Key.Key_Return)
        assert len(tools.chosen) == 51
        assert "many/write_0" not in tools.chosen
        picker.query.setText("nothing like it")
        press(user, picker, Key.Key_Return)
        assert len(tools.chosen) == 51
        assert picker.about.text() == "No tool has these words."
        user.window.close()


def test_the_costs_are_the_models_own_count_and_the_meter_follows(start, model):
    user = start(model)
    preview, tool = user.state.prompt_preview, user.state.tools.offered[CALCULATOR].tool
    user.wait(lambda: preview.view)
    before, picker = len(preview.view.tokens), opened(user)
    click(user, picker, "Calculator")
    user.wait(lambda: tool.description in preview.view.text)
    added = len(preview.view.tokens) - before
    user.wait(lambda: picker.total.text() == f"1 tool · {added:,} of 4,096 tokens")
    assert user.window.composer.meter.label.text() == f"{before + added:,} / 4,096"
    user.wait(lambda: "≈" not in rows(picker)["Date and time"].text(1))
    click(user, picker, "Date and time")
    user.wait(lambda: "current_time" in preview.view.text)
    cost = len(preview.view.tokens) - before - added
    assert rows(picker)["Date and time"].text(1) == f"{cost:,}"


def test_a_remote_models_costs_are_marked_as_estimates(start):
    with closing(FakeRemote()) as remote:
        picker = opened(user := connect(start(), remote.host))
        click(user, picker, "Built in")
        assert all(each.text(1).startswith("≈ ") for each in rows(picker).values())
        assert picker.total.text().startswith("3 tools · about ")
        user.wait(lambda: "current_time" in user.state.prompt_preview.remote_request)


def test_the_definitions_are_read_ahead_before_any_key(start, model):
    user = start(model)
    click(user, opened(user), "Calculator")
    user.wait(lambda: "Work out a math expression" in text_in_memory(user))
    assert user.draft == ""


def test_a_server_starts_when_its_chat_is_used_and_not_when_it_is_opened(start, model):
    user = with_server(start(model))
    user.state.tools.choose(["test/echo"], True)
    user.ask("Hello")
    user.window.close()
    user = start(model)
    user.wait(lambda: '"echo"' in text_in_memory(user))
    opened(user).hide()
    user.choose("Tools")
    assert user.state.tools.servers.all["test"].state == "stopped"
    assert not running()
    user.qtbot.keyClicks(user.window.composer.box, "A")
    user.wait(lambda: "Running" in user.labels())


def test_a_servers_tool_answers_the_model(start):
    with closing(FakeRemote()) as remote:
        remote.scripts = [calling(("echo", {"text": "Lyon"})), saying("Done.")]
        user = with_server(connect(start(), remote.host))
        user.click("Close")
        click(user, picker := opened(user), "test")
        picker.hide()
        user.send("Echo it")
        user.click_soon("Allow once")
        user.wait(lambda: user.texts[-2:] == ["Lyon", "Done."])


def test_a_failed_server_is_said_and_the_chat_goes_on(start, model):
    user = with_server(start(model))
    user.click("Close")
    user.state.tools.choose(["test/echo", "test/exit"], True)
    call(user, "exit")
    user.wait(lambda: "The server “test” has failed." in user.labels())
    user.ask("Hello")
    assert user.texts == ["Hello", "Fine."]
    user.click("Start the server again")
    user.wait(lambda: user.state.tools.servers.all["test"].state == "ready")
    assert "has failed" not in user.labels()


def test_a_tool_that_has_gone_is_said_and_the_chat_goes_on(start, model, sent):
    user = with_server(start(model))
    user.state.tools.choose(["test/echo", CLOCK], True)
    user.click("Remove test")
    user.wait(lambda: "The tool “test/echo” is not available" in user.labels())
    user.click("Close")
    user.ask("Hello")
    assert [each.name for each in sent[-1].tools] == ["current_time"]
    picker = opened(user)
    assert rows(picker)["test/echo"].checkState(0) == Check.Checked
    picker.hide()
    user.click("Stop using it")
    assert user.state.tools.chosen == (CLOCK,)
    assert "not available" not in user.labels()


def test_a_tool_that_a_server_adds_is_listed_but_not_chosen(start, model):
    user = with_server(start(model))
    user.click("Close")
    picker = opened(user)
    click(user, picker, "test")
    call(user, "grow", text="brand_new")
    user.wait(lambda: "brand_new" in rows(picker))
    assert rows(picker)["test"].checkState(0) == Check.PartiallyChecked


def test_starting_imports_nothing_that_only_a_server_needs():
    code = "import sys, fireside_gui.app; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fireside_gui.state.tools" in modules
    assert not {"mcp", "keyring", "fireside.tools.mcp"} & {*modules}


def test_under_a_search_a_heading_counts_only_what_it_would_tick(start, model):
    user = start(model)
    picker = opened(user)
    picker.query.setText("calculator")
    click(user, picker, "Built in")
    heading, found = rows(picker).values()
    assert (heading.text(1), heading.checkState(0)) == (found.text(1), Check.Checked)
