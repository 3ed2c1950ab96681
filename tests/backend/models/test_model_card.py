import re

import pytest

from fireside import Cancel, FiresideError
from fireside.models.hub import Hub
from fireside.models.model_card import fetch_card, render_card


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("---\r\nlicense: mit\r\n---\r\n# Tiny", "<h1>Tiny</h1>"),
        ("[![badge](https://a.example/b.svg)](https://a.example)\n\nHi", "<p>Hi</p>"),
        ("Its <think> tag, <b>bold</b>", "<p>Its &lt;think&gt; tag, bold</p>"),
        ("<style>p { color: red }</style>\n\n<div>a &lt;img&gt;</div>", "<p>a &lt;img&gt;</p>"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "<p>a · b<br>1 · 2</p>"),
        ("[a](#a) [b](https://b.example)", '<p><a>a</a> <a href="https://b.example">b</a></p>'),
        ("<div><![odd</div>", "<p>odd</p>"),
    ],
)
def test_a_card_keeps_its_words(markdown, expected):
    assert render_card(markdown) == expected


@pytest.mark.parametrize(
    "markdown",
    [
        "![a](/home/a.png) ![b][c]\n\n[c]: https://a.example/c.png",
        'a <img src="a.png"> <IMG SRC=a.png> <table background="a.png">',
        '<link rel="stylesheet" href="a.css">\n<body background="a.png">',
        '| a |\n| - |\n| <img src="a.png"> |',
        '```"><img src=a.png>\nx\n```',
        '[a](https://a.example "\\"><img src=a.png>")',
        "<div><im<![g src=a.png></div>",
    ],
)
def test_no_markup_of_a_card_reaches_the_page(markdown):
    tags = set(re.findall(r"<(\w+)", render_card(markdown)))
    assert tags <= {"p", "a", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert not re.search(r"<[^>]*background", render_card(markdown))


def test_a_table_that_would_fill_up_to_countless_cells_stays_text():
    head = "|a" * 200 + "|\n" + "|-" * 200 + "|\n"
    assert ["<table>" in render_card(head + "x\n" * rows) for rows in (2, 200)] == [True, False]


def test_a_card_may_be_long_missing_or_not_text(hub):
    client = Hub(Cancel(), id)
    cards = {"a/long": b"word " * 400_000, "a/bytes": b"\xef\xbb\xbf# A\xff"}
    hub.repositories = {name: {"README.md": card} for name, card in cards.items()} | {"a/none": {}}
    long = fetch_card(client, "a/long")
    assert (len(long) < 101_000, "goes on at Hugging Face" in long) == (True, True)
    assert fetch_card(client, "a/bytes") == "<h1>A\ufffd</h1>"
    assert fetch_card(client, "a/none") == ""
    with pytest.raises(FiresideError, match="a/gone was not found"):
        fetch_card(client, "a/gone")
