"""A box for source text, with line numbers and one marked line."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QTextCursor, QTextFormat
from PySide6.QtWidgets import QTextEdit, QWidget

from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import TextBox

_GAP = 8


class SourceBox(TextBox):
    """An editor for schemas and grammars, which can mark the line of an error."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.marked_line = 0
        self.setFont(font(-1, fixed=True))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)  # Lines wrap.
        self._numbers = _LineNumbers(self)
        self.updateRequest.connect(lambda: self._numbers.update())
        self.blockCountChanged.connect(self._make_room)

    def mark_line(self, number: int) -> None:
        """Lines count from 1, and 0 marks none."""
        self.marked_line = min(number, self.blockCount())
        mark = QTextEdit.ExtraSelection()
        mark.format.setBackground(QColor(colors().bad_card))
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        mark.cursor = QTextCursor(self.document().findBlockByNumber(max(0, self.marked_line - 1)))
        self.setExtraSelections([mark] if number else [])

    def go_to_mark(self) -> None:
        self.setTextCursor(QTextCursor(self.document().findBlockByNumber(self.marked_line - 1)))
        self.setFocus()

    def replace_text(self, text: str) -> None:
        """Unlike `setPlainText`, this can be undone."""
        cursor = QTextCursor(self.document())
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.insertText(text)
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._make_room()

    def _make_room(self) -> None:
        width = self.fontMetrics().horizontalAdvance(f"{self.blockCount():02}") + _GAP
        self.setViewportMargins(width, 0, 0, 0)
        view = self.viewport().geometry()
        self._numbers.setGeometry(view.left() - width, view.top(), width, view.height())


class _LineNumbers(QWidget):
    def __init__(self, box: SourceBox) -> None:
        super().__init__(box)
        self._box = box

    def paintEvent(self, event: QPaintEvent) -> None:
        box, block = self._box, self._box.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setFont(box.font())
            while block.isValid():
                top = box.blockBoundingGeometry(block).translated(box.contentOffset()).top()
                if top > self.height():
                    break
                number = block.blockNumber() + 1
                painter.setPen(
                    QColor(colors().bad if number == box.marked_line else colors().quiet)
                )
                line = QRectF(0, top, self.width() - _GAP, box.fontMetrics().height())
                painter.drawText(line, Qt.AlignmentFlag.AlignRight, str(number))
                block = block.next()
