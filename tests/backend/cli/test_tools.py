"""Tools in `fireside run`. A call that waits in `--messages` stands for one with set arguments."""

import json
import signal
import sys
import threading

import pytest

from fireside.chats.reader import ChatReader
from fireside.chats.store import Store
from fireside.cli import console, standard_input
from fireside.tools.builtin import calculator
from fireside.tools.mcp.connection import McpServer
from fireside.tools.mcp.store import ServerStore
from fireside.values.cancel import Cancel
from fireside.values.errors import StorageError
from tests import mcp_server
from tests.calling_models import write_calling

ONLY_LYON = {"properties": {"city": {"const": "Lyon"}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": ONLY_LYON}}
QUESTION = {"role": "user", "content": "Go"}
BROKEN = {"name": "f", "arguments": "{"}
ECHO = ("echo", {"text": "hi"})


@pytest.fixture
def model(tmp_path):
    return write_calling(tmp_path / "calling.gguf", then="Done.")


@pytest.fixture
def file(tmp_path):
    def write(content, name="file"):
        (path := tmp_path / name).write_text(json.dumps(content))
        return path

    return write


@pytest.fixture
def tools(file):
    return "--tools", file([WEATHER], "tools")


@pytest.fixture
def server(file):
    entry = {"command": sys.executable, "args": mcp_server.config().args}
    return "--mcp-config", file({"mcpServers": {"test": entry}}, "servers")


@pytest.fixture
def waiting(file):
    def flags(*calls):
        made = [{"id": f"c{n}", "name": it[0], "arguments": it[1]} for n, it in enumerate(calls)]
        return "--messages", file([QUESTION, {"role": "assistant", "tool_calls": made}], "messages")

    return flags


@pytest.fixture
def run(cli, model):
    def as_json(*flags, status=0):
        result = cli("run", model, "--json", *flags)
        assert result.status == status, result.err
        return json.loads(result.out)

    return as_json


@pytest.fixture
def typing(monkeypatch):
    """Be a terminal on which these lines are typed. A function among them is called instead."""

    def type_lines(*lines):
        def next_line(_prompt):
            for line in remaining:
                if not callable(line):
                    return line
                line()
            raise EOFError

        remaining = iter(lines)
        monkeypatch.setattr("builtins.input", next_line)
        for name in ("is_terminal", "can_ask"):
            monkeypatch.setattr(standard_input, name, lambda: True)

    return type_lines


@pytest.fixture
def saved(database):
    def messages(chat):
        reader = ChatReader(database)
        return [node.message for node in reader.path(chat, reader.chat(chat).head)]

    return messages


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def statuses(reply):
    return [each["status"] for each in reply["steps"]]


def test_a_script_gets_a_call_and_carries_on_with_its_result(cli, model, run, tools, file):
    assert cli("run", model, "Go", *tools) == (0, 'weather {"city": "Lyon"}\n', "")
    reply = run("Go", *tools)
    [call] = reply["tool_calls"]
    assert call == {"id": call["id"], "name": "weather", "arguments": {"city": "Lyon"}}
    assert (reply["finish"], "steps" in reply) == ("tool_calls", False)
    turns = [QUESTION, {"role": "assistant", "content": None, "tool_calls": [call]}]
    unanswered = cli("run", model, *tools, "--messages", file(turns))
    assert (unanswered.status, "has no result" in unanswered.err) == (1, True)
    turns.append({"role": "tool", "tool_call_id": call["id"], "content": "Sunny"})
    reply = run(*tools, "--messages", file(turns))
    assert (reply["text"], reply["tool_calls"]) == ("Done.", [])
    assert run(*tools, "--messages", file(turns), "--tool-choice", "weather")["tool_calls"]
    shown = run(*tools, "--messages", file(turns), "--show-prompt")["text"]
    assert all(each in shown for each in ('"const"', '"city": "Lyon"', "Sunny"))


def test_a_saved_call_takes_its_result_alone(run, tools, file, saved):
    first = run("Go", *tools, "--save")
    result = {"role": "tool", "tool_call_id": first["tool_calls"][0]["id"], "content": "Sunny"}
    assert run(*tools, "--chat", first["chat"], "--messages", file([result]))["text"] == "Done."
    _, _, answer, _ = saved(first["chat"])
    assert (answer.content, answer.result.name) == ("Sunny", "weather")


def test_a_cut_call_is_reported_as_cut(cli, model, run, tools):
    flags = ("Go", *tools, "--max-tokens", run("Go", *tools)["generated_tokens"] // 2)
    reply = run(*flags)
    assert (reply["finish"], reply["tool_calls"], len(reply["cut_calls"])) == ("length", [], 1)
    result = cli("run", model, *flags)
    assert (result.out, "is not whole" in result.err) == ("", True)


def test_with_no_terminal_only_harmless_and_allowed_tools_run(run, server, waiting):
    calls = waiting(ECHO, ("getenv", {"text": "X"}), ("calculate", {"expression": "6*7"}))
    reply = run(*server, *calls, "--allow-tool", "echo", "--builtin-tool", "calculate")
    assert reply["steps"][0] == {
        "name": "echo",
        "arguments": ECHO[1],
        "result": "hi",
        "status": "ok",
    }
    assert (statuses(reply), reply["steps"][2]["result"]) == (["ok", "declined", "ok"], "42")
    assert (reply["text"], reply["finish"]) == ("Done.", "end")


def test_a_question_hides_nothing_and_has_no_default(cli, model, server, waiting, typing):
    typing("", "sure", "o", "d")
    text = "\x1b[2J\x9b\u202e\u3164\U000e0100" + "x" * 500
    calls = waiting(("echo", {"text": text}), ECHO)
    result = cli("run", model, *server, *calls, "--json")
    assert statuses(json.loads(result.out)) == ["ok", "declined"]
    assert f'call echo, from test, with:\n  {{\n    "text": {json.dumps(text)}\n' in result.err


def test_ctrl_c_at_a_question_leaves_the_call_waiting(cli, model, server, waiting, typing, saved):
    typing("o", ctrl_c)
    result = cli("run", model, *server, *waiting(ECHO, ECHO), "--json", "--save")
    reply = json.loads(result.out)
    assert (result.status, reply["finish"], statuses(reply)) == (130, "cancelled", ["ok"])
    typing("o")
    again = json.loads(cli("run", model, *server, "--json", "--chat", reply["chat"]).out)
    assert (statuses(again), again["text"]) == (["ok"], "Done.")
    assert [it.result.call for it in saved(reply["chat"]) if it.result] == ["c0", "c1"]


def test_a_tool_that_was_stopped_is_not_run_again(run, server, waiting, saved, monkeypatch):
    def call(self, *arguments, **options):
        threading.Timer(0.05, ctrl_c).start()
        return real(self, *arguments, **options)

    real = McpServer.call
    monkeypatch.setattr(McpServer, "call", call)
    flags = (*server, "--allow-tool", "test/hang")
    reply = run(*flags, *waiting(("hang", {})), "--save", status=130)
    assert (reply["finish"], statuses(reply)) == ("cancelled", ["error"])
    assert saved(reply["chat"])[-1].result.status == "unfinished"
    again = run(*flags, "--chat", reply["chat"])
    assert (again["steps"], again["text"]) == ([], "Done.")


def test_a_slow_tool_is_shown_and_is_a_step_even_if_the_command_is_ended(
    cli, model, waiting, monkeypatch
):
    def slow(_expression):
        assert is_shown.wait(10)
        signal.raise_signal(signal.SIGTERM)

    def say(self, text):
        real(self, text)
        is_shown.set()

    is_shown, real = threading.Event(), console.Console.say
    monkeypatch.setattr(console, "_LOG_EVERY_SECONDS", 0)
    monkeypatch.setattr(console.Console, "say", say)
    monkeypatch.setattr(calculator, "calculate", slow)
    flags = (*waiting(("calculate", {"expression": "1"})), "--builtin-tool", "calculate", "--json")
    result = cli("run", model, *flags)
    assert (result.status, statuses(json.loads(result.out))) == (130, ["error"])
    assert "Running calculate…" in result.err


def test_a_choice_may_name_a_tool_with_its_server(run, file):
    entry = {"command": sys.executable, "args": mcp_server.config("one-tool").args}
    flags = ("--mcp-config", file({"mcpServers": {"a": entry, "b": entry}}))
    assert run("Go", *flags, "--tool-choice", "b/echo")["steps"][0]["name"] == "b_echo"


def test_a_whole_call_of_a_cut_reply_is_mentioned_beside_json(cli, babbler, file):
    entry = {"command": sys.executable, "args": mcp_server.config("one-tool").args}
    flags = ("--mcp-config", file({"a": entry}), "--tool-choice", "echo", "--max-steps", 1)
    command = ("run", babbler, "Go", "--json", "--seed", 1, "--context", 2048, *flags)
    length = json.loads(cli(*command).out)["generated_tokens"]
    result = cli(*command, "--max-tokens", length - 2)  # Within the closing marker.
    assert json.loads(result.out)["finish"] == "length"
    assert "cut short, so this call was not run: echo {}" in result.err


def test_a_tool_starts_only_once_that_is_on_the_disk(run, waiting, saved, database, monkeypatch):
    def status_on_disk(_expression):
        return saved(ChatReader(database).listing()[0].id)[-1].result.status

    def refuse(_store):
        raise StorageError("The disk is full.")

    flags = (*waiting(("calculate", {"expression": "1"})), "--builtin-tool", "all", "--save")
    monkeypatch.setattr(calculator, "calculate", status_on_disk)
    reply = run(*flags)
    assert saved(reply["chat"])[2].content == "unfinished"
    monkeypatch.setattr(Store, "sync", refuse)
    assert run(*flags)["steps"][0]["result"] == "This call was not run. The disk is full."


def test_our_calls_run_and_the_callers_are_returned(run, server, waiting, file):
    tools = file([WEATHER, {"name": "echo"}])
    prompt = run("Go", *server, "--tools", tools, "--show-prompt")["text"]
    assert '"echo"' in prompt
    assert '"test_echo"' in prompt
    calls = waiting(("weather", {"city": "Lyon"}), ("test_echo", {"text": "hi"}))
    reply = run(*server, "--tools", tools, *calls, "--allow-tool", "test/echo")
    assert ([it["id"] for it in reply["tool_calls"]], statuses(reply)) == (["c0"], ["ok"])


def test_a_call_is_required_of_the_first_reply_only(run):
    reply = run("Go", "--builtin-tool", "current_time", "--tool-choice", "required")
    assert (len(reply["steps"]), reply["text"]) == (1, "Done.")


def test_a_saved_chat_keeps_its_built_in_tools(run, saved):
    first = run("Go", "--builtin-tool", "current_time", "--save")
    assert saved(first["chat"])[1].tool_calls[0].server == "builtin"
    assert run("Again", "--chat", first["chat"])["steps"][0]["name"] == "current_time"
    off = run("Again", "--chat", first["chat"], "--builtin-tool", "none", "--show-prompt")
    assert "Get the date" not in off["text"]


def test_the_limit_ends_a_loop_and_an_empty_line_continues(cli, tmp_path, typing):
    endless = write_calling(tmp_path / "endless.gguf", then=None)
    flags = ("run", endless, "--builtin-tool", "current_time", "--max-steps", 2)
    result = cli(*flags, "Go", "--json")
    assert (len(json.loads(result.out)["steps"]), "limit of 2 steps" in result.err) == (2, True)
    typing("Go", "")
    said = cli(*flags).err
    assert (said.count("→ builtin: current_time"), said.count("limit of 2 steps")) == (4, 2)


def test_a_terminal_chat_takes_the_result_of_a_callers_tool(cli, model, tools, typing):
    typing("/result early", "Go", "/result Sunny")
    result = cli("run", model, *tools)
    assert (result.out, "No call" in result.err) == ('weather {"city": "Lyon"}\nDone.\n', True)


@pytest.fixture
def windows_server():
    """One with a single tool that takes no arguments, as the window leaves it after its review."""
    config, store = mcp_server.config("one-tool"), ServerStore()
    store.save(config)
    store.trust(config)
    (started := McpServer(config)).wait_until_ready(Cancel())
    started.close()


def test_grants_last_as_long_as_they_say(cli, model, typing, windows_server, monkeypatch):
    def questions(*lines, flags=()):
        typing(*lines)
        said = cli("run", model, *flags).err
        assert said.count("← ") == lines.count("Go") + ("--chat" in flags)  # One is in the recap.
        return said.count("wants to call")

    assert questions("/tools echo", "Go", "c", "Go", "/new", "Go", "o") == 2
    assert questions("/tools echo", "/save", "Go", "c") == 1
    [grant] = json.loads(cli("tools", "grants", "--json").out)
    assert questions("Go", "/new", "Go", "a", "/new", "Go", flags=("--chat", grant["chat"])) == 1
    with monkeypatch.context() as script:
        script.setattr(standard_input, "can_ask", lambda: False)
        assert "[declined]" in cli("run", model, "Go", "--chat", grant["chat"]).err
    assert (
        cli("tools", "withdraw", "echo", "--chat", grant["chat"][:4]).out == "Withdrew 1 grant.\n"
    )
    assert cli("tools", "grants").out.endswith("  test/echo  always\n")
    assert "Did you mean test/echo?" in cli("tools", "withdraw", "test/ecoh").err
    cli("tools", "withdraw", "--all")
    assert questions("Go", "d", flags=("--chat", grant["chat"])) == 1
    assert "test/echo" in cli("tools").out


def test_faulty_tools_are_named_and_the_others_still_work(cli, model, file):
    entry = {"command": sys.executable, "args": mcp_server.config("bad-tools").args}
    flags = ("--mcp-config", file({"mcpServers": {"x": entry}}), "--allow-tool", "echo", "--json")
    result = cli("run", model, "Go", *flags)
    assert result.status == 0, result.err
    assert statuses(json.loads(result.out)) == ["ok"]
    warnings = [line for line in result.err.splitlines() if "x: A tool is left out" in line]
    assert all(name in it for name, it in zip(mcp_server.BAD_SCHEMAS, warnings, strict=True))


def test_a_server_that_fails_is_a_warning_with_its_cause(cli, scripted, file):
    entry = {"command": sys.executable, "args": mcp_server.config("broken").args}
    result = cli("run", scripted("Hi"), "Go", "--mcp-config", file({"mcpServers": {"x": entry}}))
    assert (result.status, result.out) == (0, "Hi\n")
    assert "The server x did not start" in result.err
    assert "The key None is wrong" in result.err


@pytest.mark.parametrize(
    ("flag", "content", "more", "status", "message"),
    [
        ("--tools", [{"type": "function", "function": {}}], (), 1, "tools[0].function.name"),
        ("--tools", [WEATHER, WEATHER], (), 1, "Two tools are named weather"),
        ("--tools", {"mcpServers": {}}, (), 1, "goes with --mcp-config"),
        ("--tools", {"tools": [WEATHER]}, ("--tool-choice", "wether"), 1, "Did you mean weather?"),
        ("--tools", [], ("--tool-choice", "required"), 2, "needs --tools"),
        ("--tools", [], ("--max-steps", "0"), 2, "from 1 up"),
        ("--tools", [WEATHER], ("--allow-tool", "weather"), 0, "no tool that runs"),
        ("--messages", [{"role": "assistant", "tool_calls": [BROKEN]}], (), 0, "f is left out"),
        ("--mcp-config", {"mcpServers": {"x": {}}}, (), 1, "file: "),
    ],
)
def test_a_mistake_is_named(cli, model, file, flag, content, more, status, message):
    result = cli("run", model, "Go", flag, file(content), *more)
    assert (result.status, message in result.err) == (status, True), result.err
