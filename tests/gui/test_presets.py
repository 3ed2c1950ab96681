"""Presets, through their picker."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMenu

from fireside_gui.chat.regenerate_menu import fill_regenerate_menu
from tests.gui.test_chat_setups import YES, change_everything
from tests.gui.test_settings import type_over


def pick(user, text):
    user.pick(user.window.panel.presets.picker, text)


def save_as(user, name):
    pick(user, "Save as…")
    type_over(user.qtbot, user.window.panel.presets.name, name)


def face(user):
    shown = user.window.panel.presets.picker.face
    return f"{shown.title} {shown.detail}".strip()


def test_the_models_defaults_return_after_a_preset_of_ones_own(start, babbler):
    user = start(babbler)
    user.wait(lambda: user.state.templates.reasoning)
    before = user.state.chat.upcoming.now()
    user.window.panel.system.setPlainText("Only this.")
    save_as(user, "Short")
    change_everything(user)
    save_as(user, "Long")
    for name in ("Short", "Long"):
        pick(user, name)
        assert face(user) == name
        pick(user, "Model’s defaults")
        assert (face(user), user.state.chat.upcoming.now()) == ("Model’s defaults", before)


def test_replacing_what_no_preset_holds_can_be_undone(start, babbler):
    user = start(babbler)
    user.window.panel.system.setPlainText("Unsaved.")
    pick(user, "Precise")
    assert (user.state.options.system, user.alerts) == ("Unsaved.", "")
    pick(user, "Model’s defaults")
    user.click("Undo")
    assert (user.window.panel.system.text(), face(user)) == ("Unsaved.", "Precise")


def test_a_preset_is_updated_renamed_made_the_default_and_deleted(start, babbler, qtbot):
    user = start(babbler)
    change_everything(user)
    save_as(user, "Mine")
    user.state.options.set_sampling("top_k", 3)
    assert face(user) == "Mine changed"
    pick(user, "Update “Mine”")
    pick(user, "Start new chats like this one")
    pick(user, "Rename “Mine”…")
    type_over(qtbot, user.window.panel.presets.name, "precise")
    assert "a name of its own" in user.window.panel.presets.problem.text()
    type_over(qtbot, user.window.panel.presets.name, "Pirate")
    pick(user, "Delete “Pirate”")
    assert user.state.presets.stored.default == "Model’s defaults"
    user.state.alerts.shown[-1].remedy.run()
    user.ask("hi")
    user.window.close()
    user = start()
    user.click("New chat")
    state = user.state
    assert (face(user), state.options.sampling.top_k, state.formats.chosen) == ("Pirate", 3, YES)


def test_regenerating_with_a_preset_loads_its_model(start, scripted):
    user = start(scripted("Hello", name="one"))
    save_as(user, "One")
    user.state.models.open(scripted("Bye", name="two"))
    user.wait_for_model().ask("hi")
    menu = QMenu(user.window)
    fill_regenerate_menu(menu, user.state, user.nodes[1])
    next(each for each in menu.actions() if each.text() == "One").trigger()
    user.wait_for_reply()
    assert user.texts == ["hi", "Hello"]


def test_a_preset_travels_in_a_file(start, babbler, tmp_path, monkeypatch):
    file = tmp_path / "mine.json"
    for ask in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, ask, lambda *_: (str(file), ""))
    user = start(babbler)
    change_everything(user)
    save_as(user, "Mine")
    user.wait(lambda: user.state.templates.reasoning)
    expected = user.state.chat.upcoming.now()
    pick(user, "Export “Mine”…")
    pick(user, "Model’s defaults")
    for _ in range(2):
        pick(user, "Import…")
    assert list(user.state.presets.stored.own) == ["Mine", "Mine 2"]
    user.state.alerts.shown[-1].remedy.run()
    assert (user.state.chat.upcoming.now(), user.state.models.coming) == (expected, "")
    file.write_text("{}")
    pick(user, "Import…")
    assert user.window.panel.presets.problem.text() == "mine.json is not a Fireside preset."


def test_escape_closes_the_name_form(start, babbler):
    user = start(babbler)
    user.click("Settings")
    pick(user, "Save as…")
    user.press(Qt.Key.Key_Escape)
    presets = user.window.panel.presets
    assert (presets.name.isVisible(), presets.picker.hasFocus()) == (False, True)
