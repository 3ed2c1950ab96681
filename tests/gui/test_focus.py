"""The settings, the dialogs and the Models page by keyboard, and what menus show."""

import itertools
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QWidget

from fireside.tools.mcp.store import ServerStore
from fireside_gui.theme.colors import colors
from fireside_gui.widgets.chips import ChipList
from tests import mcp_server


def opened(user, place):
    window = user.window
    if place == "panel":
        for name in ("Settings", "Advanced", "More samplers and their order", "Engine"):
            user.click(name)
        user.state.options.set_stop(["a", "b"])
    elif place == "browser":
        user.click("Models")
        user.click("Add a server…")
        user.wait(lambda: not user.state.local_models.is_scanning)
    elif place == "documents":
        user.state.collections.add(Path(__file__).with_name("puppet"))
        user.choose("Documents")
        user.wait(lambda: "Finished" in user.labels())
    elif place == "tools":
        ServerStore().save(mcp_server.config())
        user.choose("Tools")
    elif place == "editor":
        window.editor.present()
    elif place == "format_editor":
        window.format_editor.present(None)
    else:
        user.click("Preferences")
    root = getattr(window, place)
    root.activateWindow()
    user.wait(root.isActiveWindow)
    user.qtbot.wait(300)
    return root


def looks(widget):
    is_in_a_frame = isinstance(widget, QLineEdit) and isinstance(widget.parent(), ChipList)
    return (widget.parent() if is_in_a_frame else widget).grab().toImage()


@pytest.mark.parametrize(
    "place", ["panel", "browser", "editor", "format_editor", "preferences", "documents", "tools"]
)
def test_tab_reaches_each_control_in_reading_order_and_shows_where_it_is(start, babbler, place):
    user = start(babbler)
    root = opened(user, place)
    controls = {
        each
        for each in root.findChildren(QWidget)
        if each.isVisible() and each.isEnabled() and each.window() is root.window()
        if each.focusPolicy() & Qt.FocusPolicy.TabFocus and not each.focusProxy()
    }
    min(controls, key=lambda each: each.mapTo(root, QPoint()).toTuple()[::-1]).setFocus()
    visited = []
    while (control := QApplication.focusWidget()) in controls and control not in visited:
        visited.append(control)
        focused = looks(control)
        user.press(Qt.Key.Key_Tab)
        edge = (focused.width() // 2, 0)
        assert focused.pixel(*edge) != looks(control).pixel(*edge), control.accessibleName()
    assert [each.accessibleName() for each in controls - set(visited)] == []
    if place != "editor":  # It has two columns.
        tops = [each.mapTo(root, each.rect().center()).y() for each in visited]
        assert all(after > before - 12 for before, after in itertools.pairwise(tops))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_menu_ticks_only_the_current_choice(start, babbler, theme):
    user = start(babbler)
    user.state.settings.set("theme", theme)
    user.menu(user.window.template_picker)
    [view] = (it for it in user.window.findChildren(QMenu) if it.title() == "&View")
    accent = QColor(colors().accent).getRgb()
    for menu in (user.window.template_picker.menu(), view):
        image = menu.grab().toImage()
        for action in filter(lambda each: each.isCheckable(), menu.actions()):
            row = menu.actionGeometry(action)
            pixels = (image.pixelColor(x, row.center().y() + y) for x in range(32) for y in (0, 2))
            distances = (
                max(abs(a - b) for a, b in zip(it.getRgb(), accent, strict=True)) for it in pixels
            )
            assert (min(distances) < 40) == action.isChecked(), action.text()


def test_the_item_that_a_menu_is_on_has_the_focus_ring(start):
    [view] = (it for it in start().window.findChildren(QMenu) if it.title() == "&View")
    view.setActiveAction(item := view.actions()[1])
    image = view.grab().toImage().copy(view.actionGeometry(item))
    assert image.pixelColor(image.width() // 2, 0) == QColor(colors().accent)


@pytest.mark.parametrize("keys", ["Ctrl+L", "Ctrl+T", "Ctrl+J"])
def test_a_menu_of_choices_opens_on_the_current_one(start, babbler, keys):
    def look():
        seen.append((menu := QApplication.activePopupWidget()).activeAction())
        menu.close()

    user, seen = start(babbler), []
    QTimer.singleShot(100, look)  # A button's menu has an event loop of its own.
    user.keys(keys)
    user.wait(lambda: seen)
    assert seen[0].isChecked()


def test_unfolding_a_section_at_the_foot_of_the_panel_shows_what_is_in_it(start, babbler):
    user = start(babbler)
    user.window.resize(800, 600)
    user.click("Settings")
    user.button("Advanced").setFocus()
    user.press(Qt.Key.Key_Return)
    stop_texts = user.window.panel.findChild(ChipList)
    user.wait(lambda: stop_texts.visibleRegion().boundingRect() == stop_texts.rect())


def test_the_system_prompts_box_grows_with_its_text(start, qtbot):
    user = start()
    user.click("Settings")
    box, heights = user.window.panel.system, []
    for lines in (1, 12, 500, 1):
        box.setPlainText("\n".join(["line"] * lines))
        qtbot.wait(10)
        heights.append((box.height(), box.verticalScrollBar().maximum() > 0))
    assert heights[0] == heights[3] < heights[1] < heights[2]
    assert [scrolls for _, scrolls in heights] == [False, False, True, False]
