"""The card of a word's alternatives, and branching from one."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QApplication

from fireside import Format
from fireside.formats.saved import NamedFormat
from fireside.values.tools import ToolCall
from tests.gui.shading import (
    click_word,
    opened_on,
    pick,
    point_of,
    reply_of,
    shaded,
    token,
    tokens_of,
    wait_for_scoring,
)
from tests.gui.test_remote import connect

END = ("<|im_end|>", 0.3, "", True, True)
SHIFT = Qt.KeyboardModifier.ShiftModifier


def tower(**fields):
    answer = [
        *(token("Built", 0.9), token(" in", 0.5, (" <b>", 0.2), ("\n\n", 0.1, "sampler"))),
        *(token(" "), token("1"), token("8"), token("8", 0.25, ("7", 0.6), ("x", 0.1, "format"))),
        *(token("9", 0.8), token("."), token("\n", 0.6, END, ("</think>", 0.01, "", True))),
        token("Tall", 0.05, (b"\xe2\x82", 0.4)),
    ]
    return reply_of(answer, [token("Hm"), token(" yes", 0.4, (" no", 0.5))], **fields)


@pytest.fixture
def user(start, scripted):
    return opened_on(start(scripted(" and", " so on")), tower())


def rows(card):
    return [(each.title, each.description.removeprefix(each.spoken)) for each in card.list.rows]


def type_own(user, word, text):
    click_word(user, word)
    for key in text:
        user.press(key)
    user.press(Qt.Key.Key_Return)
    user.wait_for_reply()


def test_pointing_lists_the_alternatives_to_the_least_likely_token(user):
    assert shaded(user) == [("in", "under 60%"), ("1889", "under 30%"), ("Tall", "under 10%")]
    viewport, card = user.window.transcript.viewport(), user.window.transcript.words.card
    user.qtbot.mouseMove(viewport, point_of(user, "1889"))
    user.wait(card.isVisible)
    assert (card.title.text(), card.chance.text()) == ("1889", "20% likely")
    assert rows(card) == [
        ("187", ", 60%"),
        ("188", ", 25%, written"),
        ("18x", ", 10%, removed by the format"),
    ]
    assert user.window.composer.box.hasFocus()
    user.qtbot.mouseMove(viewport, point_of(user, "in"))
    user.wait(lambda: card.title.text() == "in")
    assert [title for title, _ in rows(card)] == ["␣in", "␣<b>", "↵↵"]
    user.qtbot.mouseMove(viewport, QPoint(2, 2))
    user.wait(card.isHidden)


def test_the_keyboard_reaches_every_word_and_token_and_each_is_announced(user, monkeypatch):
    said, card = [], user.window.transcript.words.card
    monkeypatch.setattr(QAccessible, "updateAccessibility", lambda it: said.append(it.message()))
    user.keys("F7")
    user.press(Qt.Key.Key_Right)
    assert said[-1] == (
        "in, 50% likely. in, 50%, written; <b>, 20%; "
        "line break, line break, 10%, removed by the sampler."
    )
    for keys in ("F8", "F8", "Shift+F8", "F8", "F8"):
        user.keys(keys)
    assert [each.split(",")[0] for each in said[2:-1]] == ["1889", "Tall", "1889", "Tall"]
    assert said[-1] == "There is no unsure word beyond this one."
    user.press(Qt.Key.Key_Left, SHIFT)
    assert [title for title, _ in rows(card)] == ["↵", "End of the reply", "Marker </think>"]
    user.press(Qt.Key.Key_Left)
    assert card.title.text() == "."
    user.press(Qt.Key.Key_Escape)
    assert (card.isVisible(), QApplication.focusWidget()) == (False, user.window.composer.box)


def test_an_alternative_begins_a_version_that_keeps_what_it_shares(user, sent):
    click_word(user, "1889")
    user.press(Qt.Key.Key_Up)
    user.press(Qt.Key.Key_Return)
    user.wait_for_reply()
    assert (user.nodes[1].reasoning, user.texts[1]) == ("Hm yes", "Built in 187 and so on")
    assert shaded(user) == [("in", "under 60%"), ("187", "your choice")]
    assert "Recorded while Elder wrote, then recorded while scripted wrote." in user.transcript
    assert rows(click_word(user, "187"))[:2] == [("187", ", 60%, your choice"), ("188", ", 25%")]
    user.follow("previous", 1)
    assert user.texts[1] == "Built in 1889.\nTall"
    assert len(shaded(user)) == 3
    user.follow("next", 1)
    assert shaded(user)[-1] == ("187", "your choice")


def test_a_branch_goes_on_from_the_kv_cache(start, babbler):
    user = start(babbler)
    user.state.options.set_sampling("max_tokens", 80)
    user.state.options.set_sampling("temperature", 0)  # So that an alternative is below the word.
    user.ask("One")
    user.keys("Ctrl+P")
    wait_for_scoring(user)
    for _ in ("after scoring", "after recording"):
        user.keys("Shift+F7")
        user.press(Qt.Key.Key_Down)
        user.press(Qt.Key.Key_Return)
        user.wait_for_reply()
        outcome = user.nodes[1].outcome
        assert outcome.prompt_tokens - outcome.reused_tokens == 1
    assert "3 / 3" in user.transcript


@pytest.mark.parametrize(
    ("word", "own", "begun"),
    [
        ("in", "around", "Built around"),
        ("1889", "1900", "Built in 1900"),
        ("1889", ", alas ", "Built in, alas"),
        ("1889", ".5", "Built in .5"),
        ("1889", ". Then", "Built in. Then"),
        (".", "or so", "Built in 1889 or so"),
        ("Tall", "Big", "Built in 1889.\nBig"),
        ("Built", " Made", "Made"),
    ],
)
def test_the_users_own_word_gets_a_space_where_one_belongs(user, word, own, begun):
    type_own(user, word, own)
    assert user.texts[1] == f"{begun} and so on"
    assert shaded(user)[-1][1] == "your choice"
    assert "Some of the text" not in user.transcript


@pytest.mark.parametrize(
    ("word", "own", "begun"),
    [
        ("-", "or", "A man or"),
        ("made", "eating", "A man-eating"),
        ("tall", "big", "A man-made (big"),
        (".", "tower", "A man-made (tall) tower"),
        (":", "and", "A man-made (tall). **Big** and"),
        (":", "?", "A man-made (tall). **Big**?"),
        ("no", "yes", "A man-made (tall). **Big**: so, yes"),
    ],
)
def test_a_typed_word_leaves_the_one_before_with_its_markup_and_probability(
    start, scripted, word, own, begun
):
    pieces = (
        "A",
        " man",
        "-",
        "made",
        " (",
        "tall",
        ")",
        ".",
        " **",
        "Big",
        "**:",
        " so",
        ", ",
        "no",
    )
    user = opened_on(start(scripted("!")), reply_of(map(token, pieces)))
    type_own(user, word, own)
    assert user.texts[1] == f"{begun}!"
    assert "Some of the text" not in user.transcript


def test_a_word_that_a_server_calls_impossible_is_unsure(start):
    user = opened_on(start(), reply_of([token("It"), (" flew", -9999, ())]))
    user.keys("F8")
    assert user.window.transcript.words.card.title.text() == "flew"


def test_a_reply_can_be_ended_without_a_model_and_what_is_no_text_is_refused(start):
    user = opened_on(start(), tower())
    card = click_word(user, "Tall")
    pick(user, "\\xe2\\x82")
    assert "only a part of a character" in card.hint.text()
    user.press(Qt.Key.Key_Left, SHIFT)
    pick(user, "Marker </think>")
    assert "This is a marker" in card.hint.text()
    pick(user, "End of the reply")
    assert (user.texts[1], "2 / 2" in user.transcript) == ("Built in 1889.", True)
    click_word(user, "1889")
    pick(user, "18x")
    assert "format does not allow" in card.hint.text()
    pick(user, "187")
    assert (user.alerts, user.texts[1]) == ("No model is loaded.", "Built in 1889.")


def test_a_word_of_the_reasoning_has_the_model_think_on(start, scripted):
    user = opened_on(start(scripted(" wait", "</think>", "Done")), tower())
    user.follow("fold", 1)
    click_word(user, "yes")
    pick(user, "␣no")
    user.wait_for_reply()
    assert (user.nodes[1].reasoning, user.texts[1]) == ("Hm no wait", "Done")
    assert "Some of the text" not in user.transcript


def test_calls_and_later_messages_stay_with_the_old_version(start, scripted):
    reply = tower()
    reply.set_calls([ToolCall("1", "note", {})])
    user = opened_on(start(scripted(" more")), reply, "And?", "Nothing.")
    type_own(user, "in", "by")
    assert (user.texts, user.nodes[1].message.parts) == (["Well?", "Built by more"], ())
    user.follow("previous", 1)
    assert user.texts[2:] == ["And?", "Nothing."]
    assert user.nodes[1].message.tool_calls


def test_a_reply_that_is_being_written_is_stopped_and_stays(start, endless):
    user = opened_on(start(endless), tower())
    user.send("Go")
    user.wait(lambda: len(user.texts) == 4 and user.texts[3].count("tock") > 1)
    first = user.nodes[3]
    card = click_word(user, "tock")
    length = len(first.text)
    user.wait(lambda: len(first.text) > length + 400)  # More than the view holds.
    assert card.isVisible()
    user.press("x")
    user.press(Qt.Key.Key_Return)
    user.wait(lambda: user.texts[3].startswith("tick\nxtick"))
    user.state.stop()
    user.wait_for_reply()
    user.follow("previous", 3)
    assert user.texts[3] == first.text


def test_a_failure_or_an_early_stop_loses_nothing(start, babbler):
    named = NamedFormat("Digits", Format("regex", "[0-9]{9}"))
    reply = reply_of(tokens_of("123456789"), setup={"format": named.as_json()})
    user = opened_on(start(babbler), reply)
    type_own(user, "123456789", "abc")
    assert "format" in user.alerts
    assert user.texts[1] == "abc"
    click_word(user, "abc")
    user.press("7")
    user.press(Qt.Key.Key_Return)
    user.state.stop()
    user.wait_for_reply()
    assert (user.texts[1], "3 / 3" in user.transcript) == ("7", True)
    user.follow("continue", 1)
    user.wait_for_reply()
    assert (len(user.texts[1]), user.nodes[1].outcome.valid) == (9, True)
    for _ in range(2):
        user.follow("previous", 1)
    assert user.texts[1] == "123456789"


def test_a_server_that_cannot_go_on_says_so_and_cannot_score(start, remote):
    user = opened_on(connect(start(), remote.host), tower())
    type_own(user, "in", "by")
    assert "This server cannot go on with a reply." in user.alerts
    assert (user.texts[1], remote.bodies) == ("Built in 1889.\nTall", [])
    user.choose("Score with the loaded model")
    assert "Only a model on this computer can score a reply." in user.alerts
