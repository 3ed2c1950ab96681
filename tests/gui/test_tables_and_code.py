import csv
import io

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QFontInfo, QWheelEvent
from PySide6.QtWidgets import QApplication

from fireside_gui.chat.card_bars import CardBar
from fireside_gui.text import table_copy
from fireside_gui.text.reply import ReplyText
from tests.gui.reading import ends_of, found, is_in_view, showing

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
NUMBERS = [f"{column},234,567.89" for column in range(1, 15)]
WIDE_TABLE = f"|{'head|' * 14}\n|{'-|' * 14}\n|{'|'.join(NUMBERS)}|\n"
WIDE_CODE = f"```\nfirst {'word ' * 60}last\n```\n"


def turn_wheel(user, over, x, y, modifier=NO_KEY):
    viewport = user.window.transcript.viewport()
    point = QPointF(viewport.width() / 2, ends_of(user, over)[0].y())
    rest = Qt.MouseButton.NoButton, modifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(viewport, QWheelEvent(point, point, QPoint(), QPoint(x, y), *rest))


def bars(user):
    return [each for each in user.window.transcript.findChildren(CardBar) if each.isVisible()]


def drag(qtbot, widget, start, end):
    qtbot.mousePress(widget, LEFT, pos=start)
    qtbot.mouseMove(widget, end)
    qtbot.mouseRelease(widget, LEFT, pos=end)


def rows_of(markdown):
    return ReplyText(None).parts(markdown)[1:]


def test_code_and_numbers_never_break_and_prose_in_a_cell_wraps_to_fit(start):
    prose = f"|a|b|\n|-|-|\n|key|opening {'word ' * 60}closing|\n"
    user = showing(start, "q", f"{WIDE_TABLE}\n{WIDE_CODE}\n{prose}")
    for text in (*NUMBERS, "first"):
        assert found(user, text).block().layout().lineCount() == 1
    assert ends_of(user, "closing")[0].y() > ends_of(user, "opening")[0].y()
    assert [bar.accessibleName() for bar in bars(user)] == [
        "Scroll the table sideways",
        "Scroll the code sideways",
    ]


def test_each_block_scrolls_by_itself_with_the_wheel(start):
    user = showing(start, "q", f"{WIDE_TABLE}\n{WIDE_CODE}")

    def ends_in_view():
        return is_in_view(user, NUMBERS[-1]), is_in_view(user, "last")

    assert ends_in_view() == (False, False)
    turn_wheel(user, "first", -12_000, 0)
    assert ends_in_view() == (False, True)
    turn_wheel(user, "head", 0, -12_000)
    assert ends_in_view() == (False, True)
    turn_wheel(user, "head", 0, -12_000, Qt.KeyboardModifier.ShiftModifier)
    assert ends_in_view() == (True, True)


def test_the_bar_is_dragged_or_reached_by_keyboard(start, qtbot):
    user = showing(start, "q", WIDE_CODE)
    [bar], before = bars(user), ends_of(user, "first")[0].x()
    drag(qtbot, bar, QPoint(20, 5), QPoint(bar.width() - 1, 5))
    assert is_in_view(user, "last")
    user.window.transcript.setFocus()
    user.press(Qt.Key.Key_Tab)
    user.press(Qt.Key.Key_Home)
    assert (bar.hasFocus(), ends_of(user, "first")[0].x()) == (True, before)
    user.window.transcript.setFocus()
    user.press(Qt.Key.Key_Right)
    assert ends_of(user, "first")[0].x() == before - bar.value() < before


def test_copy_and_the_bar_stay_in_reach_in_a_long_block(start, qtbot, qapp):
    code = "\n".join(f"line {number} {'x' * 200}" for number in range(300))
    user = showing(start, "q", f"```\n{code}\n```")
    view = user.window.transcript
    view.verticalScrollBar().setValue(view.verticalScrollBar().maximum() // 2)
    assert not is_in_view(user, "line 0 ")
    assert is_in_view(user, "Copy")
    assert view.viewport().rect().contains(bars(user)[0].geometry())
    qtbot.mouseClick(view.viewport(), LEFT, pos=ends_of(user, "Copy")[0] + QPoint(5, 0))
    assert qapp.clipboard().text() == code


def test_a_selection_runs_across_messages_and_into_scrolled_code(start, qtbot, qapp):
    user = showing(start, "my question", f"|a|b|\n|-|-|\n|1|2|\n\n{WIDE_CODE}")
    view = user.window.transcript
    turn_wheel(user, "first", -12_000, 0)
    drag(qtbot, view.viewport(), ends_of(user, "question")[0], ends_of(user, "las")[1])
    view.copy()
    assert qapp.clipboard().text() == f"question\na\tb\n1\t2\nfirst {'word ' * 60}las"


def test_a_right_to_left_table_begins_on_the_right(start):
    user = showing(start, "q", "|ID|שם|עיר|\n|-|-|-|\n|7|דנה|חיפה|\n\n|one|two|\n|-|-|")
    first, second, third, one, two = (
        ends_of(user, text)[0].x() for text in ("ID", "דנה", "חיפה", "one", "two")
    )
    assert first > second > third
    assert one < two


def test_code_in_right_to_left_text_runs_left_to_right_and_copies_as_it_is(start, qapp):
    user = showing(start, "q", "קרא `--run()` ואז `x` סוף")
    view = user.window.transcript
    assert ends_of(user, "-r")[0].x() < ends_of(user, "un")[0].x() < ends_of(user, ")")[0].x()
    view.selectAll()
    view.copy()
    assert qapp.clipboard().text() == "q\nקרא --run() ואז x סוף"
    for phrase in ("--run()", "un", "ואז x סוף", "סוף"):
        view.finder.bar.query.setText(phrase)
        [match] = view.matches_in(range(len(view.typesetter.placed)))
        assert view.typesetter.text_between(*match[:2]) == phrase


def test_a_bar_that_stays_in_view_has_no_text_behind_it(start):
    code = "\n".join(["#" * 200] * 300)
    user = showing(start, "q", f"```\n{code}\n```")
    view = user.window.transcript
    for step in range(0, 20, 4):
        view.verticalScrollBar().setValue(view.verticalScrollBar().maximum() // 2 + step)
        beside_the_handle = bars(user)[0].geometry().adjusted(view.width() // 2, 1, 0, 0)
        image = view.viewport().grab(beside_the_handle).toImage()
        pixels = {image.pixel(x, y) for x in range(20) for y in range(image.height())}
        assert len(pixels) == 1


def test_a_table_is_copied_as_markdown_or_for_a_spreadsheet(start, qapp):
    table = "| **Name** | Sum |\n| :-- | --: |\n| `a\\|b` | =1+1 |\n"
    user = showing(start, "q", f"Before\n\n{table}")
    user.follow("table.0", 1)
    assert qapp.clipboard().text() == table
    user.follow("cells.0", 1)
    assert qapp.clipboard().text() == "Name\tSum\na|b\t'=1+1\n"
    assert ">a|b</td>" in qapp.clipboard().mimeData().html()
    qapp.clipboard().clear()


@pytest.mark.parametrize(
    ("cell", "pasted"),
    [
        *((it, f"'{it}") for it in ("=A1", "+1+A1", "-2+3", "@SUM(A1)", "\uff1dA1", '"=A1"')),
        *((it, f"'{it}") for it in ("007", "1/2", "1e5", "1.10", "12:30", "MAR1", "$5", "TRUE")),
        ("1234567890123456", "'1234567890123456"),
        ("'quoted'", "''quoted'"),
        ("a\t=A1<br>=A2", "a =A1 =A2"),
        *((it, it) for it in ("42", "plain words", 'a "b"', "")),
    ],
)
def test_a_cell_stays_one_cell_of_text_as_plain_text(cell, pasted):
    text = table_copy.as_tab_separated(rows_of(f"|a|b|\n|-|-|\n|{cell}|next|"))
    assert list(csv.reader(io.StringIO(text), delimiter="\t"))[1:] == [[pasted, "next"]]


def test_cells_are_marked_as_text_in_html():
    html = table_copy.as_html(rows_of("|007|-5|=A1|<b>'|a<br>b|\n|-|-|-|-|-|"))
    assert html.count("mso-number-format") == 5
    for cell in ("007", "-5", "&#x27;=A1", "&lt;b&gt;&#x27;"):
        assert f">{cell}</td>" in html
    assert "a<br style='mso-data-placement:same-cell'>b" in html


@pytest.mark.parametrize("cell", ["-", "+49 (30) 1234-5", "-1.5%"])
def test_a_dash_or_a_telephone_number_gets_no_apostrophe_in_html(cell):
    assert f">{cell}</td>" in table_copy.as_html(rows_of(f"|a|b|\n|-|-|\n|{cell}|c|"))


def test_only_code_is_formatted_in_the_users_message(start, qapp):
    user = showing(start, "# **Why** is `total` wrong?\n```python\nreturn  1\n```\n- thanks", "a")
    assert user.transcript.startswith(
        "# **Why** is total wrong?\npython\t Copy\nreturn  1\n- thanks"
    )
    for text, is_code in (("total", True), ("return", True), ("wrong", False)):
        assert QFontInfo(found(user, text).charFormat().font()).fixedPitch() == is_code
    user.follow("code.bubble0", 0)
    assert qapp.clipboard().text() == "return  1"


def test_reasoning_is_formatted_and_its_code_is_its_own(start, scripted, qapp):
    pieces = "<think>", "**Plan**\n", "```\ndraft\n```", "</think>", "~~~\nfinal\n~~~"
    user = start(scripted(*pieces))
    user.ask("hi")
    user.follow("fold", 1)
    assert found(user, "Plan").charFormat().fontWeight() > 400
    for link, code in (("code.reasoning0", "draft"), ("code.0", "final")):
        user.follow(link, 1)
        assert qapp.clipboard().text() == code
