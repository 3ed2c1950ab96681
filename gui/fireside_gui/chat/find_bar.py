"""The bar of "Find in this chat"."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QWidget
from shiboken6 import isValid

from fireside_gui.theme.style import COLUMN_WIDTH
from fireside_gui.widgets.basic import Button, Label, centered, frame, is_enter, row

_LONGEST_PHRASE = 500


class FindBar(QFrame):
    """A phrase, a count and the way to the next match. Closing it gives the focus back."""

    stepped = Signal(int)
    closed = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._earlier_focus = self._fallback_focus = parent
        self.query = QLineEdit(placeholderText="Find in this chat", maxLength=_LONGEST_PHRASE)
        self.query.setAccessibleName("Find in this chat")
        self.count = Label("", "hint")
        self.count.setMinimumWidth(80)
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = [
            Button("", action, "flat", icon_name=icon, name=name)
            for action, icon, name in (
                (lambda: self.stepped.emit(-1), "chevron-up", "Previous match"),
                (lambda: self.stepped.emit(1), "chevron-down", "Next match"),
                (self.dismiss, "close", "Close find"),
            )
        ]
        controls = frame(row(self.query, self.count, *buttons, spacing=2))
        self.setProperty("look", "bar")
        self.setLayout(centered(controls, COLUMN_WIDTH, (24, 6, 14, 6)))
        self.hide()

    def present(self) -> None:
        focus = QApplication.focusWidget()
        if focus and not self.isAncestorOf(focus):
            self._earlier_focus = focus
        self.show()
        self.query.setFocus()
        self.query.selectAll()

    def dismiss(self) -> None:
        earlier = self._earlier_focus
        if self.isAncestorOf(QApplication.focusWidget() or self._fallback_focus):
            is_usable = isValid(earlier) and earlier.isVisible()
            (earlier if is_usable else self._fallback_focus).setFocus()
        self.hide()
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif is_enter(event):
            self.stepped.emit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)
