import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QLineEdit,
    QPlainTextEdit,
    QScrollBar,
    QTextEdit,
)


def type_over(qtbot, entry, text):
    entry.selectAll()
    qtbot.keyClicks(entry, text)
    qtbot.keyClick(entry, Qt.Key.Key_Return)


def test_the_panel_shapes_the_next_reply_and_is_remembered(start, babbler, qtbot, sent):
    user = start(babbler)
    user.click("Settings")
    panel = user.window.panel
    qtbot.keyClicks(panel.system, "Be kind.")
    panel.controls["temperature"].slider.setValue(30)
    type_over(qtbot, panel.controls["max_tokens"].entry, "5")
    type_over(qtbot, panel.stops.entry, "User:")
    user.window.close()

    user = start()
    user.ask("hi")
    assert (sent[0].system, sent[0].stop, sent[0].sampling.temperature) == (
        "Be kind.",
        ("User:",),
        0.3,
    )
    assert len(user.texts[1]) == 5
    user.click("Remove User:")
    assert user.state.options.stop == []


def test_a_value_out_of_range_is_refused_with_its_range(start, qtbot):
    user = start()
    control = user.window.panel.controls["top_p"]
    type_over(qtbot, control.entry, "7")
    assert "from 0 to 1" in control.problem.text()
    assert user.state.options.sampling.top_p == 0.95


def test_version_1_of_the_settings_opens(start, home, babbler):
    home.mkdir()
    stored = {
        "version": 1,
        "model": str(babbler),
        "models": {str(babbler): {"template": "vicuna"}},
        "system": "Be kind.",
        "stop": ["User:"],
        "sampling": {"top_k": 7},
    }
    (home / "settings.json").write_text(json.dumps(stored))
    state = start().state
    assert (state.templates.current.name, state.options.system) == ("vicuna", "Be kind.")
    assert (state.options.stop, state.options.sampling.top_k) == (["User:"], 7)


@pytest.mark.parametrize(
    ("content", "alert"),
    [
        ("{", "kept as"),
        ('{"version": 9}', "newer Fireside"),
        ('{"version": 1, "models": 3, "recent": [1], "sampling": {"top_p": 9, "x": 1}}', ""),
    ],
)
def test_bad_settings_leave_the_app_usable(start, home, scripted, content, alert):
    home.mkdir()
    (home / "settings.json").write_text(content)
    user = start(scripted("Hello"))
    assert alert in user.alerts
    user.ask("hi")
    assert user.texts == ["hi", "Hello"]


def test_every_control_has_a_name_and_takes_the_keyboard(start):
    window = start().window
    for kind in (QAbstractButton, QAbstractSlider, QLineEdit, QPlainTextEdit, QTextEdit):
        for control in window.findChildren(kind):
            if not isinstance(control, QScrollBar):
                assert control.accessibleName(), control
                assert control.focusPolicy() & Qt.FocusPolicy.TabFocus, control


def test_the_window_fits_800_by_600_with_the_panel_and_a_long_error(start, babbler, tmp_path):
    user = start(babbler)
    user.click("Settings")
    user.state.models.open(tmp_path / ("long" * 50 + ".gguf"))
    needed = user.wait_for_model().window.layout().minimumSize()
    assert needed.width() <= 800
    assert needed.height() <= 600
