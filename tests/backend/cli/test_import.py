import copy
import functools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fireside import Cancel, Document, Message, Template
from fireside.chats.database import Database
from fireside.chats.importing.report import Report
from fireside.chats.importing.run import Import
from fireside.chats.reader import ChatReader
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of
from fireside.chats.writer import ChatWriter
from fireside.values.errors import InputError
from tests import foreign_chats as foreign
from tests.foreign_chats import ASK, BEGAN, SAID, SHOWING, THOUGHT, TITLE, chatgpt_chat, save
from tests.helpers import greedy, save_chat

EXPORTS = Path(__file__).parents[2] / "released" / "imported" / "exports"
WITH_CALLS = Path(__file__).parents[1] / "chats" / "version_3" / "exports"
EVERY_FORMAT = [*foreign.TEXT_FORMATS, foreign.gpt4all]
SAVINGS = {
    "clean": {},
    "bom": {"encoding": "utf-8-sig"},
    "windows": {"encoding": "utf-8-sig", "newline": "\r\n"},
    "utf-16": {"encoding": "utf-16", "newline": "\r\n"},
    "cp1252": {"encoding": "cp1252"},
}


@pytest.fixture
def reader(database):
    return ChatReader(database)


def only_chat(reader):
    [listed] = reader.listing()
    record = reader.chat(listed.id)
    return record, reader.path(record.id, record.head), reader.tree(record.id)


@pytest.mark.parametrize("how", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize("write", foreign.TEXT_FORMATS)
def test_branches_times_titles_and_reasoning_are_kept(cli, reader, tmp_path, write, how):
    result = cli("import", write(tmp_path / "in", **how))
    assert (result.status, "fireside:" in result.err) == (0, False)
    assert result.out.startswith("Imported 1 chat.")
    record, showing, tree = only_chat(reader)
    assert (record.title, record.created) == (TITLE, BEGAN)
    assert [each.text for each in showing] == SHOWING
    assert [each.reasoning for each in showing] == ["", THOUGHT, "", ""]
    assert [each.text for each in tree if each.parent == showing[0].id] == [SAID[1][3], SAID[2][3]]
    if write is not foreign.lm_studio:  # It keeps no times for messages.
        assert [each.created - BEGAN for each in showing] == [0, 2, 3, 4]
    assert reader.search("first answer")


@pytest.mark.parametrize("version", [11, 12])
def test_gpt4all(cli, reader, tmp_path, version):
    assert cli("import", foreign.gpt4all(tmp_path / "in", version=version)).status == 0
    record, showing, _ = only_chat(reader)
    assert (record.title, record.created) == (TITLE, BEGAN)
    assert [each.text for each in showing] == SHOWING
    assert (THOUGHT in showing[1].reasoning, showing[1].setup["model"]) == (True, "Llama 3")


@pytest.mark.parametrize("write", EVERY_FORMAT)
@pytest.mark.parametrize("is_bare", [False, True])
def test_optional_fields_may_be_missing_and_a_second_import_adds_nothing(
    cli, reader, tmp_path, write, is_bare
):
    assert cli("import", write(tmp_path / "in", is_bare)).status == 0
    record, showing, _ = only_chat(reader)
    assert [each.text for each in showing] == SHOWING
    assert record.title == ("Wie geht’s?" if is_bare else TITLE)
    before = cli("export", "--all").out
    again = cli("import", write(tmp_path / "elsewhere", is_bare))
    assert again.out == "Imported 0 chats. 1 was here already.\n"
    assert cli("export", "--all").out == before


@pytest.mark.parametrize("write", [foreign.chatgpt, foreign.open_webui, foreign.gpt4all])
def test_the_name_of_a_file_does_not_matter(cli, tmp_path, write):
    renamed = write(tmp_path / "in").rename(tmp_path / "backup.txt")
    assert cli("import", renamed).out.startswith("Imported 1 chat.")


def test_a_later_export_adds_only_the_new_messages(cli, database, reader, tmp_path):
    cli("import", save(tmp_path / "a.json", [chatgpt_chat()]))
    record, _, _ = only_chat(reader)
    ChatWriter(database).rename(record.id, "Mine")
    longer = chatgpt_chat(said=(*SAID, ("q3", "a3", "user", "More", "")))
    assert "1 chat got new messages" in cli("import", save(tmp_path / "b.json", [longer])).out
    record, showing, tree = only_chat(reader)
    assert (record.title, [it.text for it in showing], len(tree)) == ("Mine", [*SHOWING, "More"], 6)


def test_a_message_that_was_deleted_here_comes_back_in_its_place(cli, database, reader, tmp_path):
    cli("import", source := foreign.chatgpt(tmp_path))
    record, showing, _ = only_chat(reader)
    ChatWriter(database).remove(record.id, showing[1])
    cli("import", source)
    assert sorted(it.text for it in only_chat(reader)[2]) == sorted(it[3] for it in SAID)
    assert [each.text for each in only_chat(reader)[1]] == SHOWING


def test_chats_without_ids_that_begin_alike_stay_apart(cli, tmp_path):
    def webui(name):
        return {
            "title": "New Chat",
            "history": {"messages": {name: {"role": "user", "content": "hi"}}},
        }

    original = foreign.lm_studio(tmp_path / "in") / "Work" / "1.conversation.json"
    save(original.with_name("2.json"), json.loads(original.read_text("utf-8")) | {"name": "Copy"})
    foreign.zipped(save(tmp_path / "in" / "webui.json", [webui("a"), webui("b")]))
    (tmp_path / "in" / "webui.json").unlink()
    assert cli("import", tmp_path / "in").out == "Imported 4 chats.\n"


def test_a_picture_leaves_a_trace_and_a_citation_none(cli, reader, tmp_path):
    said = (
        ("q", None, "user", {"asset_pointer": "x"}, ""),
        ("a", "q", "assistant", "A cat. \ue200cite\ue202turn0\ue201", ""),
    )
    assert (
        "picture or file (1)"
        in cli("import", save(tmp_path / "a.json", [chatgpt_chat(said=said)])).out
    )
    assert [it.text for it in only_chat(reader)[1]] == ["[left out: a picture or file]", "A cat."]


def test_a_backup_that_is_cut_off_gives_the_chats_before_the_cut(cli, tmp_path, monkeypatch):
    save_chat("Older", "a"), save_chat("Newer", "b")
    (tmp_path / "all.json").write_text(cli("export", "--all").out[:-50], "utf-8")
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "other"))
    result = cli("import", tmp_path / "all.json")
    assert (result.out, "all after chat 1" in result.err) == ("Imported 1 chat.\n", True)


def test_chats_of_one_moment_do_not_take_each_others_messages(cli, reader, tmp_path):
    chats = [chatgpt_chat(str(number), is_bare=True) for number in range(300)]
    cli("import", save(tmp_path / "a.json", chats))
    paths = [reader.path(it.id, reader.chat(it.id).head) for it in reader.listing()]
    assert [[node.text for node in path] for path in paths] == [SHOWING] * 300


def test_broken_chats_are_named_while_the_rest_come_in(cli, reader, tmp_path):
    circle = chatgpt_chat("2", "Circle", (("a", "b", "user", "x", ""), ("b", "a", "user", "y", "")))
    chats = [{"title": "No mapping"}, circle, chatgpt_chat(), 7, chatgpt_chat("3", "Cut")]
    path = save(tmp_path / "in" / "conversations.json", chats)
    path.write_bytes(path.read_bytes()[:-200])
    (path.parent / "2.conversation.json").write_text('{"name": "Ha')
    cut = foreign.gpt4all(path.parent)
    cut.write_bytes(cut.read_bytes()[:-9])
    result = cli("import", path.parent)
    assert (result.status, [each.title for each in reader.listing()]) == (0, [TITLE])
    for named in (
        "“No mapping”",
        "“Circle”",
        "chat 4",
        "all after chat 4",
        "2.conversation",
        cut.name,
    ):
        assert f"Skipped {named}" in result.err


def test_a_broken_line_of_jan_costs_only_that_message(cli, reader, tmp_path):
    lines = foreign.jan(tmp_path / "in") / "threads" / "t1" / "messages.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b'"id": "q2"', b'"id": q2') * 2)
    result = cli("import", lines.with_name("thread.json"))
    assert "2 damaged lines" in result.err
    assert [each.text for each in only_chat(reader)[1]] == [ASK, "Second answer", "Last answer"]
    assert only_chat(reader)[0].system == "Be brief."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no chats"),
        (b'[{"a": 1}]', "holds no chats"),
        (bytes(range(256)) * 9, "holds no chats"),
        (b"[" * 100_000, "holds no chats"),
        (b"PK\x03\x04 cut", "archive is damaged"),
        (b'{"format": "fireside", "version": 4, "chats": []}', "newer Fireside"),
        (None, "No such file"),
    ],
    ids=range(7),
)
def test_what_is_no_export_is_refused_with_its_cause(cli, tmp_path, content, message):
    if content is not None:
        (tmp_path / "x.json").write_bytes(content)
    result = cli("import", tmp_path / "x.json")
    assert (result.status, result.out, message in result.err) == (1, "", True)


def test_a_stopped_import_leaves_whole_chats_only(database, reader, tmp_path, monkeypatch):
    def insert(*arguments):
        inserted.append(real(*arguments))
        if len(inserted) == 12:
            raise KeyboardInterrupt

    inserted, real = [], ChatWriter._insert
    monkeypatch.setattr(ChatWriter, "_insert", insert)
    path = save(tmp_path / "a.json", [chatgpt_chat(str(number)) for number in range(5)])
    with pytest.raises(KeyboardInterrupt):
        Import(database, Report(), Cancel(), id).take(path)
    assert [len(reader.tree(each.id)) for each in reader.listing()] == [5, 5]
    assert database.value("SELECT count(*) FROM messages") == 10


def test_the_whole_library_comes_back_unchanged(cli, database, home, tmp_path, load, babbler):
    files = (Document("a.txt", "x\r\ny\u2028", "Page 2 has no text."),)
    record, nodes = save_chat("Ours", "Q", "A", system="S", pinned=True, draft=draft_of("d", files))
    reply = Node(
        Message("assistant", "B", parts=files, reasoning="r", pinned=True), parent=nodes[0].id
    )
    reply.end(load(babbler).reply("hi", sampling=greedy(3)))
    reply.setup = {"model": "m", "template": {"name": "t"}}
    ChatWriter(database).add(record, reply)
    ChatWriter(database).set_draft(ChatRecord(), draft_of("only a draft"), EMPTY_DRAFT)
    for write in EVERY_FORMAT:
        cli("import", write(tmp_path / write.__name__))
    exported = cli("export", "--all").out
    (tmp_path / "all.json").write_text(exported, "utf-8-sig", newline="\r\n")
    assert cli("import", tmp_path / "all.json").out == "Imported 0 chats. 9 were here already.\n"
    database.close()
    shutil.rmtree(home)
    assert cli("import", tmp_path / "all.json").out == "Imported 9 chats.\n"
    assert cli("export", "--all").out == exported


@pytest.mark.parametrize("template", ["mistral", "llama2", Template("%1\n%2")])
def test_an_imported_chat_suits_a_strict_template(cli, reader, tmp_path, load, babbler, template):
    said = (("a", None, "assistant", "Hi", ""), ("b", "a", "assistant", "Ho", THOUGHT))
    cli(
        "import",
        save(tmp_path / "a.json", [chatgpt_chat(said=(*said, ("c", "b", "user", ASK, "")))]),
    )
    messages = [node.message for node in only_chat(reader)[1]]
    assert "Ho" in load(babbler).prompt(messages, template=template).text


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"version": 4}, "is from a newer Fireside"),
        ({"version": "1"}, "its version must be a number"),
        (
            {"chats": [{"title": "T", "messages": [{"id": "1", "role": "user", "text": 3}]}]},
            "got `int` - at `$.messages[0].text`",
        ),
    ],
)
def test_an_export_that_cannot_be_read_says_why(cli, tmp_path, change, problem):
    path = save(tmp_path / "a.json", {"format": "fireside", "version": 1, "chats": []} | change)
    assert problem in cli("import", path).err


def test_a_later_fireside_reads_this_versions_export(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("fireside.chats.importing.own.JSON_VERSION", 3)
    chat = {"messages": [{"id": "1", "role": "user", "text": "hi"}]}
    path = save(tmp_path / "a.json", {"version": 1, "format": "fireside", "chats": [chat]})
    assert cli("import", path).out == "Imported 1 chat.\n"


def _places(value, path=()):
    yield path
    inside = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, each in inside:
        yield from _places(each, (*path, key))


@pytest.fixture
def documents(cli, tmp_path):
    cli("import", foreign.open_webui(tmp_path))
    cli("import", WITH_CALLS / "claude.json")
    paths = (
        *WITH_CALLS.glob("*.json"),
        foreign.open_webui(tmp_path),
        foreign.llama_cpp(tmp_path, True),
        foreign.claude(tmp_path).with_suffix(".json"),
        *(EXPORTS / name for name in ("open-webui.json", "qwen.json", "llama.json")),
        *EXPORTS.rglob("*conversation*.json"),
        foreign.lm_studio(tmp_path) / "Work" / "1.conversation.json",
    )
    texts = [cli("export", "--all").out, *(each.read_text("utf-8") for each in paths)]
    return [[chatgpt_chat()], *map(json.loads, texts)]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from([None, "", "q1", "\ud83d", -1, 1e300, 10**30, True, [], [1], {}]))
def test_whatever_one_field_holds_all_that_came_in_can_be_opened(documents, tmp_path, data, odd):
    document = copy.deepcopy(data.draw(st.sampled_from(documents)))
    *parents, last = data.draw(st.sampled_from(list(_places(document))[1:]))
    functools.reduce(lambda inner, key: inner[key], parents, document)[last] = odd
    (tmp_path / "odd.json").write_text(json.dumps(document))
    database, report = Database(None), Report()
    try:
        Import(database, report, Cancel(), id).take(tmp_path / "odd.json")
    except InputError:
        assert not report.outcomes
    reader = ChatReader(database)
    records = [reader.chat(row[0]) for row in database.rows("SELECT id FROM chats")]
    assert len(records) == report.outcomes["new"]
    for record in records:
        assert reader.path(record.id, record.head) or not record.draft.is_blank
    database.close()
