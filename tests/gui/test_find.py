import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor

from fireside.values.parts import Document
from fireside_gui.theme.colors import colors
from tests.gui.reading import ends_of, is_in_view, showing


def find(user, phrase):
    user.keys("Ctrl+F")
    user.window.transcript.finder.bar.query.insert(phrase)
    return count(user)


def count(user):
    label = user.window.transcript.finder.bar.count
    user.wait(lambda: label.text() != "Searching…")
    return label.text()


def highlighted(user):
    """Return the text of each match that is laid out, with the current one in brackets."""
    view = user.window.transcript
    return [
        ("[{}]" if each.is_strong else "{}").format(view.typesetter.text_between(*each[:2]))
        for each in view.matches_in(range(len(view.typesetter.placed)))
    ]


def test_next_and_previous_go_round_whatever_the_case_accents_and_markup(start):
    user = showing(start, "😀 Café?", "$x$ **CA**FE\u0301\n\n|a|b|\n|-|-|\n|1|a cafe|", "tea")
    assert find(user, "cafe") == "1 of 3"
    assert highlighted(user) == ["[Café]", "CAFE\u0301", "cafe"]
    for keys, expected in (
        ("Return", 2),
        ("F3", 3),
        ("F3", 1),
        ("Shift+F3", 3),
        ("Shift+Return", 2),
    ):
        user.keys(keys)
        assert count(user) == f"{expected} of 3"
    assert highlighted(user) == ["Café", "[CAFE\u0301]", "cafe"]


def test_matches_are_painted_until_the_bar_closes(start):
    user = showing(start, "q", "one two and one two")

    def behind_the_first():
        point = ends_of(user, "one")[1] + QPoint(2, 0)
        image = user.window.transcript.viewport().grab().toImage()
        return image.pixelColor(point * image.devicePixelRatio())

    find(user, "one two")
    assert behind_the_first() == QColor(colors().accent)
    user.click("Next match")
    assert behind_the_first() not in (QColor(colors().accent), QColor(colors().page))
    user.click("Close find")
    assert behind_the_first() == QColor(colors().page)


@pytest.mark.parametrize("phrase", ["Copy", "**", "example.invalid", "Table", ".*", "\ufffc x"])
def test_controls_and_markup_hold_no_match(start, phrase):
    user = showing(start, "q", "**a** [b](https://example.invalid)\n```\nc\n```\n|d|\n|-|")
    assert find(user, phrase) == "No matches"


def test_it_reaches_early_pages_folded_text_and_the_far_end_of_code(start):
    texts = [f"message {number}" for number in range(200)]
    texts[0] = f"{'long ' * 1000}needle one"
    texts[101] = f"```\n{'wide ' * 100}needle two\n```"
    texts[199] = f"|{'heading|' * 20}needle three|\n|{'-|' * 21}"
    user = showing(start, *texts)
    assert (find(user, "needle"), is_in_view(user, "needle three")) == ("3 of 3", True)
    for name in ("one", "two"):
        user.keys("F3")
        assert is_in_view(user, f"needle {name}")
        assert highlighted(user).count("[needle]") == 1


def test_reasoning_is_unfolded_only_for_a_match_in_it(start, scripted):
    user = start(scripted("<think>", "A plum?", "</think>", "One plum."))
    user.ask("hi")
    user.window.transcript.finder.open()
    assert (find(user, "one plum"), "A plum" in user.transcript) == ("1 of 1", False)
    assert (find(user, "plum"), is_in_view(user, "A plum")) == ("1 of 2", True)


def test_a_match_may_span_the_pieces_of_a_long_paragraph(start):
    user = showing(start, "q", "red green " * 400)
    assert find(user, "green red").endswith("of 399")
    assert [each.strip("[]") for each in highlighted(user)] == ["green red"] * 399
    assert find(user, "red green").endswith("of 400")
    assert [each.strip("[]") for each in highlighted(user)] == ["red green"] * 400


def test_the_count_grows_with_a_reply_which_escape_does_not_stop(start, endless):
    user = start(endless)
    user.send("hi")
    user.wait(lambda: "tick" in user.transcript)
    first = find(user, "tick")
    user.wait(lambda: count(user) != first)
    user.press(Qt.Key.Key_Escape)
    assert not user.window.transcript.finder.bar.isVisible()
    assert (user.state.chat.is_working, user.window.composer.box.hasFocus()) == (True, True)


def test_deleting_the_current_match_leaves_the_others(start):
    user = showing(start, "pear", "pear", "pear")
    find(user, "pear")
    user.follow("delete", 0)
    user.wait(lambda: count(user) == "2 found")
    user.keys("F3")
    assert count(user) == "1 of 2"


def test_an_attachments_name_is_found(start, scripted):
    user = start(scripted("Yes."))
    user.state.chat.drafting.attach(Document("invoice-2026.txt", "Total 900"))
    user.ask("Read this")
    assert (find(user, "invoice"), highlighted(user)) == ("1 of 1", ["[invoice]"])
