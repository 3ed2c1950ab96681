"""The list of keyboard shortcuts. It is read from the menus, so it cannot go out of date."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QGridLayout, QMenu, QMenuBar

from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row, scrolling
from fireside_gui.widgets.tab_order import Dialog

_WHILE_WRITING = (
    ("Send", "Return"),
    ("Break the line", "Shift+Return"),
    ("Recall an earlier message", "Up"),
    ("Scroll the chat up", "PgUp"),
    ("Scroll the chat down", "PgDown"),
    ("Go to the next control", "Tab"),
)
_WHILE_COMPARING = (("Pick version 1, and so on", "Ctrl+1"), ("Pick the focused column", "Return"))


class ShortcutsDialog(Dialog):
    """Each menu's shortcuts under its name, after the keys of the composer."""

    def __init__(self, bar: QMenuBar) -> None:
        super().__init__(bar.window())
        groups = {
            heading: [(title, _native(QKeySequence(keys))) for title, keys in shortcuts]
            for heading, shortcuts in (("Writing", _WHILE_WRITING), ("Comparing", _WHILE_COMPARING))
        }
        for menu in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            groups[_plain(menu.title())] = list(_shortcuts_in(menu))
        grid = QGridLayout()
        grid.setColumnStretch(0, 1)
        grid.setContentsMargins(0, 0, 12, 0)
        for heading, shortcuts in groups.items():
            if shortcuts:
                label = Label(heading, "heading")
                label.setContentsMargins(0, 12 if grid.count() else 0, 0, 0)
                grid.addWidget(label, grid.rowCount(), 0)
            for title, keys in shortcuts:
                line = grid.rowCount()
                grid.addWidget(Label(title), line, 0)
                grid.addWidget(Label(keys, "quiet"), line, 1, Qt.AlignmentFlag.AlignRight)
        area = scrolling(grid)
        area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        area.setAccessibleName("Shortcuts")
        footer = row(STRETCH, Button("Close", self.reject))
        self.setLayout(column(area, footer, margins=(20, 18, 12, 16)))
        self.setWindowTitle("Keyboard shortcuts – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(440, 540)


def _shortcuts_in(menu: QMenu) -> Iterator[tuple[str, str]]:
    inner = menu.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly)
    for action in (action for each in (menu, *inner) for action in each.actions()):
        title, _, shown_keys = action.text().partition("\t")
        if keys := shown_keys or _native(action.shortcut()):
            yield _plain(title), keys


def _plain(title: str) -> str:
    return title.replace("&", "").removesuffix("…")


def _native(keys: QKeySequence) -> str:
    return keys.toString(QKeySequence.SequenceFormat.NativeText)
