"""The Tools dialog: adding, confirming, running and removing MCP servers, and their grants."""

import json
import os
import shlex
import sys
import threading
from contextlib import closing

import keyring as system_keyring
import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QLineEdit

from fireside.tools.grants import ALWAYS
from fireside.tools.mcp.store import ServerStore
from fireside.values.cancel import Cancel
from fireside.values.tools import ToolCall
from fireside_gui.tools.server_editor import ServerEditor
from tests import mcp_server
from tests.helpers import save_chat

KEY = "sk-very-secret"
ARGS = ["-S", mcp_server.__file__]


def pasted(*faults, name="test", **env):
    entry = {"command": sys.executable, "args": [*ARGS, *faults], "env": env}
    return json.dumps({"mcpServers": {name: entry}})


def editor_of(user):
    [editor] = (it for it in user.window.findChildren(ServerEditor) if it.isVisible())
    return editor


def paste(user, text):
    user.choose("Tools")
    user.click("Add an MCP server…")
    editor_of(user).json.setPlainText(text)
    user.click("Add")


def card(user, name="test"):
    return user.window.tools.cards[user.state.tools.servers.all[name]]


def review(user, name="test", verb="start"):
    """Wait until a server's command is shown for confirming, and return it."""
    button = f"Confirm and {verb} {name}"
    user.wait(lambda: user.has_button(button) and user.button(button).isEnabled())
    return card(user, name).command.text()


def confirm(user, name="test", verb="start"):
    review(user, name, verb)
    user.click(f"Confirm and {verb} {name}")
    user.wait(lambda: user.state.tools.servers.all[name].state in ("ready", "failed"))
    user.qtbot.wait(10)
    return user


def with_server(user, *faults, **env):
    paste(user, pasted(*faults, **env))
    return confirm(user)


def call(user, name, **arguments):
    toolbox = user.state.tools.toolbox_for([f"test/{name}"])
    return toolbox.run(ToolCall("a", name, arguments), Cancel(), 4000).content


def running():
    """Return this process's descendants that are the test server."""

    def is_server(process):
        try:
            return mcp_server.__file__ in process.cmdline()
        except psutil.Error:
            return False

    return list(filter(is_server, psutil.Process().children(recursive=True)))


def test_a_pasted_server_runs_only_once_its_command_is_confirmed(start, keyring, home):
    user = start()
    paste(user, pasted(API_KEY=KEY, MODE="fast"))
    command = review(user)
    assert command.splitlines()[1:] == ["API_KEY=•••", "MODE=fast"]
    assert sys.executable in command
    assert mcp_server.__file__ in command
    user.wait(card(user).command.hasFocus)
    user.press(Qt.Key.Key_Return)
    user.state.tools.prepare(("test/echo",))
    assert user.state.tools.servers.all["test"].connection.state == "stopped"
    assert not running()
    assert "Not confirmed" in user.labels()
    assert "Running" in confirm(user).labels()
    assert call(user, "getenv", text="MODE") == "fast"
    assert json.dumps(KEY) in keyring.values()
    assert not any(KEY.encode() in it.read_bytes() for it in home.rglob("*") if it.is_file())
    assert user.window.tools.adder.json.text() == ""


def test_a_change_stops_the_server_and_asks_again(start, keyring):
    user = with_server(start(), API_KEY=KEY, MODE="fast")
    card(user)._used.click()
    user.click("Edit… test")
    secret, mode = editor_of(user).form.variables.rows
    assert (secret.value.text(), mode.value.text()) == ("", "")
    mode.value.setText("slow")
    assert mode.value.echoMode() == QLineEdit.EchoMode.Password
    user.click("Save")
    assert "MODE=slow" in review(user)
    user.wait(lambda: not running())
    assert "is not confirmed, so the chat goes on without its tools" in user.labels()
    assert not user.state.tools.toolbox_for(user.state.tools.chosen)
    confirm(user)
    assert call(user, "getenv", text="MODE") == "slow"
    assert call(user, "getenv", text="API_KEY") not in ("", "unset")
    assert "not confirmed" not in user.labels()


def test_saving_without_a_change_leaves_the_server_running(start, keyring):
    user = with_server(start(), API_KEY=KEY)
    before = running()
    user.click("Edit… test")
    editor = editor_of(user)
    with user.qtbot.waitSignal(editor.saved):
        user.click("Save")
    assert "Running" in user.labels()
    assert running() == before


def test_the_form_takes_a_command(start, tmp_path):
    user = start()
    user.choose("Tools")
    user.click("Add an MCP server…")
    user.click("Fill in a form")
    form = editor_of(user).form
    form.name.setText("test")
    form.target.setText(shlex.join([sys.executable, *ARGS]))
    form.folder.setText(str(tmp_path))
    user.click("Add a variable")
    form.variables.rows[0].value.setText("blue")
    user.click("Add")
    assert "A variable has a value, but no name." in user.labels()
    form.variables.rows[0].name.setText("COLOUR")
    user.qtbot.keyClick(form.target, Qt.Key.Key_Return)
    assert f"Folder: {tmp_path}" in review(user)
    assert "offers no keyring" in user.labels()
    assert call(confirm(user), "getenv", text="COLOUR") == "blue"


def test_an_address_is_not_reached_until_it_is_confirmed(start, keyring):
    with closing(mcp_server.HttpServer()) as server:
        user = start()
        user.choose("Tools")
        user.click("Add an MCP server…")
        user.click("Fill in a form")
        form = editor_of(user).form
        form.name.setText("test")
        form.target.setText(server.url)
        assert not user.has_button("Add a variable")
        user.click("Add a header")
        form.headers.rows[0].name.setText("Authorization")
        form.headers.rows[0].value.setText(f"Bearer {KEY}")
        user.click("Add")
        assert review(user, verb="connect") == f"{server.url}\nAuthorization: •••"
        assert not server.seen
        assert "Connected" in confirm(user, verb="connect").labels()
        assert server.seen[-1][1]["Authorization"] == f"Bearer {KEY}"
        user.window.close()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "names no server"), ('{"a": {"command" "x"}}', "line 1"), (pasted(), "already have")],
)
def test_text_that_adds_nothing_is_explained_and_kept(start, text, cause):
    ServerStore().save(mcp_server.config("junk"))
    paste(user := start(), text)
    assert cause in editor_of(user).problem.text()
    user.click("Cancel")
    user.click("Add an MCP server…")
    assert editor_of(user).json.text() == text
    assert ServerStore().servers() == [mcp_server.config("junk")]


def test_the_keyring_is_never_asked_on_the_windows_thread(start, keyring, monkeypatch):
    threads = set()

    def noting(work):
        return lambda *given: (threads.add(threading.current_thread()), work(*given))[1]

    for name in ("get_password", "set_password", "delete_password"):
        monkeypatch.setattr(system_keyring, name, noting(getattr(system_keyring, name)))
    user = start()
    paste(user, pasted(API_KEY=KEY))
    review(user)
    user.window.close()
    monkeypatch.setattr("fireside.files.keys._known", {})
    (user := start()).choose("Tools")
    confirm(user).click("Remove test")
    user.wait(lambda: user.has_button("Undo"))
    assert threads
    assert threading.main_thread() not in threads
    assert not keyring
    user.click("Undo")
    review(user)
    assert list(keyring.values()) == [json.dumps(KEY)]


def test_stop_start_and_quit(start):
    user = with_server(start())
    user.click("Stop test")
    user.wait(lambda: not running() and "Stopped" in user.labels())
    user.state.tools.choose(["test/echo"], True)
    assert user.state.tools.servers.all["test"].state == "stopped"
    user.click("Start test")
    user.wait(lambda: "Running" in user.labels())
    assert running()
    user.window.close()
    assert not running()


def test_what_a_server_says_is_plain_text(start):
    markup = "<b>bold</b> & <i>more</i>"
    user = with_server(start(), ABOUT=markup)
    user.click("Show the tools of test")
    assert card(user).details.text().startswith(f"echo\n{markup}\n\n")
    user.click("Show the log of test")
    call(user, "say", text="<h1>Hello</h1>")
    user.wait(lambda: "stderr <h1>Hello</h1>" in card(user).details.text())
    picker = user.window.composer.tools.picker
    picker.pop_up()
    picker.query.setText("echo")
    assert picker.about.text() == markup
    labels = (*user.window.tools.findChildren(QLabel), *picker.findChildren(QLabel))
    assert {each.textFormat() for each in labels} == {Qt.TextFormat.PlainText}


def test_a_server_that_cannot_start_says_why(start):
    user = with_server(start(), "broken", KEY=KEY)
    assert "Failed" in user.labels()
    assert "is wrong" in user.labels()
    user.click("Show the log of test")
    assert "is wrong" in card(user).details.text()
    assert KEY not in user.labels() + card(user).details.text()


def test_grants_are_listed_lapse_and_are_withdrawn(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 2)
    user.ask("Plans")
    tools, chat = with_server(user).state.tools, user.state.chat.record.id
    tools.grants.grant(tools.offered["test/echo"], ALWAYS)
    tools.grants.grant(tools.offered["builtin/search_documents"], chat)
    tools.grants_changed.emit()
    assert "test · Always" in user.labels()
    assert "Built in · In the chat “Plans”" in user.labels()
    assert "Lapsed" not in user.labels()
    user.click("Edit… test")
    editor_of(user).form.folder.setText(os.curdir)
    user.click("Save")
    assert "Lapsed" in confirm(user).labels()
    assert "the tool has changed" in user.labels()
    user.click("Withdraw Search in collections")
    assert [each.key for each in tools.grants.listing()] == ["test/echo"]
    user.click("Remove test")
    user.wait(lambda: "None. Each call asks you first" in user.labels())
    assert not tools.grants.listing()


def test_a_chats_grants_are_erased_with_it(start):
    save_chat("Old", "Question", "Answer")
    (user := start()).open_chat("Old")
    tools, chats = user.state.tools, user.state.chats
    for scope in (ALWAYS, chats.current.record.id):
        tools.grants.grant(tools.offered["builtin/search_documents"], scope)
    chats.delete(chats.current.record.id)
    assert len(tools.grants.listing()) == 2
    chats.trash.erase(chats.trash.chats())
    assert [each.chat for each in tools.grants.listing()] == [ALWAYS]


def test_a_damaged_list_of_servers_is_kept_and_reported(start, home):
    home.mkdir(exist_ok=True)
    (home / "mcp-servers.json").write_text("{")
    (user := start()).choose("Tools")
    assert "mcp-servers.json was damaged" in user.labels()
    assert [each.read_text() for each in home.glob("mcp-servers.json.damaged-*")] == ["{"]


def test_a_card_says_which_tools_are_left_out(start):
    user, faulty = with_server(start(), "bad-tools"), mcp_server.BAD_SCHEMAS
    assert user.button("Show the tools of test").text() == f"1 tool, {len(faulty)} left out "
    user.click("Show the tools of test")
    assert all(name in card(user).details.text() for name in faulty)
