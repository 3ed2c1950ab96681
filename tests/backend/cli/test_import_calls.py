"""Importing and exporting tool calls and their results.

Commit 32b3c66, which kept calls as reasoning, wrote `chats/version_3/chats.db` and its export.
It had imported `version_3/exports`, one chat as each app stores it, and `released/imported`.
"""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.database import Database, database_path
from fireside.chats.importing.tool_use import NO_RESULT
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node, duplicate
from fireside.chats.writer import ChatWriter
from fireside.values.messages import Message
from fireside.values.tool_history import waiting_calls, well_paired
from fireside.values.tools import CutCall, ToolCall
from tests.backend.cli.test_import_again import EXPORTS as RELEASED
from tests.backend.cli.test_import_again import by_title, library
from tests.backend.cli.test_import_contents import webui
from tests.foreign_chats import claude_message, save

VERSION_3 = Path(__file__).parents[1] / "chats" / "version_3"
EXPORTS = VERSION_3 / "exports"
APPS = ("ChatGPT", "Claude", "Jan", "LM Studio", "Open WebUI", "Open WebUI in text", "llama.cpp")
MARKUP = "```\n![x](https://a.org/x.png) <img src='https://a.org/y.png'></pre><script>"
CALL = ToolCall("c1", "<b>fetch</b>", {"page": MARKUP, "é": [1, None]}, server="![s](//a.org)")


@pytest.fixture
def version_3(home):
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(VERSION_3 / "chats.db", database_path())


def showing(title):
    with closing(Database(database_path())) as database:
        record = by_title()[title][0]
        return ChatReader(database).path(record.id, record.head)


def change(action):
    with closing(Database(database_path())) as database:
        action(ChatWriter(database))


def save_messages(*messages):
    chat, parent = ChatRecord(title="Mine"), None
    ChatSetup(tools=("builtin/calculate", "web/fetch")).write_to(chat)
    for number, message in enumerate(messages, 1):
        node = Node(message, id=number, parent=parent)
        change(lambda writer, node=node: writer.add(chat, node))
        parent = node.id
    return chat


def save_every_status():
    results = (Message.result_of(CALL, MARKUP, it) for it in ("ok", "error", "declined"))
    return save_messages(
        Message("user", "Go"),
        Message("assistant", "Fetching.", parts=[CALL] * 4),
        *results,
        Message.result_of(CALL, "", "unfinished"),
        Message("assistant", "", parts=[CutCall("fetch", '{"page": "<i')]),
    )


@pytest.mark.parametrize("app", APPS)
def test_each_call_has_its_own_result_and_the_text_keeps_its_place(cli, app):
    cli("import", EXPORTS)
    messages = [each.message for each in showing(app)]
    results = {it.result.call: (it.content, it.result.status) for it in messages if it.result}
    calls = [call for each in messages for call in each.tool_calls]
    failure = "error" if app in ("Claude", "Jan") else "ok"  # The others do not mark it.
    assert [(it.name, it.arguments["city"], *results[it.id]) for it in calls] == [
        ("forecast", "Lyon", "dry", "ok"),
        ("forecast", "Oz", "No such city", failure),
        ("forecast", "Lyon", NO_RESULT, "unfinished"),
    ]
    assert {it.server for it in calls} == {"meteo" if app in ("Claude", "LM Studio") else ""}
    assert [it.content for it in messages if it.role == "assistant" and it.content] == [
        "I will look.",
        "Lyon is dry.",
        "Once more.",
    ]
    assert (messages[1].content, [it.reasoning for it in messages if it.reasoning]) == (
        "I will look.",
        ["Two calls."],
    )
    assert (well_paired(messages), waiting_calls(messages)) == (messages, ())


@pytest.mark.usefixtures("version_3")
def test_the_database_from_before_calls_exports_what_it_did(cli):
    assert cli("export", "--all").out == (VERSION_3 / "export.json").read_text("utf-8")


@pytest.mark.usefixtures("version_3")
def test_calls_that_were_imported_as_reasoning_become_what_a_new_import_gives(
    cli, tmp_path, monkeypatch
):
    assert (
        cli("import", EXPORTS).out
        == "Imported 0 chats. 7 chats got what an earlier import missed.\n"
    )
    assert "new messages" not in cli("import", RELEASED).out
    exported, mended = cli("export", "--all").out, library()
    (tmp_path / "all.json").write_text(exported, "utf-8")
    for again in (EXPORTS, RELEASED, VERSION_3 / "export.json", tmp_path / "all.json"):
        assert re.fullmatch(r"Imported 0 chats. \d+ were here already.\n", cli("import", again).out)
    assert cli("export", "--all").out == exported
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    cli("import", EXPORTS), cli("import", RELEASED)
    for name, (_, texts, paths) in library().items():
        assert mended[name][1] == texts
        assert sorted(mended[name][2], key=repr) == sorted(paths, key=repr)


@pytest.mark.usefixtures("version_3")
@pytest.mark.parametrize("app", APPS)
def test_what_was_written_here_follows_the_last_step_of_a_reply(cli, app):
    record = by_title()[app][0]
    question = Node(Message("user", "Mine"), parent=record.head)
    change(lambda writer: writer.add(record, question))
    change(lambda writer: writer.set_pinned(record.head, True))
    cli("import", EXPORTS)
    *_, call, result, own = showing(app)
    assert (call.pinned, result.text, own.id) == (True, NO_RESULT, question.id)


@pytest.mark.usefixtures("version_3")
def test_a_reply_that_was_continued_here_stays_one_message(cli):
    record, reply = by_title()["Claude"][0], showing("Claude")[1]
    reply.setup = {"model": "mine"}
    change(lambda writer: (writer.append(reply.id, " More.", ""), writer.update(record.id, reply)))
    cli("import", EXPORTS)
    assert "here already" in cli("import", EXPORTS / "claude.json").out
    _, texts, paths = by_title()["Claude"]
    assert (texts[1], len(paths)) == ("I will look.\n\nLyon is dry. More.", len(texts))


def test_a_result_that_a_later_export_holds_becomes_the_version_that_shows(cli, tmp_path):
    cli("import", EXPORTS / "claude.json")
    [chat] = json.loads((EXPORTS / "claude.json").read_text("utf-8"))
    late = {"type": "tool_result", "tool_use_id": "x", "content": "wet"}
    chat["chat_messages"][-1]["content"].append(late)
    cli("import", save(tmp_path / "a.json", [chat]))
    _, texts, paths = by_title()["Claude"]
    assert (texts[-2:], len(paths)) == (["Once more.", "wet"], len(texts) + 1)


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        (None, {}),
        ('{"a": ', {"input": '{"a": '}),
        ('{"a": NaN}', {"input": '{"a": NaN}'}),
        ([1], {"input": [1]}),
    ],
)
def test_arguments_that_are_no_object_are_kept(cli, tmp_path, given, arguments):
    output = [{"type": "function_call", "name": "my tool", "arguments": given}]
    cli("import", save(tmp_path / "a.json", webui({"output": output})))
    [call] = showing("")[0].message.tool_calls
    assert (call.name, call.arguments) == ("my_tool", arguments)


def test_a_result_without_its_call_is_kept_as_reasoning(cli, tmp_path):
    blocks = [
        {"type": "tool_use", "id": "a", "name": "clock", "input": {}},
        {"type": "tool_result", "tool_use_id": "b", "content": "Saved"},
    ]
    chat = {"name": "T", "chat_messages": [claude_message(0, "m", None, "assistant", blocks)]}
    cli("import", save(tmp_path / "a.json", [chat]))
    assert [(it.text, it.reasoning) for it in showing("T")[1:]] == [
        (NO_RESULT, ""),
        ("", "[Tool result]\nSaved"),
    ]


def test_our_json_comes_back_unchanged_and_only_calls_need_version_2(cli, tmp_path, monkeypatch):
    cli("import", RELEASED / "qwen.json")
    chat = save_every_status()
    exported, before = cli("export", "--all").out, by_title()
    alone = [cli("export", it, "--format", "json").out for it in (chat.id, before["Rice"][0].id)]
    assert [json.loads(it)["version"] for it in (exported, *alone)] == [2, 2, 1]
    (tmp_path / "all.json").write_text(exported, "utf-8")
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    cli("import", tmp_path / "all.json")
    assert (cli("export", "--all").out, by_title()["Mine"][2]) == (exported, before["Mine"][2])


@pytest.mark.parametrize("has_hidden_result", [False, True])
def test_a_call_that_waited_when_it_was_exported_does_not_wait_after_an_import(
    cli, tmp_path, monkeypatch, has_hidden_result
):
    later = [Message.result_of(CALL, "Done")] * has_hidden_result
    chat = save_messages(Message("user", "Go"), Message("assistant", "", parts=[CALL]), *later)
    change(lambda writer: writer.set_head(chat.id, 2))
    (tmp_path / "all.json").write_text(cli("export", "--all").out, "utf-8")
    cli("import", tmp_path / "all.json")
    assert waiting_calls([each.message for each in showing("Mine")]) == (CALL,)
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    cli("import", tmp_path / "all.json")
    assert "here already" in cli("import", tmp_path / "all.json").out
    assert showing("Mine")[2].message == Message.result_of(CALL, NO_RESULT, "unfinished")


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ({"role": "tool"}, "lacks its `result`"),
        ({"role": "user", "tool_calls": [{"id": "", "name": "f", "arguments": {}}]}, "not a reply"),
        ({"role": "tool", "result": {"call": "", "name": "", "status": "allowed"}}, ".status`"),
    ],
)
def test_a_call_or_a_result_that_is_out_of_place_is_named(cli, tmp_path, message, problem):
    chats = [{"messages": [{"id": 1, **message}]}]
    path = save(tmp_path / "a.json", {"format": "fireside", "version": 2, "chats": chats})
    assert problem in cli("import", path).err


def test_markdown_shows_calls_and_results_as_text(cli):
    tokens = MarkdownIt().parse(cli("export", save_every_status().id).out)
    inline = [each for token in tokens for each in token.children or ()]
    assert {each.type for each in inline} == {"text"}
    assert [each.content for each in inline][5:] == [
        *["Call to <b>fetch</b> on ![s](//a.org)"] * 4,
        "Result of <b>fetch</b>",
        "Error from <b>fetch</b>",
        "Not run: <b>fetch</b>",
        "No result from <b>fetch</b>",
        "Reply",
        "Call to fetch, not run. It was cut short.",
    ]
    blocks = [each.content.removesuffix("\n") for each in tokens if each.type == "fence"]
    assert (json.loads(blocks[0]), blocks[4], blocks[-1]) == (
        CALL.arguments,
        MARKUP,
        '{"page": "<i',
    )


def test_html_shows_calls_and_results_as_text(cli):
    page = cli("export", save_every_status().id, "--format", "html").out
    assert not any(tag in page for tag in ("<img", "<script", "<b>", "<i<"))
    assert page.count("&lt;script&gt;") == 7
    for heading in ("Call to", "Result of", "Error from", "Not run:", "No result from"):
        assert f"<summary>{heading} &lt;b&gt;fetch" in page


def test_a_copy_of_a_chat_has_its_calls_and_results(database):
    chat = save_every_status()
    nodes = ChatReader(database).tree(chat.id)
    copy, copied = duplicate(chat, nodes)
    ChatWriter(database).add_tree(copy, copied)
    assert [it.message for it in ChatReader(database).tree(copy.id)] == [it.message for it in nodes]
