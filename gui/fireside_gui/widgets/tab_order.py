"""A tab order that follows the layout. Qt's follows the order in which widgets were made."""

import itertools
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QLayout, QScrollArea, QWidget


def order_tabs(root: QWidget) -> None:
    """Have Tab go through the controls under `root` as they are laid out now."""
    for before, after in itertools.pairwise(_controls(root)):
        QWidget.setTabOrder(before, after)


class TabOrdered(QWidget):
    """Orders its controls at each Tab, so those that come and go are always in their place."""

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        order_tabs(self)
        return super().focusNextPrevChild(forward)

    def showEvent(self, event: QShowEvent) -> None:
        order_tabs(self)
        super().showEvent(event)


class Dialog(QDialog):
    """A dialog that does as `TabOrdered` does, and opens no larger than the screen."""

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        order_tabs(self)
        return super().focusNextPrevChild(forward)

    def resize_within_screen(self, width: int, height: int) -> None:
        room = self.screen().availableSize()
        self.resize(min(width, room.width() - 20), min(height, room.height() - 50))


def _controls(widget: QWidget | None) -> Iterator[QWidget]:
    if widget is None:
        return
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
        yield widget
    if isinstance(widget, QScrollArea):
        yield from _controls(widget.widget())
    else:
        yield from _laid_out(widget.layout())


def _laid_out(layout: QLayout | None) -> Iterator[QWidget]:
    for index in range(layout.count() if layout else 0):
        if layout and (item := layout.itemAt(index)):
            yield from _controls(item.widget())
            yield from _laid_out(item.layout())
