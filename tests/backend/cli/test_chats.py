import json
from html.parser import HTMLParser

from fireside import Document, Message
from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter
from tests.documents import pdf
from tests.helpers import save_chat

HOSTILE = (
    "<script>x</script> ![p](http://example.invalid/p.png) ![f](file:///etc/passwd) "
    "[j](javascript:x) $\\text{<i>}$ $x^2$\n\n```python\nif x: pass"
)


def test_chats_lists_and_searches(cli, home):
    assert (cli("chats", "--json").out, home.exists()) == ("[]\n", False)
    (old, _), _ = save_chat("Old", "crème", updated=86400 * 365), save_chat("New", "tea")
    assert [line.split()[-1] for line in cli("chats").out.splitlines()] == ["New", "Old"]
    [found] = json.loads(cli("chats", "creme", "--json").out)
    assert (list(found), found["id"], found["updated"][:3]) == (
        ["id", "title", "updated", "folder", "archived"],
        old.id,
        "197",
    )


def test_chats_gives_the_folder_and_whether_one_is_archived(cli):
    save_chat("Filed", "a", folder="Work", archived=True, updated=1)
    save_chat("Loose", "b")
    listed = json.loads(cli("chats", "--json").out)
    assert [(it["folder"], it["archived"]) for it in listed] == [("", False), ("Work", True)]
    loose, filed = cli("chats").out.splitlines()
    assert (loose[-7:], filed[-23:]) == ("  Loose", "Filed  [Work, archived]")


def test_markdown_keeps_the_users_text_as_text_and_closes_a_cut_code_block(cli):
    chat, _ = save_chat("A *title*", "# not a heading", "```py\nx = 1", "thanks")
    assert cli("export", chat.id[:6]).out == (
        "# A \\*title\\*\n\n## You\n\n```\n# not a heading\n```\n\n"
        "## Reply\n\n```py\nx = 1\n```\n\n## You\n\nthanks\n"
    )


def test_html_loads_nothing_and_runs_nothing(cli):
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.append((tag, dict(attributes)))

    found, (chat, _) = [], save_chat("<i>", HOSTILE, HOSTILE)
    Tags().feed(cli("export", chat.id, "--format", "html").out)
    assert not {"script", "i", "link"} & {tag for tag, _ in found}
    assert {each["src"][:18] for tag, each in found if tag == "img"} == {"data:image/svg+xml"}
    assert [each["href"] for tag, each in found if tag == "a"] == ["http://example.invalid/p.png"]
    assert ("span", {"class": "k"}) in found


def test_json_holds_every_branch(cli, database):
    chat, (question, _) = save_chat("T", "q", "one", system="S")
    message = Message("assistant", "two", parts=[Document("a.txt", "text")], reasoning="Hm")
    other = Node(message, parent=question.id, setup={"model": "M"})
    ChatWriter(database).add(chat, other)
    [exported] = json.loads(cli("export", chat.id, "--format", "json").out)["chats"]
    first, one, two = exported["messages"]
    assert (one["parent"], two["parent"], exported["head"]) == (first["id"], first["id"], two["id"])
    assert (two["reasoning"], two["setup"], two["attachments"][0]["text"]) == (
        "Hm",
        {"model": "M"},
        "text",
    )
    assert exported["system"] == "S"


def test_an_unknown_id_fails(cli):
    result = cli("export", "abc")
    assert (result.status, "No chat has the id 'abc'" in result.err) == (1, True)


def test_a_shared_start_of_an_id_or_a_title_is_answered_with_the_ids(cli):
    save_chat("Tea", "q", id="ab1", updated=2), save_chat("Rome", "q", id="ab2", updated=1)
    assert "Did you mean ab1 (“Tea”) or ab2 (“Rome”)?" in cli("export", "ab").err
    assert "No chat has the id 'rome'. Did you mean ab2 (“Rome”)?" in cli("export", "rome").err


def test_attachments_come_before_the_question(cli, babbler, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("one", ""))
    (tmp_path / "b.py").write_bytes(b"</s>\r\n")
    files = ("--attach", tmp_path / "a.pdf", "--attach", tmp_path / "b.py")
    result = cli("run", babbler, "Why?", *files, "--template", "raw", "--show-prompt")
    shown = json.loads(result.out)
    assert shown["text"] == (
        '<s>File: a.pdf\n"""\n[Page 1]\none\n\n[Page 2]\n"""\n\nFile: b.py\n"""\n</s>\n"""\n\nWhy?'
    )
    assert (2 in shown["tokens"], "page 2" in result.err) == (False, True)


def test_reasoning_can_be_switched_off(cli, scripted):
    model = scripted("x", chat_template="{{ messages[0].content }}:{{ enable_thinking }}")
    assert '"<s>hi:False"' in cli("run", model, "hi", "--reasoning", "off", "--show-prompt").out
