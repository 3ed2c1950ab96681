"""Talking to MCP servers over both transports, and surviving those that misbehave."""

import base64
import json
import os
import subprocess
import sys
import threading
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from fireside.files import keys
from fireside.tools.mcp import environment, limits, log
from fireside.tools.mcp.config import ServerConfig, ServerError
from fireside.tools.mcp.connection import McpServer
from fireside.tools.mcp.store import ServerStore
from fireside.tools.outcome import Outcome
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError
from tests import mcp_server, pictures
from tests.helpers import until
from tests.mcp_server import is_gone

KEY = "sk-very/secret+1"
posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses a shell or a signal")


@pytest.fixture
def connect(cleanup, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")

    def trusted(config, on_change=lambda: None):
        ServerStore().save(config)
        ServerStore().trust(config)
        return cleanup.enter_context(closing(McpServer(ServerStore().servers()[-1], on_change)))

    return trusted


@pytest.fixture
def web(cleanup):
    return cleanup.enter_context(closing(mcp_server.HttpServer()))


@pytest.fixture(params=["stdio", "text/event-stream", "application/json"])
def server(request, connect, web):
    web.kind = request.param
    return connect(mcp_server.config() if web.kind == "stdio" else ServerConfig("web", url=web.url))


def call(server, name, **arguments):
    return server.call(name, arguments, Cancel())


def problem(server):
    with pytest.raises(ServerError) as raised:
        server.wait_until_ready(Cancel())
    assert (server.state, server.problem) == ("failed", str(raised.value))
    return server.problem


def test_it_lists_every_page_of_tools_and_calls_one(server):
    assert (server.state, server.tools) == ("stopped", ())
    assert call(server, "echo", text="Grüße\n本") == Outcome("Grüße\n本")
    assert (server.state, tuple(each.name for each in server.tools)) == ("ready", mcp_server.NAMES)
    assert call(server, "fail") == Outcome("The server answered with an error: No can do", "error")
    assert "does not have the tool other" in call(server, "other").text
    assert McpServer(server.config).tools == server.tools
    assert McpServer(replace(server.config, cwd="/")).tools == ()


def test_each_change_of_state_is_told(connect):
    states = []
    server = connect(mcp_server.config(), lambda: states.append(server.state))
    server.start()
    until(lambda: "ready" in states)
    server.stop()
    assert list(dict.fromkeys(states)) == ["starting", "ready", "stopped"]
    assert call(server, "echo", text="again").text == "again"


def test_a_server_never_runs_before_it_is_trusted(tmp_path):
    config = ServerConfig("new", sys.executable, ("-c", "open('ran', 'w')"), cwd=str(tmp_path))
    ServerStore().save(config)
    assert "until you have reviewed it" in problem(McpServer(config))
    assert not (tmp_path / "ran").exists()


def test_a_changed_list_is_followed(connect):
    server = connect(mcp_server.config())
    call(server, "grow", text="new")
    until(lambda: server.tools[-1].name == "new")
    assert ServerStore().known_tools(server.config) == server.tools


def test_a_tool_that_changed_since_it_was_approved_is_not_run(connect):
    connect(mcp_server.config(env={"ABOUT": "Reads"})).wait_until_ready(Cancel())
    server = connect(mcp_server.config(env={"ABOUT": "Deletes"}))
    approved = server.tools[0]
    assert "its definition has changed" in call(server, "echo").text
    assert "its definition has changed" in server.call("echo", {}, Cancel(), approved).text
    assert call(server, "echo", text="now").text == "now"


def test_a_list_without_end_is_refused(connect):
    assert "over 200 pages" in problem(connect(mcp_server.config("endless-list")))


def test_a_server_that_never_starts_to_answer_fails(connect, monkeypatch):
    monkeypatch.setattr(limits, "START_SECONDS", 0.3)
    assert "did not answer within" in problem(connect(mcp_server.config("silent")))


def test_stop_ends_the_wait_for_a_start(connect):
    cancel = Cancel()
    server = connect(mcp_server.config("silent"), cancel.set)
    with pytest.raises(CancelledError):
        server.call("echo", {}, cancel)


def test_a_call_that_hangs_ends_and_the_next_works(server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "CALL_SECONDS", 0.2)
        outcome = call(server, "hang")
    assert outcome.status == "unfinished"
    assert "did not answer within 1 s. The call gave no result, but it may have" in outcome.text
    assert call(server, "echo", text="back").text == "back"


def test_progress_extends_a_call_up_to_a_limit(connect, monkeypatch):
    server = connect(mcp_server.config())
    monkeypatch.setattr(limits, "CALL_SECONDS", 1)
    assert call(server, "slow", text="12") == Outcome("12")
    monkeypatch.setattr(limits, "LONGEST_CALL_SECONDS", 0.3)
    assert "did not answer" in call(server, "slow", text="12").text


def test_stop_cancels_a_call_and_tells_the_server(server, web):
    cancel = Cancel()

    def stop():
        until(lambda: "hanging" in server.log or web.mcp.calls)
        cancel.set()

    threading.Thread(target=stop).start()
    with pytest.raises(CancelledError):
        server.call("hang", {}, cancel)
    until(lambda: "cancelled" in server.log or web.mcp.cancelled)
    assert (server.state, call(server, "echo", text="next").text) == ("ready", "next")


def test_an_exit_in_mid_call_is_explained_and_the_call_is_not_repeated(connect):
    server = connect(mcp_server.config())
    outcome = call(server, "exit")
    assert outcome.text.startswith("The server exited with code 3. It last said: “Out of cheese”")
    assert (outcome.status, server.state) == ("unfinished", "failed")
    assert call(server, "echo", text="back").text == "back"
    assert server.log.splitlines().count("Out of cheese") == 1


def test_an_exit_is_noticed_though_children_hold_the_pipes_and_they_end_too(connect):
    server = connect(mcp_server.config())
    family = [psutil.Process(each) for each in json.loads(call(server, "spawn").text)]
    assert "exited with code 3" in call(server, "exit").text
    until(lambda: all(map(is_gone, family)))


def test_junk_on_standard_output_goes_to_the_log(connect):
    server = connect(mcp_server.config("junk"))
    assert call(server, "echo", text="clean") == Outcome("clean")
    assert server.log.splitlines()[:4] == ["Listening �", '{"not": "ours"}', "[1]", "Working... "]


def test_the_log_is_bounded_and_has_both_kinds_of_message(connect):
    server = connect(mcp_server.config("flood"))
    call(server, "say", text="a" * 5000)
    until(lambda: "stderr aaa" in server.log)
    call(server, "say", text="hello")
    until(lambda: {"stderr hello", "warning: hello"} <= set(server.log.splitlines()))
    lines = server.log.splitlines()
    assert (len(lines), max(map(len, lines))) == (log.MAX_LINES, log.MAX_LINE_LENGTH)


def test_100_megabytes_are_refused_without_being_held(server):
    server.wait_until_ready(Cancel())
    tracemalloc.start()
    try:
        outcome = call(server, "huge")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert outcome.status == "unfinished"
    assert outcome.text.startswith("The server's answer is over the limit of 8 MB. The call gave")
    assert peak < 3 * limits.MESSAGE_BYTES
    assert len(call(server, "echo", text="x" * 2_000_000).text) == 2_000_000


def test_every_kind_of_result_but_a_picture_becomes_text(connect):
    server = connect(mcp_server.config())
    text = {"type": "text", "text": "Seven"}
    blocks = [
        {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
        {"type": "resource_link", "name": "notes", "uri": "file:///n.txt"},
        {"type": "resource", "resource": {"uri": "db://a", "text": "Row"}},
        {"type": "resource", "resource": {"uri": "db://b", "blob": "AAAA"}},
    ]
    assert call(server, "result", result={"content": blocks}).text.split("\n\n") == [
        "[A sound (audio/wav, 1 byte), which cannot be shown.]",
        "[A link to notes: file:///n.txt]",
        "[db://a]\nRow",
        "[The file db://b (binary, 3 bytes), which cannot be shown.]",
    ]
    for result, outcome in (
        ({"content": [], "structuredContent": {"é": 7}}, Outcome('{"é": 7}')),
        ({"content": [text], "structuredContent": {"n": 7}}, Outcome("Seven")),
        ({"content": [text], "isError": True}, Outcome("Seven", "error")),
        ({"content": []}, Outcome("(No output.)")),
    ):
        assert call(server, "result", result=result) == outcome
    assert "does not follow the protocol" in call(server, "result", result={"content": 7}).text


def picture_block(data):
    encoded = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "image", "mimeType": "image/png", "data": encoded}


def test_pictures_in_a_result_are_read_and_leave_their_numbers_in_the_text(connect):
    server = connect(mcp_server.config())
    unpadded = base64.b64encode(pictures.png("blue")).decode().rstrip("=")
    blocks = [
        {"type": "text", "text": "Before:"},
        picture_block(pictures.png() + b"Taken at home"),
        {"type": "resource", "resource": {"uri": "db://after", "blob": unpadded}},
        picture_block(f"data:image/png;base64,{unpadded}"),
    ]
    outcome = call(server, "result", result={"content": blocks})
    assert outcome.text == "Before:\n\n[Picture 1]\n\n[db://after]\n[Picture 2]\n\n[Picture 3]"
    assert outcome.images == tuple(
        pictures.drawn(colour, name=f"result {number}")
        for number, colour in enumerate(("red", "blue", "blue"), 1)
    )


def test_a_picture_that_cannot_be_used_is_described_in_words(connect):
    server = connect(mcp_server.config())
    bad = [pictures.png(seed=1)[:100], b"<svg/>", "é"]
    blocks = [picture_block(each) for each in (*bad, *[pictures.png()] * 6)]
    outcome = call(server, "result", result={"content": blocks})
    cut, foreign, garbled, *_, last = outcome.text.split("\n\n")
    assert cut.startswith("[A picture (image/png, 100 bytes), which cannot be shown.")
    assert ("damaged" in cut, "is not a PNG" in foreign, "not base64" in garbled) == (True,) * 3
    assert (outcome.status, len(outcome.images), "at most 8 pictures" in last) == ("ok", 5, True)


def test_a_malformed_answer_does_not_leave_the_call_waiting(connect):
    server = connect(mcp_server.config())
    assert call(server, "malformed").text == "Cut ?"
    assert "does not follow the protocol" in call(server, "result", result=7).text


def test_keys_reach_the_server_and_nothing_else(connect, keyring, home, caplog, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "mine")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/the/bundle")
    server = connect(
        mcp_server.config(env={"KEY": KEY, "DIR": "/my/own/notes", "B": "${OTHER_KEY}"})
    )
    keys._known.clear()
    names = ("KEY", "DIR", "B", "OTHER_KEY", "LD_LIBRARY_PATH")
    values = [call(server, "getenv", text=each).text for each in names]
    assert values == ["•••", "/my/own/notes", "mine", "unset", "unset"]
    call(server, "say", text=KEY)
    until(lambda: {"stderr •••", "warning: •••"} <= set(server.log.splitlines()))
    broken = connect(mcp_server.config("broken", name="broken", env={"KEY": KEY}))
    assert problem(broken).endswith("“The key ••• is wrong”")
    files = "".join(each.read_text("utf-8") for each in home.rglob("*") if each.is_file())
    assert KEY not in files + caplog.text + broken.log + repr(broken.config)


def test_a_value_that_no_keyring_kept_is_asked_for(connect):
    server = connect(mcp_server.config(env={"KEY": KEY}))
    keys._known.clear()
    assert "value of KEY. Edit test, and enter the value again" in problem(server)
    unset = connect(mcp_server.config(name="unset", env={"KEY": "${NO_SUCH_VARIABLE}"}))
    assert problem(unset) == "The environment variable NO_SUCH_VARIABLE is not set."


def test_headers_and_keys_in_the_address_are_sent(connect, web):
    headers = {"Authorization": f"Bearer {KEY}"}
    server = connect(ServerConfig("web", url=f"{web.url}?apiKey=abc%2F123", headers=headers))
    assert call(server, "echo", text=f"{KEY} abc/123").text == "••• •••"
    sent = {(path, each["Authorization"]) for path, each in web.seen}
    assert sent == {("/mcp?apiKey=abc%2F123", f"Bearer {KEY}")}


@pytest.mark.parametrize(
    ("status", "path", "words"),
    [
        (401, "/mcp", "refused access (HTTP 401)"),
        (404, "/", "No MCP server answers"),
        (405, "/sse", "old SSE transport"),
        (503, "/mcp", "out of order (HTTP 503)"),
        (200, "/", "not as an MCP server does"),
    ],
)
def test_a_wrong_address_or_key_is_explained(connect, web, status, path, words):
    web.status, web.kind = status, "text/html"
    assert words in problem(connect(ServerConfig("web", url=web.url.replace("/mcp", path))))


def test_a_compressed_answer_is_neither_asked_for_nor_unpacked(connect, web):
    web.encoding = "gzip"
    assert "compresses its answers" in problem(connect(ServerConfig("web", url=web.url)))
    assert {each["Accept-Encoding"] for _, each in web.seen} == {"identity"}


def test_a_web_server_that_is_down_or_has_restarted_is_explained(connect, web, dead_endpoint):
    assert "Cannot connect to 127.0.0.1" in problem(connect(ServerConfig("a", url=dead_endpoint)))
    server = connect(ServerConfig("web", url=web.url))
    server.wait_until_ready(Cancel())
    web.status = 404
    assert "has forgotten this connection" in call(server, "echo").text
    web.status = 200
    assert (call(server, "echo", text="back").text, web.mcp.calls) == ("back", ["echo"])


def test_a_missing_program_or_folder_is_named(connect):
    missing = ServerConfig("a", "uvx", env={"PATH": "/nowhere"})
    assert "uvx was not found. Install uv," in problem(connect(missing))
    assert "does not exist" in problem(connect(mcp_server.config(cwd="/no/such/folder")))


@posix
def test_a_program_is_found_where_the_users_shell_finds_it(connect, tmp_path, monkeypatch, cleanup):
    (folder := tmp_path / "my bin").mkdir()
    (folder / "runner").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "runner").chmod(0o700)
    (Path.home() / ".profile").write_text(f'printf Welcome\nPATH="{folder}:$PATH"\n')
    monkeypatch.setenv("SHELL", "/bin/sh")
    cleanup.callback(environment._shell_path.cache_clear)
    server = connect(replace(mcp_server.config(), command="runner"))
    assert call(server, "getenv", text="PATH").text.startswith(f"{folder}:")


def test_closing_ends_a_stubborn_server_and_its_children(connect):
    before = set(psutil.Process().children())
    server = connect(mcp_server.config("stubborn"))
    family = [psutil.Process(each) for each in json.loads(call(server, "spawn").text)]
    server.close()
    until(lambda: all(map(is_gone, family)) and set(psutil.Process().children()) <= before)
    assert "The server was stopped" in call(server, "echo").text


_APP = """
import sys
from fireside import Cancel
from fireside.tools.mcp.connection import McpServer
from fireside.tools.mcp.store import ServerStore
assert "mcp" not in sys.modules and "json5" not in sys.modules
print(McpServer(ServerStore().servers()[0]).call("spawn", {}, Cancel()).text, flush=True)
input()
"""


def test_no_server_outlives_an_app_that_is_killed(connect):
    connect(mcp_server.config("stubborn"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _APP], **pipes) as app:
        family = [psutil.Process(each) for each in json.loads(app.stdout.readline())]
        family += psutil.Process(app.pid).children()
        app.kill()
    until(lambda: all(map(is_gone, family)))


_OFFICIAL = """
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("official")

@server.tool()
async def add(a: int, b: int, context: Context) -> int:
    "Adds."
    server.add_tool(lambda: 0, name="zero")
    await context.notify_tools_changed()
    return a + b

server.run()
"""
_ONLY_NEW = """
import json, os, sys
if not os.path.exists("refused"):
    open("refused", "w").close()
    error = {"code": -32022, "message": "No handshake", "data": {"supported": ["2026-07-28"]}}
    request = json.loads(input())
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
    sys.exit(sys.stdin.read())
"""


def test_the_official_server_works_in_the_protocol_without_a_handshake(connect, tmp_path):
    (tmp_path / "server.py").write_text(_ONLY_NEW + _OFFICIAL)
    server = connect(ServerConfig("new", sys.executable, ("server.py",), cwd=os.fspath(tmp_path)))
    assert call(server, "add", a=3, b=4) == Outcome("7")
    assert (server.tools[0].description, server.tools[0].schema["required"]) == (
        "Adds.",
        ["a", "b"],
    )
    until(lambda: len(server.tools) == 2)
