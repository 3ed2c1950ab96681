"""Previous and next, with the number in between."""

from collections.abc import Callable

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QWidget

from fireside_gui.widgets.basic import Button, Label, row


class Stepper(QWidget):
    """Steps through `total` things, and round from the last to the first."""

    def __init__(self, noun: str, total: int, show: Callable[[int], object]) -> None:
        super().__init__()
        self.total = total
        self._index, self._show = 0, show
        self._label = Label(look="hint")
        back = self._button(f"Previous {noun}", -1, "chevron-left", "Ctrl+[")
        forth = self._button(f"Next {noun}", 1, "chevron-right", "Ctrl+]")
        self.setLayout(row(back, self._label, forth, spacing=2))

    def go_to(self, index: int) -> None:
        self._index = index % self.total
        self._label.setText(f"{self._index + 1:,} / {self.total:,}")
        self.setVisible(self.total > 1)
        self._show(self._index)

    def step(self, distance: int) -> None:
        if self.total > 1:
            self.go_to(self._index + distance)

    def _button(self, name: str, step: int, icon_name: str, keys: str) -> Button:
        button = Button("", lambda: self.step(step), "flat", icon_name=icon_name, name=name)
        button.setShortcut(QKeySequence(keys))
        return button
