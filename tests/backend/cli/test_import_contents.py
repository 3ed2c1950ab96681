"""What each app's reader keeps besides plain messages."""

import json
import re
import shutil
from pathlib import Path

import pytest

from fireside import Cancel
from fireside.chats.importing import json_items
from fireside.chats.importing.message import LEFT_OUT
from fireside.chats.reader import ChatReader
from tests import foreign_chats as foreign
from tests.foreign_chats import chatgpt_chat, claude_message, save

EXPORTS = Path(__file__).parents[2] / "released" / "imported" / "exports"


@pytest.fixture
def imported(cli, database):
    """Import a path that holds one chat. Return its record, its messages and the summary."""

    def run(path):
        result, reader = cli("import", path), ChatReader(database)
        assert (result.status, "fireside:" in result.err) == (0, False)
        [record] = (reader.chat(row[0]) for row in database.rows("SELECT id FROM chats"))
        return record, reader.path(record.id, record.head), result.out

    return run


def files_of(node):
    return {each.name: each.text for each in node.message.documents}


def tool_uses(nodes):
    """Return each call's name and arguments, and the text of its result."""
    results = {it.message.result.call: it.text for it in nodes if it.role == "tool"}
    calls = [call for each in nodes for call in each.message.tool_calls]
    return [(each.name, each.arguments, results[each.id]) for each in calls]


def webui(*messages):
    entries = {
        str(at): {"parentId": str(at - 1), "role": "assistant", **each}
        for at, each in enumerate(messages)
    }
    return [{"id": "w", "chat": {"history": {"messages": entries}}}]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_chatgpt(imported, tmp_path, is_zipped):
    source = EXPORTS / "chatgpt"
    record, nodes, summary = imported(
        shutil.make_archive(tmp_path / "export", "zip", source) if is_zipped else source
    )
    assert [each.text for each in nodes] == [
        "Write a letter from this.",
        "**Letter**\n\nDear Ann, the honey is ready.\n\n"
        "Post it in Lyon. ([Post](https://example.org/post))",
        "Say when.",
        "**Letter**\n\nDear Ann, the honey will be ready in May.",
        "What is 6 times 7?",
        "",
        "42",
        "It is 42.",
        "",
        "A hive.",
    ]
    assert (record.system, record.pinned, record.archived) == ("I keep bees.\n\nBe brief.", 1, 1)
    assert record.folder.startswith("ChatGPT project ")
    assert files_of(nodes[0]) == {"notes.txt": "Forty jars.", "gone.pdf": LEFT_OUT}
    assert files_of(nodes[8]) == {"hive.png": LEFT_OUT}
    assert (nodes[1].reasoning, nodes[1].setup["model"]) == ("", "gpt-5")
    assert nodes[5].reasoning == "Sums\n\nUse Python."
    assert tool_uses(nodes) == [("python", {"code": "print(6 * 7)"}, "42")]
    assert (nodes[5].reasoning_seconds, "Left out: picture or file (2)." in summary) == (4, True)


@pytest.mark.parametrize(
    ("raw", "shown", "left_out"),
    [
        ("See \ue200url\ue202It\ue202https://a.org\ue201", "See [It](<https://a.org>)", ""),
        ('\ue200product_entity\ue202["turn0","Kettle"]\ue201', "Kettle", ""),
        ("\ue203Yes\ue204 【3†source】.", "Yes.", ""),
        ("Look \ue200image_group\ue202{}\ue201", "Look", "picture or file (1)"),
        ("Up \ue200finance\ue202turn0\ue201", "Up", "widget (1)"),
    ],
)
def test_chatgpts_markers(imported, tmp_path, raw, shown, left_out):
    chat = chatgpt_chat(said=[("a", None, "assistant", raw, "")])
    _, [reply], summary = imported(save(tmp_path / "a.json", [chat]))
    assert (reply.text, summary.partition("Left out: ")[2].strip(".\n")) == (shown, left_out)


@pytest.mark.parametrize("pattern", ["absent", "(", "(a{9999}){9999}"])
def test_a_change_to_the_canvas_that_does_not_fit_is_kept_as_a_call(imported, tmp_path, pattern):
    text = (EXPORTS / "chatgpt" / "conversations.json").read_text("utf-8")
    path = save(tmp_path / "a.json", json.loads(text.replace("is (ready)", pattern)))
    name, arguments, result = tool_uses(imported(path)[1])[0]
    assert (name, "in May" in str(arguments), result) == (
        "canmore.update_textdoc",
        True,
        "Updated.",
    )


def test_open_webui(imported):
    record, nodes, summary = imported(EXPORTS / "open-webui.json")
    assert [each.text for each in (nodes[3], nodes[7], nodes[9])] == [
        "Two minutes [1].\n\nSources:\n\n1. [Tea](<https://example.org/tea>)",
        "Four minutes.",
        "Three minutes.",
    ]
    assert tool_uses(nodes) == [("search", {"q": "tea"}, "2 min"), ("clock", {}, "240 s")]
    assert (nodes[1].reasoning, nodes[5].reasoning) == ("Look it up.", "Stronger.")
    assert "Steep briefly." in nodes[3].reasoning
    assert (nodes[1].setup["model"], nodes[1].reasoning_seconds) == ("qwen3", 3)
    assert files_of(nodes[0]) == {"teas.txt": "Sencha: 2 min", "picture or file": LEFT_OUT}
    assert record.folder.startswith("Open WebUI folder ")
    assert "Left out: tag (1), picture or file (1)." in summary


def test_a_reply_that_is_stored_twice_is_shown_once_and_neither_form_is_lost(imported, tmp_path):
    output = [{"type": "message", "content": [{"text": "New"}]}]
    chats = webui({"content": "New\n", "output": output}, {"content": "Old", "output": output})
    same, edited = imported(save(tmp_path / "a.json", chats))[1]
    assert (same.text, same.reasoning, edited.text) == ("New", "", "New")
    assert "Old" in edited.reasoning


def test_text_in_a_field_of_the_future_is_reported(cli, tmp_path):
    path = save(tmp_path / "a.json", webui({"content": "", "pieces": [{"text": "Hello"}]}))
    assert "Left out: content of an unknown kind (1)." in cli("import", path).out


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_qwen_chat(imported, tmp_path, is_wrapped):
    chats = json.loads((EXPORTS / "qwen.json").read_text("utf-8"))
    export = {"success": True, "request_id": "1", "data": chats} if is_wrapped else chats
    replies = imported(save(tmp_path / "a.json", export))[1][1::2]
    assert [(each.text, each.reasoning) for each in replies] == [
        ("Two cups.", "Ratio\n\nTwo to one."),
        ("A pinch.", "Taste."),
    ]


def test_jan(imported):
    record, (question, *steps), _ = imported(EXPORTS / "jan")
    assert (record.pinned, record.folder, question.text) == (True, "Home", "Add these up.")
    assert files_of(question) == {"costs.csv": "rent,500", "big, old.pdf": LEFT_OUT}
    assert (steps[0].reasoning, tool_uses(steps)) == ("Sum.", [("add", {"a": 500}, "500")])


@pytest.mark.parametrize("is_zipped", [False, True])
def test_lm_studio(imported, tmp_path, is_zipped):
    source = EXPORTS / "lmstudio"
    record, (question, *steps, reply), _ = imported(
        shutil.make_archive(tmp_path / "home", "zip", source) if is_zipped else source
    )
    assert (record.system, record.folder, record.draft.content) == (
        "Be brief.",
        "Work",
        "And back?",
    )
    assert files_of(question) == {"ticket.txt": "Seat 12"}
    assert tool_uses(steps) == [("trains", {"to": "Lyon"}, "09:10")]
    assert (reply.text, reply.created) == ("At nine.", foreign.BEGAN + 3)


def test_a_chat_cannot_attach_a_file_from_outside_its_apps_folder(imported, tmp_path):
    shutil.copytree(EXPORTS / "lmstudio", tmp_path / "in")
    (tmp_path / "private.txt").write_text("Private")
    [path] = (tmp_path / "in").rglob("*.conversation.json")
    path.write_text(path.read_text().replace("17 - 1.txt", "../../private.txt"))
    assert list(files_of(imported(path)[1][0]).values()) == [LEFT_OUT]


def test_llama_cpp_and_a_role_that_is_unknown(imported):
    record, nodes, _ = imported(EXPORTS / "llama.json")
    told = "**Message from narrator**\n\nA day passes."
    assert [each.text for each in nodes] == ["Rain?", "", "dry", "No.", told, "Now?", "Oui."]
    assert (record.system, tool_uses(nodes)) == (
        "Be brief.\n\nUse French.",
        [("forecast", {}, "dry")],
    )
    assert files_of(nodes[0]) == {"town.txt": "Lyon", "sky.png": LEFT_OUT}


def test_gpt4all(imported, database, tmp_path):
    record, nodes, _ = imported(foreign.gpt4all(tmp_path / "in", has_extras=True))
    assert tool_uses(nodes) == [("javascript_interpret", {"code": "1+1"}, "2")]
    assert files_of(nodes[0]) == {"my notes.txt": "Attached", "c": "g"}
    tree = ChatReader(database).tree(record.id)
    assert [it.text for it in tree if it.parent == nodes[4].id] == ["Last answer", "Better"]


def test_claudes_artifacts_follow_their_branch(imported, database, tmp_path):
    def call(**arguments):
        return {"type": "tool_use", "name": "artifacts", "input": {"id": "x", **arguments}}

    receipt = {
        "type": "tool_result",
        "name": "artifacts",
        "content": [{"type": "text", "text": "OK"}],
    }
    created = call(title="Sum", type="application/vnd.ant.code", language="python", content="a + b")
    edits = [call(old_str="a", new_str="x"), receipt, call(old_str="b", new_str="y")]
    messages = [
        claude_message(0, "a1", None, "assistant", [created, receipt]),
        claude_message(1, "a2", "a1", "assistant", [call(old_str="+", new_str="-")]),
        claude_message(2, "a3", "a1", "assistant", edits),
    ]
    record, _, _ = imported(save(tmp_path / "a.json", [{"uuid": "c", "chat_messages": messages}]))
    assert [(each.text, each.reasoning) for each in ChatReader(database).tree(record.id)] == [
        (f"**Sum**\n\n```python\n{code}\n```", "") for code in ("a + b", "a - b", "x + y")
    ]


def test_claudes_attachments_tools_sources_and_older_tags(imported, tmp_path):
    question = claude_message(0, "q", None, "human", []) | {
        "text": "Read these.",
        "attachments": [{"file_name": "a.txt", "extracted_content": "A"}],
        "files": [{"file_name": "a.txt"}, {"file_name": "b.png"}],
    }
    found = {"type": "knowledge", "title": "Bees", "url": "https://a.org"}
    tagged = '<antThinking>Plan</antThinking>Here: <antArtifact title="N" type="text/markdown">\n# Hi\n</antArtifact>'  # noqa: E501
    blocks = [
        {"type": "tool_use", "name": "web_search", "input": "bees"},
        {"type": "tool_result", "content": [found]},
        {"type": "text", "text": tagged, "citations": [{"details": {"url": "https://a.org"}}]},
    ]
    messages = [question, claude_message(1, "a", "q", "assistant", blocks)]
    path = save(tmp_path / "a.json", [{"chat_messages": messages}])
    _, (asked, *steps, reply), summary = imported(path)
    assert (asked.text, files_of(asked)) == ("Read these.", {"a.txt": "A", "b.png": LEFT_OUT})
    assert reply.text == "Here: \n**N**\n\n# Hi\n\nSources:\n\n1. [https://a.org](<https://a.org>)"
    assert tool_uses(steps) == [("web_search", {"input": "bees"}, "Bees\nhttps://a.org")]
    assert reply.reasoning == "Plan"
    assert "picture or file (1)" in summary


def test_claudes_project_becomes_a_chat_with_its_instructions_and_files(imported, tmp_path):
    docs = [{"filename": "a.md", "content": "A"}]
    project = {"uuid": "p", "name": "Bees", "prompt_template": "Be brief.", "docs": docs}
    starter = project | {"uuid": "s", "is_starter_project": True}
    record, [message], _ = imported(save(tmp_path / "projects.json", [project, starter]))
    assert (record.title, record.system, files_of(message)) == ("Bees", "Be brief.", {"a.md": "A"})


def test_claudes_memory(imported, tmp_path):
    memory = {"conversations_memory": "Keeps bees.", "project_memories": {"p": "Forty jars."}}
    _, [message], _ = imported(save(tmp_path / "memories.json", [memory]))
    assert message.text == "Keeps bees.\n\nForty jars."


@pytest.mark.parametrize("chunk", [1, 7, 64])
@pytest.mark.parametrize("is_list", [False, True])
def test_where_a_read_ends_does_not_matter(tmp_path, monkeypatch, chunk, is_list):
    monkeypatch.setattr(json_items, "_CHUNK", chunk)
    items = [{"a" * at: [-1.5e-7, True, None, 'é"\\😀\n'], "b": 10**at} for at in range(40)]
    path = tmp_path / "a.json"
    path.write_text(json.dumps(items) if is_list else "\n".join(map(json.dumps, items)))
    with json_items.open_json(path, Cancel()) as source:
        assert source.skip(re.compile(r"\[")) == is_list
        assert list(source.items() if is_list else source.objects()) == items
        assert source.share > 0.9


def test_lm_studios_step_of_an_unknown_type_is_read(imported, tmp_path):
    [source] = EXPORTS.rglob("*.conversation.json")
    chat = json.loads(source.read_text("utf-8").replace("contentBlock", "newerBlock"))
    assert imported(save(tmp_path / "a.json", chat))[1][-1].text == "At nine."


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_json_lines_may_end_in_any_way(imported, tmp_path, newline):
    nodes = imported(foreign.llama_cpp(tmp_path, newline=newline))[1]
    assert [each.text for each in nodes] == foreign.SHOWING
