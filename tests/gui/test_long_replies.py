"""A long table or paragraph streams at a steady cost, and looks as if it were set at once."""

import random

import hypothesis.strategies as st
import pytest
from hypothesis import given, settings

from fireside.chats.records import Node
from fireside.values.messages import Message
from fireside_gui.chat import geometry, transcript_view
from fireside_gui.chat.lines import lines_of
from fireside_gui.chat.message_body import MessageBody
from fireside_gui.text import reply
from fireside_gui.text.parts import pieces
from fireside_gui.text.reply import ReplyText
from tests.gui.reading import showing
from tests.gui.test_replies import LINES

WORDS = [
    *["plain", "words", "of", "several", "lengths,", "naïve", "😀"] * 4,
    *("**bold words**", "*some italic words*", "`a | b`", "[a link](https://example.invalid/a)"),
    *("https://example.invalid/bare", "snake_case", "&amp;", "end\nstart", "中文、没有空格。"),
]


def paragraph(length, seed=0, words=WORDS):
    rng, text = random.Random(seed), "Start"
    while len(text) < length:
        text += f" {rng.choice(words)}"
    return text


def table(length, seed=0):
    text = "| No. | Words | More |\n|--:|---|:-:|\n"
    while len(text) < length:
        cells = (paragraph(len(text) % size, seed + len(text)) for size in (170, 31))
        text += f"| {len(text)} | " + " | ".join(cells).replace("\n", " ") + " |\n"
    return text


def item(length, seed=0):
    return f"2. {paragraph(length, seed)}"


def quotation(length, seed=0):
    return f"> - [x] {paragraph(length, seed)}"


def growing(text, step):
    return (text[:end] for end in range(step, len(text) + step, step))


@pytest.mark.parametrize(
    "ending", ["", "\n\nAfter\n\nthat\n\n", "\n---\n", "\n- item", "\n\n   more", "\n```\nx"]
)
@pytest.mark.parametrize("make", [paragraph, table, item, quotation])
def test_every_frame_has_the_parts_of_the_text_so_far(make, ending):
    text = f"Before\n\n{make(5000, len(ending)).rstrip()}{ending}\n\n{make(3200)}"
    streamed = ReplyText(None)
    for number, start in enumerate(growing(text, 41)):
        parts = streamed.parts(start)
        if number % 9 == 0 or start == text:
            assert parts == ReplyText(None).parts(start)


def test_emphasis_over_a_long_stretch_is_shown_once_the_reply_ends():
    node = Node(Message("assistant", "Hello"))
    body = MessageBody(node, None)
    for more in (" *opening", *[" word" * 60] * 15, " closing*"):
        node.append(more, "")
        body.answer(is_writing=True)
    assert body.answer(is_writing=False)[-1].spans[-1].styles == {"italic"}


@pytest.mark.parametrize(
    "text",
    [
        paragraph(20_000),
        table(20_000),
        item(20_000),
        "!" * 20_000,
        f"```\na\n```\n\n```\n{paragraph(20_000)}\n```\nEnd",
        f"```\n{'word,' * 4000}\n```",
    ],
    ids=["paragraph", "table", "item", "no words", "code", "line of code"],
)
def test_a_frame_parses_and_lays_out_only_the_end(start, monkeypatch, text):
    view, streamed, parsed, blocks = showing(start, "q").window.transcript, ReplyText(None), [], []
    parser, set_lines = reply._parser(), geometry.set_lines
    parse = parser.parse
    monkeypatch.setattr(parser, "parse", lambda it, *env: parsed.append(len(it)) or parse(it, *env))
    monkeypatch.setattr(
        geometry, "set_lines", lambda it, how: blocks.append(it.length()) or set_lines(it, how)
    )
    for start_of_text in growing(text, 200):
        blocks.clear()
        view.set_messages([(1, streamed.parts(start_of_text))])
        assert len(start_of_text) < 5000 or sum(blocks) < 6000
    assert all(length < 5000 for length in parsed)


@pytest.mark.parametrize("make", [paragraph, table])
def test_a_streamed_reply_is_painted_as_a_finished_one(start, make):
    view, text, streamed = showing(start, "q").window.transcript, make(6000), ReplyText(None)
    for start_of_text in growing(text, 53):
        view.set_messages([(1, streamed.parts(start_of_text))])
    as_streamed = view.grab().toImage(), view.verticalScrollBar().maximum()
    view.set_messages([])
    view.set_messages([(1, ReplyText(None).parts(text))])
    assert (view.grab().toImage(), view.verticalScrollBar().maximum()) == as_streamed


@pytest.mark.parametrize("words", [WORDS[:5], ["שלום", "עולם", "של", "מילים"], ["a\nb", "cc"]])
def test_a_paragraph_in_pieces_has_the_lines_of_a_whole_one_and_copies_whole(start, qapp, words):
    view, text = showing(start, "q").window.transcript, paragraph(12_000, words=words)[6:]

    def lines(parts):
        view.set_messages([(1, parts)])
        rows = {}
        for index in range(len(parts)):
            [(block, origin)] = view.typesetter.geometry.blocks(index)
            for line in lines_of(block.layout()):
                words = block.text()[line.textStart() :][: line.textLength()]
                rows[origin.y() + line.y()] = rows.get(origin.y() + line.y(), "") + words
        return list(rows.values())

    parts = ReplyText(None).parts(text)
    spans = tuple(span for part in parts for span in part.spans)
    whole = parts[0]._replace(spans=spans)
    assert len(pieces(whole)) > 5
    assert lines([whole]) == lines(parts)
    view.selectAll()
    view.copy()
    assert qapp.clipboard().text() == text


def test_any_reply_is_laid_out_the_same_in_pieces_as_at_once(start):
    view = showing(start, "q").window.transcript
    lines = [*LINES, "|a|b|", "|-|-:|", "||", f"|{'wide ' * 40}|1|", "> |a|", "> |-|", "שלום"]

    def look():
        geometry = view.typesetter.geometry
        origins = [at for index in range(len(geometry.boxes)) for _, at in geometry.blocks(index)]
        return view.toPlainText(), origins, view.viewport().grab().toImage()

    @settings(max_examples=120, deadline=None)
    @given(st.lists(st.sampled_from(lines), max_size=16).map("\n".join), st.integers(1, 9))
    def check(text, step):
        streamed = ReplyText(None)
        view.set_messages([])
        for start_of_text in growing(text, step):
            view.set_messages([(1, streamed.parts(start_of_text))])
        as_streamed = look()
        view.set_messages([])
        view.set_messages([(1, ReplyText(None).parts(text))] if text else [])
        assert look() == as_streamed

    check()


def test_a_very_long_line_of_code_copies_as_one_line(start, qapp):
    code = f"\nfirst\n{'some, words' * 1000}\nlast"
    user = showing(start, "q", f"```\n{code}\n```")
    user.follow("code.0", 1)
    assert qapp.clipboard().text() == code
    user.window.transcript.selectAll()
    user.window.transcript.copy()
    assert qapp.clipboard().text() == f"q\n{code}"


def test_a_frame_repaints_all_that_has_changed(start, qapp, monkeypatch):
    view, streamed, tops = showing(start, "q").window.transcript, ReplyText(None), []
    paint = transcript_view.paint_text
    monkeypatch.setattr(
        transcript_view, "paint_text", lambda *it: tops.append(it[2].top()) or paint(*it)
    )
    view.has_caret = True
    text = "Words\n\n# H\n\n|a|b|\n|-|-|\n|1|2|\n|333|4|\n\n```\nx\ny\n```\n\n- a\n- b\n\n> c\n\nd"
    for start_of_text in growing(text, 2):
        before = view.viewport().grab().toImage()
        tops.clear()
        view.set_messages([(1, streamed.parts(start_of_text))])
        qapp.processEvents()
        unpainted = 0, 0, before.width(), int(min(tops, default=before.height()))
        if unpainted[-1]:
            after = view.viewport().grab().toImage()
            assert after.copy(*unpainted) == before.copy(*unpainted), start_of_text
