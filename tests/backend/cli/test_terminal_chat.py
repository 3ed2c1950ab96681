"""The commands of a terminal chat. `test_process.py` has one on a real terminal."""

import signal

import pytest

from fireside import Message
from fireside.chats.chat_setup import ChatSetup
from fireside.chats.reader import ChatReader
from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter
from fireside.cli import standard_input
from fireside.cli.conversation import Conversation
from tests.helpers import save_chat


@pytest.fixture
def chat(cli, scripted, monkeypatch):
    """Type the lines, and then Ctrl-D. A function among them is called while the prompt waits."""

    def type_lines(*lines, flags=()):
        def next_line(_prompt):
            for line in remaining:
                if not callable(line):
                    return line
                line()
            raise EOFError

        remaining = iter(lines)
        monkeypatch.setattr("builtins.input", next_line)
        monkeypatch.setattr(standard_input, "is_terminal", lambda: True)
        result = cli("run", scripted("Hello"), *flags)
        assert result.status == 0, result.err
        return result

    return type_lines


@pytest.fixture
def saved(database):
    """Return each saved chat's record and showing branch, oldest first."""
    reader = ChatReader(database)

    def read():
        records = [reader.chat(each.id) for each in reversed(reader.listing())]
        return [(each, reader.path(each.id, each.head)) for each in records]

    return read


def texts(nodes):
    return [node.text for node in nodes]


def test_help_lists_every_command_and_nothing_is_saved_unasked(chat, saved):
    result = chat("/help", "hi", "/exit", "never read")
    for name in ("help", "model", "system", "attach", "retry", "save", "new"):
        assert f"\n/{name} " in result.err
    assert (result.out, saved()) == ("Hello\n", [])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("/retyr", "Did you mean /retry?"),
        ("/modl big", "Did you mean /model?"),
        ("/save1", "Did you mean /save?"),
        ("/dance", "/help lists them"),
        ("/new idea: a hat", "takes nothing after it"),
        ("/retry", "no message to answer"),
        ("/attach", "Give a file"),
        ("/attach gone.txt", "Cannot read"),
    ],
)
def test_a_mistaken_command_is_not_sent(chat, saved, line, said):
    result = chat(line, flags=["--save"])
    assert (said in result.err, result.out, saved()) == (True, "", [])


def test_a_message_may_begin_with_a_slash(chat, saved):
    lines = ["/etc/hosts is what?", "// a comment", "/* another */", "/no_think hi", " /retry"]
    chat(*lines, '"""', "/help", '"""', flags=["--save"])
    [(_, nodes)] = saved()
    assert texts(nodes)[::2] == [*lines, "/help"]


def test_save_keeps_what_came_before_and_after_with_every_version(chat, saved, database):
    result = chat("one", "/retry", "/system Be brief.", "/save  My  title", "two", "/retry")
    [(record, nodes)] = saved()
    assert (record.title, record.system) == ("My title", "Be brief.")
    assert texts(nodes) == ["one", "Hello", "two", "Hello"]
    versions = [ChatReader(database).children(record.id, each.id) for each in nodes[::2]]
    assert [(len(each), each[-1]) for each in versions] == [(2, nodes[1].id), (2, nodes[3].id)]
    assert [node.setup["system"] for node in nodes[1::2]] == ["", "Be brief."]
    assert f"--chat {record.id}" in result.err


def test_new_keeps_the_setup_and_goes_on_saving(chat, saved):
    lines = ('/system """', "A", "B", '"""', "one", "/new", "two", "/new", '/system ""', "three")
    chat(*lines, "/new", flags=["--save"])
    assert [(record.system, texts(nodes)) for record, nodes in saved()] == [
        ("A\nB", ["one", "Hello"]),
        ("A\nB", ["two", "Hello"]),
        ("", ["three", "Hello"]),
    ]


def test_attach_takes_a_path_as_it_is_typed_or_dropped(chat, saved, tmp_path):
    (file := tmp_path / "my notes.txt").write_text("Notes")
    chat(f"/attach {file}", f'/attach "{file}" ', "Why?", "And?", flags=["--save"])
    [(_, nodes)] = saved()
    assert [len(node.message.documents) for node in nodes] == [2, 0, 0, 0]


def test_model_switches_and_a_bad_one_leaves_the_last_in_use(chat, saved, scripted, tmp_path):
    other = scripted("Other", name="other")
    (bad := tmp_path / "bad.gguf").write_text("no model")
    result = chat("a", f"/model {bad}", "b", f"/model {other}", "/retry", flags=["--save"])
    [(record, nodes)] = saved()
    assert result.out == "Hello\nHello\nOther\n"
    assert [node.setup["model"] for node in nodes[1::2]] == ["scripted", "other"]
    assert ChatSetup.of_chat(record).model.path == str(other)


@pytest.mark.parametrize("flags", [["--save"], []])
def test_a_refused_message_gives_way_to_the_next(chat, saved, database, flags):
    result = chat("a", "long " * 200, "", "b", "/save", flags=["--context", 256, *flags])
    [(record, nodes)] = saved()
    assert (texts(nodes)[::2], "fireside: " in result.err) == (["a", "b"], True)
    assert "long " * 200 in texts(ChatReader(database).tree(record.id))


def test_so_does_one_that_an_earlier_run_has_left(chat, saved):
    record, _ = save_chat("Title", "q", "a", "long " * 200)
    chat("short", flags=["--chat", record.id, "--context", 256])
    assert texts(saved()[0][1]) == ["q", "a", "short", "Hello"]


def test_ctrl_c_just_after_enter_stops_the_reply_and_not_the_chat(chat, saved, monkeypatch):
    def add(conversation, *nodes, add=Conversation.add):
        if texts(nodes) == ["one"]:
            signal.raise_signal(signal.SIGINT)
        add(conversation, *nodes)

    monkeypatch.setattr(Conversation, "add", add)
    result = chat("one", "/retry", flags=["--save"])
    assert ("Stopped" in result.err, texts(saved()[0][1])) == (True, ["one", "Hello"])


def test_it_follows_what_the_window_does_meanwhile(chat, saved, database):
    def in_the_window():
        writer, asked = ChatWriter(database), Node(Message("user", "aside"), parent=nodes[-1].id)
        writer.add(record, asked)
        writer.add(record, Node(Message("assistant", "noted"), parent=asked.id, id=asked.id + 1))
        writer.set_system(record.id, "From the window")

    record, nodes = save_chat("Title", "q", "earlier reply")
    result = chat(in_the_window, "next", flags=["--chat", record.id])
    [(stored, branch)] = saved()
    assert texts(branch) == ["q", "earlier reply", "aside", "noted", "next", "Hello"]
    assert stored.system == branch[-1].setup["system"] == "From the window"
    assert "[Title · 2 messages]\n> q\nearlier reply\n[2 messages from the window]" in result.err


def test_a_chat_that_the_window_erases_meanwhile_comes_back_whole(chat, saved, database):
    def erase():
        ChatWriter(database).set_deleted(record.id, True)
        ChatWriter(database).purge([record.id])

    record, _ = save_chat("Title", "q", "a")
    chat(erase, "next", flags=["--chat", record.id])
    [(stored, nodes)] = saved()
    assert (stored.title, texts(nodes)) == ("Title", ["q", "a", "next", "Hello"])
