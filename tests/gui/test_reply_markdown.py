from hypothesis import given, settings
from hypothesis import strategies as st

from fireside_gui.text.reply import ReplyText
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
