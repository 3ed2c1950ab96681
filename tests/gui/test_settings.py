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
    QToolButton,
)

from fireside import Engine, Overflow, Sampling
from fireside.values.options import declared
from fireside_gui.settings.option_control import OptionControl
from tests.helpers import rewrite_model


def control(user, name):
    controls = user.window.panel.findChildren(OptionControl)
    matches = [each for each in controls if each.option.name == name]
    return matches[-1]


def type_over(qtbot, entry, text):
    entry.selectAll()
    qtbot.keyClicks(entry, text)
    qtbot.keyClick(entry, Qt.Key.Key_Return)


def test_the_panel_shapes_the_next_reply_and_is_remembered(start, babbler, qtbot, sent):
    user = start(babbler)
    user.click("Settings")
    panel = user.window.panel
    user.click("Advanced")
    qtbot.keyClicks(panel.system, "Be kind.")
    control(user, "temperature").slider.setValue(30)
    type_over(qtbot, control(user, "max_tokens").entry, "5")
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
    user.click("Advanced")
    user.click("Remove User:")
    assert user.state.options.stop == []


def test_a_value_out_of_range_is_refused_with_its_range(start, qtbot):
    user = start()
    user.click("Settings")
    user.click("Advanced")
    type_over(qtbot, control(user, "top_p").entry, "7")
    assert "from 0 to 1" in control(user, "top_p").problem.text()
    assert user.state.options.sampling.top_p == 0.95
    user.pick(user.window.panel.presets.picker, "Precise")
    assert (control(user, "top_p").entry.text(), control(user, "top_p").problem.text()) == (
        "0.90",
        "",
    )


def test_mirostat_marks_the_cuts_that_it_replaces(start, qtbot):
    user = start()
    user.click("Settings")
    user.click("Advanced")
    user.state.options.set_sampling("mirostat", 2)
    enabled = [control(user, it).isEnabled() for it in ("temperature", "top_p", "repeat_penalty")]
    assert enabled == [True, False, True]
    assert "Not used while Mirostat is on." in user.labels()
    type_over(qtbot, control(user, "temperature").entry, "0")
    assert "Mirostat" not in user.labels()


def test_minus_one_lifts_the_limit_on_a_reply(start, qtbot):
    user = start()
    entry = control(user, "max_tokens").entry
    type_over(qtbot, entry, "5")
    type_over(qtbot, entry, "-1")
    assert (user.state.options.sampling.max_tokens, entry.text()) == (None, "")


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
    user = start()
    window = user.window
    for name in ("Settings", "Advanced", "More samplers and their order", "Engine"):
        user.click(name)
    for group in (Sampling, Overflow, Engine):
        assert all(control(user, name).help.text() for name in declared(group))
    for kind in (QAbstractButton, QAbstractSlider, QLineEdit, QPlainTextEdit, QTextEdit):
        for each in window.findChildren(kind):
            if not isinstance(each, QScrollBar | QToolButton):  # Qt's own.
                assert each.accessibleName(), each
                assert each.focusPolicy() & Qt.FocusPolicy.TabFocus, each


def test_the_window_fits_800_by_600_with_the_panel_and_a_long_error(start, babbler, tmp_path):
    user = start(babbler)
    user.click("Settings")
    user.window.resize(800, 600)
    user.state.models.open(tmp_path / ("long" * 50 + ".gguf"))
    needed = user.wait_for_model().window.layout().minimumSize()
    assert needed.width() <= 800
    assert needed.height() <= 600


def test_folded_samplers_their_order_and_presets(start, babbler, qtbot):
    user = start(babbler)
    user.click("Settings")
    user.click("Advanced")
    user.click("More samplers and their order")
    user.click("Move Temperature up")
    control(user, "penalize_nl").box.click()
    type_over(qtbot, control(user, "logit_bias").chips.entry, "a-inf")
    mine, presets = user.state.options.sampling, user.window.panel.presets
    assert (mine.samplers[-3:], mine.penalize_nl) == (("temperature", "xtc", "infill"), False)
    assert (mine.logit_bias, presets.picker.face.title) == ((("a", float("-inf")),), "Custom")
    user.pick(presets.picker, "Save as…")
    type_over(qtbot, presets.name, "Mine")
    user.pick(presets.picker, "Precise")
    assert (control(user, "temperature").entry.text(), control(user, "logit_bias").chips.texts) == (
        "0.30",
        [],
    )
    user.window.close()

    user = start()
    user.pick(user.window.panel.presets.picker, "Mine")
    assert user.state.options.sampling == mine


def test_the_files_defaults_show_until_they_are_changed(start, babbler, tmp_path, qtbot):
    user = start(rewrite_model(babbler, tmp_path / "m.gguf", {"general.sampling.temp": 0.6}))
    entry = control(user, "temperature").entry
    assert entry.text() == "0.60"
    type_over(qtbot, entry, "1")
    assert user.state.options.sampling.temperature == 1
    type_over(qtbot, entry, " ")
    assert entry.text() == "0.60"


def test_the_everyday_settings_come_first_and_keep_their_usual_terms(start):
    user = start()
    user.click("Settings")
    assert ("Creativity" in user.labels(), "Top-p" in user.labels()) == (True, False)
    assert "Temperature (--temperature)" in control(user, "temperature").toolTip()


def test_preferences_can_stop_the_model_writing_titles(start):
    user = start()
    user.state.settings.set("model_titles", None)
    user.window.preferences.model_titles.click()
    assert user.state.settings.get("model_titles", True) is False
