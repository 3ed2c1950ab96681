"""A prompt as the model gets it, with its control tokens marked."""

import re

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor

from fireside.values.template import Markup
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import TextBox

_LONGEST_SHOWN = 200_000


class MarkupView(TextBox):
    def __init__(self, name: str) -> None:
        super().__init__(name, "output")
        self.setReadOnly(True)
        self.setFont(font(-1, fixed=True))

    def show_text(self, text: str, markup: Markup) -> None:
        text = text[:_LONGEST_SHOWN]
        used = sorted((each for each in markup.specials if each in text), key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, used))})", text) if used else [text]
        plain, control = QTextCharFormat(), QTextCharFormat()
        control.setForeground(QColor(colors().accent))
        position = self.verticalScrollBar().value()
        self.clear()
        cursor = QTextCursor(self.document())
        for index, part in enumerate(parts):
            cursor.insertText(part, control if index % 2 else plain)
        self.verticalScrollBar().setValue(position)
