"""Which characters on the screen a token shades."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QColor

from fireside_gui.chat.confidence.bands import BANDS, CHOSEN
from fireside_gui.state.words import words_in
from fireside_gui.text.parts import text_of
from fireside_gui.text.reply import ReplyText
from fireside_gui.text.source_map import SourceMap, place_of
from tests.gui.shading import opened_on, reply_of, shaded, token, tokens_of, words

# Each @ is a word that shows, and each % the same word where it does not.
BLOCKS = [
    *("@ @", "# @ **@** #", "@\n===", "**@**, *@* ~~@~~", "`@` `` @ ` @ ``", "> @\n> > @", "---"),
    *("- @\n  - @\n- [x] @", "1. @\n2) @", "1. - @", "[@](https://a.example/%) (@)", "@ &amp; @"),
    *("![@](%) @", "![](%) @", "@ \\* \\\\ @", "```%\n@\n\n  @[@](@)\n```", "~~~\n@ &amp;\n~~~"),
    *("    @", "|@|@|\n|-|:-:|\n|-|@<br>@|", "|@|\n|-|\n|@|surplus|\n|@|", "@[^1]\n\n[^1]: @"),
    *(
        "@  \n@\r\n@",
        "<https://a.example/@> @",
        "你@好 😀 @",
        "@ &#65; &nbsp; @",
        "- ```%\n  @\n  ```",
    ),
]


def places(source, parts, text):
    """Return what shows for each occurrence of a text in the source."""
    mapped, found = SourceMap(), {}
    for count, part in enumerate(parts, 1):
        runs = mapped.runs(parts[:count], {"answer": source, "reasoning": ""})
        for each in re.finditer(text, source):
            if place := place_of(runs, *each.span()):
                found[each.start()] = text_of(part.contents[place.block])[place.start : place.stop]
    return found


@settings(max_examples=300)
@given(st.lists(st.sampled_from(BLOCKS), max_size=6), st.sampled_from(["the", "12", "x"]))
def test_a_word_is_found_where_it_shows_and_not_where_it_is_markup(blocks, word):
    pattern = "\n\nand\n\n".join(blocks)
    source, showing = "", []
    for each in pattern:
        showing += [len(source)] if each == "@" else []
        source += word if each in "@%" else each
    found = places(source, ReplyText(None).parts(source), rf"(?<![\[e]){word}|{word}(?=\]\()")
    assert found == dict.fromkeys(showing, word)


def test_a_growing_reply_is_mapped_as_the_whole_one_is():
    source = "\n\n".join(BLOCKS).replace("@", "word").replace("%", "link")
    reply, growing = ReplyText(None), SourceMap()
    for end in range(7, len(source), 7):
        parts, sources = reply.parts(source[:end]), {"answer": source[:end], "reasoning": ""}
        assert growing.runs(parts, sources) == SourceMap().runs(parts, sources)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["It", "'s", " ", "1", ",", "2", "0", ".", "5", ".", " A"], ["It's", "1,20.5", ".", "A"]),
        (["un", "believ", "able", "!", " snake", "_case"], ["unbelievable", "!", "snake_case"]),
        (["你好", "世界", " हि", "ं", "दी"], ["你好", "世界", "हिंदी"]),
        (["👩", "\u200d", "🚀", "👍", "🏽"], ["👩\u200d🚀", "👍🏽"]),
    ],
)
def test_tokens_join_into_words_and_figures(pieces, expected):
    node = reply_of(list(map(token, pieces)))
    tokens, text = node.probabilities.tokens("answer"), node.text
    whole = list(words_in("answer", text, tokens, 0, len(text)))
    assert [text[each.start : each.stop] for each in whole] == expected
    for word in whole:
        assert list(words_in("answer", text, tokens, word.stop - 1, word.stop)) == [word]


def test_formatting_stays_and_the_right_words_are_shaded(start):
    text = (
        "😀 **bold** $x^2 + y$ after\n\n1. item\n\n|a|b|\n|-|-|\n|c|cell|\n\n"
        "שלום `f()` עולם\n\n```python\nprint(code)\n```"
    )
    unsure = dict.fromkeys(("bold", "y", "after", "item", "cell", "עולם", "code", "python"), 0.2)
    user = opened_on(start(), reply_of(tokens_of(text, **unsure), tokens_of("I muse", muse=0.2)))
    user.wait(lambda: "x^2" not in user.transcript)
    expected = ["bold", "\ufffc", "after", "item", "cell", "עולם", "code"]
    assert [text for text, _ in shaded(user)] == expected
    assert all(box.width() > 2 for _, shown in words(user) for box in shown.boxes)
    user.follow("fold", 1)
    user.window.zoom_by(2)
    user.wait(lambda: "x^2" not in user.transcript)
    assert [text for text, _ in shaded(user)] == ["muse", *expected]
    user.window.transcript.selectAll()
    assert "Probab" not in user.window.transcript.createMimeDataFromSelection().text()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_each_band_has_a_tint_and_a_line_of_its_own(start, theme):
    user = opened_on(start(), reply_of([token(" mmmm", it) for it in (0.9, 0.5, 0.2, 0.05)]))
    user.state.settings.set("theme", theme)
    view, tints, lines = user.window.transcript, set(), set()
    image = view.viewport().grab().toImage()
    for _, shown in words(user):
        box = shown.in_document()[0].toRect().translated(0, -view.verticalScrollBar().value())
        tints.add(image.pixelColor(box.center().x(), box.top() + 1).name())
        inks = {QColor(each.inks[theme == "dark"]).rgb() for each in (*BANDS, CHOSEN)}
        below = ((box.left() + x, box.bottom() + y) for x in range(24) for y in range(4))
        lines.add(sum(image.pixel(*point) in inks for point in below))
    user.state.settings.set("theme", "system")
    assert (len(tints), sorted(lines)) == (4, [0, 8, 16, 48])
