"""A chat opens at its end, or where it was left."""

import itertools

import pytest
from PySide6.QtCore import Qt

from tests.gui.reading import ends_of, is_in_view, showing
from tests.helpers import save_chat


def messages(name, count):
    return [f"{name} {number}. " + "Some words.\n\n" * (number % 5) for number in range(count)]


def is_at_the_end(user):
    bar = user.window.transcript.verticalScrollBar()
    return bar.value() == bar.maximum() and user.window.transcript.follows


def test_a_chat_opens_at_its_end_wherever_the_one_before_was(start):
    cases = list(itertools.product((0, 0.5, 1), (2, 14, 60)))
    for number, (_, length) in enumerate(cases):
        save_chat(f"Chat {number}", *messages("Other", length))
    user = showing(start, *messages("First", 30))
    bar = user.window.transcript.verticalScrollBar()
    for number, (share, length) in enumerate(cases):
        user.open_chat("Chat")
        bar.setValue(round(bar.maximum() * share))
        user.open_chat(f"Chat {number}")
        user.qtbot.wait(80)  # Time for any page to turn.
        assert (is_at_the_end(user), is_in_view(user, f"Other {length - 1}.")) == (True, True)


def test_a_chat_opens_where_it_was_left_even_many_pages_back(start):
    save_chat("Other", *messages("Other", 30))
    user = showing(start, *messages("First", 150))
    bar = user.window.transcript.verticalScrollBar()
    user.wait(lambda: bar.setValue(0) or "First 40." in user.transcript)
    bar.setValue(bar.value() + ends_of(user, "First 40.")[0].y() - 123)
    user.open_chat("Other")
    user.open_chat("Chat")
    user.qtbot.wait(80)
    assert ends_of(user, "First 40.")[0].y() == 123


@pytest.mark.parametrize(
    "change",
    [
        lambda user: user.window.resize(800, 600),
        lambda user: user.keys("Ctrl+="),
        lambda user: user.choose("Dark"),
        lambda user: user.keys("Ctrl+F"),
    ],
    ids=["resize", "zoom", "theme", "find"],
)
def test_a_new_layout_keeps_the_end_or_the_place_in_a_long_reply(start, change):
    reply = "\n\n".join(f"Paragraph {number}. {'Words. ' * 40}" for number in range(60))
    save_chat("Other", "q", reply)
    user = showing(start, "q", reply)
    change(user)
    user.qtbot.wait(20)
    assert is_at_the_end(user)
    user.open_chat("Other")
    user.window.resize(1200, 780)
    user.qtbot.wait(20)
    bar = user.window.transcript.verticalScrollBar()
    bar.setValue(bar.value() + ends_of(user, "Paragraph 30.")[0].y() - 30)
    change(user)
    user.qtbot.wait(20)
    assert is_in_view(user, "Paragraph 30.")


def test_the_last_chat_is_at_its_end_after_a_restart_and_after_the_models_page(start):
    showing(start, *messages("First", 30)).window.close()
    user = start()
    assert (is_at_the_end(user), is_in_view(user, "First 29.")) == (True, True)
    user.click("Models")
    user.window.resize(800, 600)
    user.press(Qt.Key.Key_Escape)
    user.qtbot.wait(20)
    assert (is_at_the_end(user), is_in_view(user, "First 29.")) == (True, True)
