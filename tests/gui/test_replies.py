import itertools

import hypothesis.strategies as st
import pytest
from hypothesis import given, settings
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextDocument

from fireside_gui.text.reply import ReplyText
from fireside_gui.theme.colors import colors
from tests.gui.test_reasoning import choose_reasoning
from tests.helpers import save_chat

RICH = """# Title

Some **bold** and `code`, $x^2$ for $5 or $10.

1. one
   - inner

> quoted

| a | b |
| - | -: |
| 1 | 2 |

```python
def f(): return "s"
```
\\[ \\frac{a}{b} \\]
$\\frac{$
"""
LINES = [
    *("", "", "text", "**a** b", "# h", "- item", "  - inner", "1. first", "   more", "> quote"),
    *("```", "```python", "  ```", "x = '''", "a | b", "-|-", "$$", "- x $$", "---", "    code"),
]


@pytest.fixture
def showing(start):
    def show(*texts):
        save_chat("Chat", *texts)
        user = start()
        user.open_chat("Chat")
        user.wait(lambda: user.window.transcript.assets.is_idle)
        return user

    return show


def style_of(user, text):
    found = user.window.transcript.document().find(
        text, 0, QTextDocument.FindFlag.FindCaseSensitively
    )
    return found.charFormat(), found


def test_markdown_code_and_maths_are_set_and_copy_gives_the_source(showing, qapp):
    user = showing("**as typed**", RICH)
    assert "**as typed**" in user.transcript
    assert "Some bold and code,  for $5 or $10.\n1. \tone\n• \tinner\nquoted" in user.transcript
    assert style_of(user, "bold")[0].fontWeight() > style_of(user, "Some")[0].fontWeight()
    assert style_of(user, "def")[0].foreground().color().name().upper() == colors().keyword
    assert ("\\frac{a}" in user.transcript, "$\\frac{$" in user.transcript) == (False, True)
    user.follow("code.1", 1)
    assert qapp.clipboard().text() == 'def f(): return "s"'
    user.follow("copy", 1)
    assert qapp.clipboard().text() == RICH
    user.window.transcript.selectAll()
    user.window.transcript.copy()
    assert qapp.clipboard().text().startswith("**as typed**\nTitle\nSome bold and code, $x^2$ for")
    assert "quoted\na\tb\n1\t2\ndef" in qapp.clipboard().text()
    assert "Copy" not in qapp.clipboard().text()


def test_streaming_in_any_pieces_gives_what_the_whole_text_does(start):
    user = start()
    assets = user.window.transcript.assets

    @settings(max_examples=300)
    @given(st.lists(st.sampled_from(LINES), max_size=20).map("\n".join), st.integers(1, 9))
    def check(text, step):
        streamed = ReplyText(assets)
        for end in range(0, len(text), step):
            streamed.parts(text[:end])
        assert streamed.parts(text) == ReplyText(assets).parts(text)

    user.wait(lambda: assets.lexer("python"))
    check()


def test_words_added_without_parsing_show_as_if_parsed(start):
    assets = start().window.transcript.assets
    pieces = [
        *[
            " a",
            " b.",
            " ",
            "  ",
            "c",
            ",",
            "\n",
            "\n\n",
            "*",
            "`",
            "$",
            "&amp",
            ";",
            "# ",
            "> ",
            "- ",
            "1.",
            "\\",
            "[",
            "](",
            "http://d",
            "    ",
            "~~~",
            "<e",
        ],
        "|",
    ]

    @settings(max_examples=1500)
    @given(st.lists(st.sampled_from([*pieces, *[" word"] * 9]), max_size=14))
    def check(said):
        streamed, text = ReplyText(assets), ""
        for piece in said:
            text += piece
            assert streamed.parts(text) == ReplyText(assets).parts(text)

    check()


def test_a_streamed_reply_looks_as_it_does_when_reopened(start, scripted, monkeypatch):
    for name in ("_FRAME_MS", "_FRUGAL_FRAME_MS"):
        monkeypatch.setattr(f"fireside_gui.state.backend.{name}", 0)
    monkeypatch.setattr("fireside_gui.chat.transcript._IDLE_PER_REFRESH", 0)
    user = start(scripted(*(bytes([byte]) for byte in RICH.encode())))
    user.ask("hi")
    user.wait(lambda: user.window.transcript.assets.is_idle)
    streamed = user.window.transcript.toHtml()
    user.keys("Ctrl+N")
    user.open_chat("hi")
    assert user.window.transcript.toHtml() == streamed


def test_gpt4all_2519_a_long_code_block_is_lexed_only_at_its_end(start):
    user = start()
    assets, lexed = user.window.transcript.assets, []
    user.wait(lambda: assets.lexer("python"))
    lexer, reply = assets.lexer("python"), ReplyText(assets)
    lex = lexer.get_tokens_unprocessed
    lexer.get_tokens_unprocessed = lambda text: lexed.append(len(text)) or lex(text)
    for text in itertools.accumulate(["```python\n", *["total = total + 1\n"] * 500]):
        parts = reply.parts(text)
    assert (len(parts), max(lexed) < 300) == (501, True)


def test_gpt4all_2519_a_long_paste_is_folded_and_a_huge_one_attached(start, scripted, qapp):
    user = start(scripted("Hello"))
    qapp.clipboard().setText("word " * 700 + "last")
    user.keys("Ctrl+V")
    user.ask("")
    assert "last" not in user.transcript
    user.follow("fold", 0)
    assert "last" in user.transcript
    qapp.clipboard().setText("word " * 20_000)
    user.window.composer.box.paste()
    assert (user.draft, user.button("Remove Pasted text").isVisible()) == ("", True)


def test_nothing_is_loaded_and_only_web_links_open(showing, tmp_path, monkeypatch):
    opened, picture = [], QImage(300, 300, QImage.Format.Format_RGB32)
    picture.fill(Qt.GlobalColor.red)
    picture.save(str(tmp_path / "p.png"))
    address = QUrl.fromLocalFile(tmp_path / "p.png")
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    text = f'![p]({tmp_path}/p.png) <img src="{address.toString()}"> [act](delete:1) [web](https://example.invalid/)'
    user = showing("q", text)
    assert "<img src=" in user.transcript
    assert (style_of(user, "act")[0].anchorHref(), opened) == ("", [])
    document = user.window.transcript.document()
    assert document.resource(QTextDocument.ResourceType.ImageResource.value, address).width() == 1
    user.follow("https://example.invalid/")
    assert opened == ["https://example.invalid/"]


def test_each_line_has_its_own_direction(showing):
    user = showing("مرحبا\nhello", "שלום")
    directions = [
        style_of(user, each)[1].block().textDirection().name for each in ("مرحبا", "hello", "שלום")
    ]
    assert directions == ["RightToLeft", "LeftToRight", "RightToLeft"]


def test_zoom_is_remembered(showing, start):
    user = showing("q", "answer")
    before = style_of(user, "answer")[0].font().pixelSize()
    user.keys("Ctrl+=")
    user.window.close()
    assert style_of(start(), "answer")[0].font().pixelSize() == before + 1


def test_reasoning_is_replayed_as_the_template_wants_and_can_be_switched_off(start, scripted):
    template = "{% for m in messages %}({{ m.reasoning_content }}){% endfor %}{{ enable_thinking }}"
    user = start(scripted("<think>", "Hmm", "</think>", "Yes", chat_template=template))
    user.ask("hi")
    choose_reasoning(user, "Reasoning: on", "Off")
    user.window.composer.box.insertPlainText("next")
    user.wait(
        lambda: (
            user.state.prompt_preview.view
            and user.state.prompt_preview.view.text == "<s>()(Hmm)()False"
        )
    )
    user.pick(user.window.template_picker, "ChatML")
    assert not user.window.composer.reasoning.isVisible()


def test_bars_dollars_and_addresses_as_models_write_them(showing):
    user = showing(
        "q",
        "| a | b |\n|-|-|\n| `x|y` | kept |\n\n$HOME/$USER $ x = 2 $ https://example.invalid/a.",
    )
    assert ("x|y" in user.transcript, "kept" in user.transcript) == (True, True)
    assert "$HOME/$USER  https" in user.transcript
    assert style_of(user, "example")[0].anchorHref() == "https://example.invalid/a"
