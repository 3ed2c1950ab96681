"""Calls to a real MCP server, from pasting its JSON to the model's answer."""

from tests import mcp_server
from tests.calling_models import write_calling
from tests.fake_remote import calling
from tests.gui.test_long_chats import with_context
from tests.gui.test_remote import connect
from tests.gui.test_tool_servers import running, with_server
from tests.gui.tool_user import decide, roles


def using_server(user, *faults):
    tools = with_server(user, *faults).state.tools
    tools.choose([each.key for each in tools.by_server["test"]], True)
    user.click("Close", user.window.tools)
    return user


def test_a_grant_outlasts_a_restart_and_holds_until_it_is_withdrawn(start, tmp_path):
    model = write_calling(tmp_path / "calling.gguf")
    user = using_server(with_context(start(model), 4096), "one-tool")
    user.ask("One")
    assert ("echo · test" in user.transcript, roles(user)) == (True, ["user", "assistant"])
    decide(user, "Always allow")
    assert (roles(user)[2:], user.texts[-1]) == (["ok", "assistant"], "Done.")
    [process] = running()
    user.window.close()
    assert mcp_server.is_gone(process)

    user = start(model)
    assert not running()
    user.ask("Two")
    assert roles(user)[4:] == ["user", "assistant", "ok", "assistant"]
    user.choose("Tools")
    user.click("Withdraw echo")
    user.click("Close", user.window.tools)
    user.ask("Three")
    assert (roles(user)[8:], user.has_button("Allow once")) == (["user", "assistant"], True)


def test_the_chat_goes_on_after_a_server_exits_or_hangs(start, remote):
    user = using_server(connect(start(), remote.host))
    remote.scripts = [calling(("exit", {})), calling(("hang", {}))]
    user.ask("Go")
    decide(user, "Allow once")
    assert roles(user)[2:] == ["unfinished", "assistant"]
    assert "No result: The server exited with code 3" in user.transcript
    assert remote.bodies[-1]["messages"][-1]["content"] == user.texts[2]
    connection = user.state.tools.servers.all["test"].connection
    user.wait(user.button("Allow once").isEnabled)
    user.click("Allow once")
    user.wait(lambda: "hanging" in connection.log)
    user.click("Stop")
    user.wait(lambda: "cancelled" in connection.log)
    remote.scripts = [calling(("echo", {"text": "Still here"}))]
    user.ask("Again")
    decide(user, "Allow once")
    assert roles(user)[4] == "unfinished"
    assert user.texts[-2:] == ["Still here", "Hello"]
