"""The box that a message is typed in."""

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QGuiApplication, QInputMethodEvent, QKeyEvent, QResizeEvent, QTextCursor

from fireside_gui.chat.pasting import attachable_in, may_be_attached
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import TextBox, is_enter

_MOST_LINES = 8
_LONGEST_PASTE = 50_000


class MessageBox(TextBox):
    """Grows with its text. Enter sends, and Shift+Enter breaks the line."""

    entered = Signal()
    files_given = Signal(list)
    """Carries the paths, or the picture, of a paste or a drop."""
    long_text_pasted = Signal(str)

    def __init__(self, name: str) -> None:
        super().__init__(name, "bare", name)
        self.takes_files = True
        self._is_composing = False
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.set_zoom(0)

    def set_zoom(self, zoom: int) -> None:
        self.setFont(font(1 + zoom))
        self._fit()

    def show_text(self, text: str) -> None:
        """Show text that the user did not just type."""
        if text != self.text():
            self.blockSignals(True)
            self.setPlainText(text)
            self.moveCursor(QTextCursor.MoveOperation.End)
            self.blockSignals(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            # Qt wraps a paragraph only as it paints it, and then tells nobody.
            block = self.document().begin()
            while block.isValid() and block.blockNumber() < _MOST_LINES:
                self.blockBoundingRect(block)
                block = block.next()
            self._fit()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not is_enter(event):
            super().keyPressEvent(event)
        elif self._is_composing:
            QGuiApplication.inputMethod().commit()
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            self.entered.emit()

    def canInsertFromMimeData(self, source: QMimeData) -> bool:  # noqa: N802
        is_attached = self.takes_files and may_be_attached(source)
        return is_attached or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:  # noqa: N802
        if self.takes_files and (files := attachable_in(source)):
            self.files_given.emit(files)
        elif self.takes_files and len(source.text()) > _LONGEST_PASTE:
            # In the box, so much text would make every key press slow.
            self.long_text_pasted.emit(source.text())
        else:
            super().insertFromMimeData(source)

    def _fit(self) -> None:
        lines = int(self.document().size().height())  # This layout counts lines, not pixels.
        self.setFixedHeight(
            min(max(lines, 1), _MOST_LINES) * (self.fontMetrics().lineSpacing() + 1) + 10
        )
        policy = Qt.ScrollBarPolicy
        overflows = lines > _MOST_LINES
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if overflows else policy.ScrollBarAlwaysOff
        )
