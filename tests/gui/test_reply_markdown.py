import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fireside.chats.records import Node
from fireside.values.messages import Message
from fireside_gui.chat.message_body import MessageBody
from fireside_gui.text.parts import text_of
from fireside_gui.text.reply import ReplyText
from tests.gui.reading import showing
from tests.helpers import save_chat

LINES = [
    *("", "", "a[^1] b", "[^1]: note", "[^b]:", "    more", "- [ ] task", "- [x] done", "- x"),
    *("\\begin{align}", "\\end{align}", "a | b<br>c", "-|-", "**「好」**は", "__init__ a", "> q"),
]


def test_tasks_footnotes_cell_breaks_and_bare_formulas_are_set(start):
    reply = (
        "- [x] done[^1]\n\n|a|\n|-|\n|tent<br>stove|\n\n**「好」**は\n\n"
        "\\begin{align} a &= \\ce{H2O} \\end{align}\n\n[^1]: The note."
    )
    save_chat("Chat", "q", reply)
    user = start()
    user.open_chat("Chat")
    user.wait(lambda: "begin" not in user.transcript)
    for shown in ("☑ done[1]", "tent\nstove", "「好」は", "1. \tThe note."):
        assert shown in user.transcript


def test_they_stream_as_they_read_when_whole(start):
    assets = start().window.transcript.assets

    @settings(max_examples=200)
    @given(st.lists(st.sampled_from(LINES), max_size=12).map("\n".join), st.integers(1, 9))
    def check(text, step):
        streamed = ReplyText(assets)
        for end in range(0, len(text), step):
            streamed.parts(text[:end])
        assert streamed.parts(text) == ReplyText(assets).parts(text)

    check()


@pytest.mark.parametrize("sign", ["\r", "\r\n", "\u2029", "\ufdd0", "\ufdd1", "&#10;", "&#13;"])
def test_no_character_hides_the_text_after_it(start, sign):
    text = f"one{sign}two"
    reply = f"{text}\n\n|{text}|b|\n|-|-|\n\n```\n{text}\n```\n![{text}](https://example.invalid)"
    view = showing(start, text, reply).window.transcript
    geometry = view.typesetter.geometry
    painted = [
        block.text() for at in range(len(geometry.boxes)) for block, _ in geometry.blocks(at)
    ]
    assert len(painted) == view.document().blockCount()
    assert "".join(painted).count("two") == 5


def test_a_windows_line_end_in_a_question_is_one_break(start):
    assert "one\ntwo\n" in showing(start, "one\r\ntwo", "a").transcript


def test_a_reference_becomes_a_link_when_the_reply_ends():
    text = (
        "See [the *guide*][1], [Docs][], [this][2] and m[0][1].\n\nMore.\n\nAnd more.\n\n"
        "[1]: https://example.invalid/a\n[docs]: <https://example.invalid/b>\n[2]: file:///c"
    )
    node = Node(Message("assistant", ""))
    body = MessageBody(node, None)
    for character in text:
        node.append(character, "")
        body.answer(is_writing=True)
    first, *_, last = body.answer(is_writing=False)
    assert text_of(first.spans) == "See the guide, Docs, [this][2] and m[0][1]."
    links = {span.text: span.link[-1] for span in first.spans if span.link}
    assert links == {"the ": "a", "guide": "a", "Docs": "b"}
    assert text_of(last.spans).startswith("[1]: https://example.invalid/a")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"C:\Users\_me\.ssh\key", r"C:\Users\_me\.ssh\key"),
        (r"C:\\Users\\my\_name", r"C:\Users\my_name"),
        (r"my\_name and 1\.", "my_name and 1."),
    ],
)
def test_a_windows_path_keeps_its_backslashes(source, shown):
    assert text_of(ReplyText(None).parts(source)[0].spans) == shown
