"""Adding items to menus."""

from collections.abc import Callable

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

Keys = str | QKeySequence.StandardKey


def add(menu: QMenu, title: str, run: Callable[[], object], keys: Keys = "") -> QAction:
    """Add an item that calls `run`."""
    action = menu.addAction(title)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: run())
    return action


def context_menu(parent: QWidget) -> QMenu:
    """Return a menu that is deleted when it closes."""
    menu = QMenu(parent)
    menu.aboutToHide.connect(menu.deleteLater)
    return menu
