from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fireside import Document, Message
from fireside.chats.markdown_inert import inert
from fireside.chats.readable import as_markdown
from fireside.chats.records import ChatRecord, Node

LIVE = [
    *("<script>", "<img src=x onerror=y>", "</u>", "<!-- c -->", "<div", "<?p ?>", "<a@b.c>"),
    *("![i](https://e.invalid/i)", "![r]", "[l](javascript:x)", "[l](java&#115;cript:x)", "[r]"),
    *("<javascript:x>", "\n\n[r]: javascript:x\n", "\n\n[r]: https://e.invalid/i\n", "[^1]: "),
]
GLUE = [*"\n\n\n\r\t `$\\!|<[]()a", "\n\n", "```", "~~~", "$$", "    ", "> ", "- ", "\n-|-\n"]
TEXTS = st.lists(st.sampled_from(LIVE + GLUE), max_size=10).map("".join)
MARKDOWNS_OWN = "p h1 h2 pre code blockquote ul ol li hr br em strong table thead tbody tr th td a"


def viewed(markdown, *rules):
    viewer = MarkdownIt("commonmark", {"html": True}).enable(list(rules))
    viewer.validateLink = lambda _: True
    return viewer.render(markdown)


class Guard(HTMLParser):
    def handle_starttag(self, tag, attributes):
        address = dict(attributes).get("href", "")
        assert tag in MARKDOWNS_OWN.split()
        assert ":" not in address or address.startswith("https://")


@settings(max_examples=300)
@given(st.lists(TEXTS, min_size=7, max_size=7))
def test_nothing_in_an_export_is_live_with_html_switched_on(texts):
    title, name, model, reasoning, first, question, second = texts
    nodes = [
        Node(Message("assistant", first, reasoning=reasoning), setup={"model": model}),
        Node(Message("user", question, parts=[Document(name, question)])),
        Node(Message("assistant", second)),
    ]
    export = as_markdown(ChatRecord(title=title, system=name), nodes)
    for rules in ((), ("table",)):
        page = viewed(export, *rules)
        Guard().feed(page)
        assert not any(each in page for each in ("<!", "<?", "</u>", "<div"))
        assert "<h2>You</h2>" in page


@given(st.lists(st.sampled_from([each.strip() for each in LIVE]), min_size=1).map(" ".join))
def test_code_and_formulas_keep_their_text(text):
    for kept in (f"`{text}`", f"```html\n{text}\n```", f"    {text}", f"$x {text} y$"):
        exported = inert(f"<b>\n\n{kept}\n\n<b>")
        assert (kept in exported, exported.count("&lt;b>")) == (True, 2)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("a < b, $a<b$, <https://e.invalid> [l](https://e.invalid) \\<b>[^1]\n\n[^1]: See: it", ""),
        ("vector<int> ![a](https://e.invalid/i)", "vector&lt;int> [a](https://e.invalid/i)"),
        ("[a](javascript:x)", "[a]\\(javascript:x)"),
        ("So $a<b>c$.", "So `$a<b>c$`."),
        ("> - $$\n>   a<b>c\n>   $$", "> - ```latex\n>   $$\n>   a<b>c\n>   $$\n>   ```"),
        ("|a|b|\n|-|-|\n|`T<u> | None`|c|", "|a|b|\n|-|-|\n|`T<u> \\| None`|c|"),
        ("$`$ `<b>`", "```markdown\n$`$ `<b>`\n```"),
    ],
)
def test_only_what_would_be_live_is_changed(reply, expected):
    assert inert(reply) == (expected or reply)
