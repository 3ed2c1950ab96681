"""The files that a collection's index leaves out."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QWidget

from fireside.values.wording import count
from fireside.values.work import Done
from fireside_gui.documents.names import one_line
from fireside_gui.state.collections import CollectionsState
from fireside_gui.theme.colors import colors
from fireside_gui.widgets.basic import STRETCH, Button, TextBox, column, row
from fireside_gui.widgets.cards import Line
from fireside_gui.widgets.stepper import Stepper
from fireside_gui.widgets.tab_order import Dialog

_FILES_AT_ONCE = 1000


class SkippedDialog(Dialog):
    """Lists each skipped file, with the reason."""

    def __init__(self, parent: QWidget, collections: CollectionsState, name: str) -> None:
        super().__init__(parent.window())
        self._name, self._files = name, list[tuple[str, str]]()
        self._heading = Line(f"Skipped in “{name}”", "strong")
        self._pages = Stepper("page of the list", 1, self._show_page)
        self.text = TextBox("The skipped files", "output")
        self.text.setReadOnly(True)
        heading = row(self._heading, STRETCH, self._pages)
        close = row(STRETCH, Button("Close", self.reject))
        self.setLayout(column(heading, self.text, close, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Skipped files – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(620, 420)
        self._pages.go_to(0)
        self.finished.connect(collections.list_skipped(name, self._on_answer))

    def _on_answer(self, answer: list[tuple[str, str]] | Done) -> None:
        if isinstance(answer, list):
            self._files = answer
            self._heading.setText(f"{count(len(answer), 'item')} skipped in “{self._name}”")
            self._pages.total = max(1, -(-len(answer) // _FILES_AT_ONCE))
            self._pages.go_to(0)
        elif answer.error:
            self.text.setPlainText(str(answer.error))

    def _show_page(self, index: int) -> None:
        files = self._files[index * _FILES_AT_ONCE :][:_FILES_AT_ONCE]
        usual, quiet = QTextCharFormat(), QTextCharFormat()
        quiet.setForeground(QColor(colors().quiet))
        self.text.clear()
        cursor = QTextCursor(self.text.document())
        cursor.beginEditBlock()
        for file, why in files:
            cursor.insertText(one_line(file), usual)
            cursor.insertText(f"\n    {one_line(why)}\n", quiet)
        cursor.endEditBlock()
        self.text.moveCursor(QTextCursor.MoveOperation.Start)
