"""One of the passages that a reply was given, in its surroundings and on its page."""

import os
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QShowEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QCheckBox, QWidget

from fireside.values.sources import Passage, Sources
from fireside_gui.documents.names import shortened
from fireside_gui.documents.opening import may_open, open_file, show_in_folder
from fireside_gui.documents.page_view import PageView
from fireside_gui.state.backend import Backend
from fireside_gui.theme.colors import colors
from fireside_gui.widgets.basic import STRETCH, Button, Label, TextBox, column, row
from fireside_gui.widgets.cards import Line, facts
from fireside_gui.widgets.stepper import Stepper
from fireside_gui.widgets.tab_order import Dialog

_HIGHLIGHT_ALPHA = 46
_LINES_ABOVE = 3
_SEEN = "The model saw the highlighted text"
_NOTES = "The model’s own notes on this part, which may be wrong"
_GONE = "The file is no longer there, so this is the copy kept with the chat"


class PassageText(TextBox):
    """A passage, highlighted between the text before it and after it."""

    def __init__(self) -> None:
        super().__init__("The passage")
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.document().setDocumentMargin(10)
        self._start = 0

    def show_passage(self, passage: Passage, *, is_marked: bool) -> None:
        around, marked, tint = QTextCharFormat(), QTextCharFormat(), QColor(colors().accent)
        around.setForeground(QColor(colors().quiet))
        tint.setAlpha(_HIGHLIGHT_ALPHA if is_marked else 0)
        marked.setBackground(tint)
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.insertText(passage.before, around)
        self._start = cursor.position()
        cursor.insertText(passage.text, marked)
        cursor.insertText(passage.after, around)
        self.scroll_to_passage()

    def scroll_to_passage(self) -> None:
        cursor, bar = QTextCursor(self.document()), self.verticalScrollBar()
        cursor.setPosition(self._start)
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.setTextCursor(cursor)  # Coming from the end, Qt puts it on the first line.
        if self.cursorRect().top() < _LINES_ABOVE * self.fontMetrics().lineSpacing():
            bar.setValue(bar.value() - _LINES_ABOVE)


class PassageDialog(Dialog):
    """Steps through a reply's sources. Their text is the chat's own, so no file is needed."""

    def __init__(self, parent: QWidget, backend: Backend, sources: Sources, index: int) -> None:
        super().__init__(parent)
        self._sources, self._passage = sources, sources.passages[index]
        self._place, self._about = Line("", "strong"), Label(look="hint", wrap=True)
        self.text, self.page = PassageText(), PageView(backend)
        steps = Stepper("passage", len(sources.passages), self._show)
        self._open = Button("Open the file", lambda: self._hand_over(is_file=True))
        self._reveal = Button("Show in folder", lambda: self._hand_over(is_file=False))
        copy = Button("Copy", lambda: QGuiApplication.clipboard().setText(self._passage.text))
        self._page_only = QCheckBox("Page only")
        self._page_only.toggled.connect(lambda is_on: self.text.setHidden(is_on))
        self._problem = Label(look="problem", wrap=True)
        heading = row(column(self._place, self._about, spacing=2), steps)
        heading.setStretch(0, 1)
        body = row(self.text, self.page, spacing=10)
        body.setStretch(0, 2)
        body.setStretch(1, 3)
        close = Button("Close", self.reject)
        buttons = row(self._open, self._reveal, copy, self._page_only, STRETCH, close)
        self.setLayout(
            column(heading, body, self._problem, buttons, spacing=10, margins=(20, 18, 20, 16))
        )
        self.setWindowTitle("Sources – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        has_pages = any(map(_has_page, sources.passages))
        self.resize_within_screen(*((1040, 760) if has_pages else (680, 520)))
        self.finished.connect(self.page.clear)
        steps.go_to(index)
        self.text.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.text.scroll_to_passage()  # Only now are its lines wrapped as they will stay.

    def _show(self, index: int) -> None:
        self._passage = passage = self._sources.passages[index]
        is_marked, is_there = not self._sources.are_notes, os.path.isfile(passage.path)
        collection = f"From “{shortened(passage.collection)}”" if passage.collection else ""
        gone = _GONE if passage.path and not is_there else ""
        # A long line loses its middle, so the page goes last and the heading on the next line.
        place, heading = passage.place, ""
        if passage.page and is_marked:
            place, heading = replace(passage, heading="").place, shortened(passage.heading, 80)
        self._place.setText(f"[{index + 1}] {shortened(place, 300)}")
        self._about.setText(facts(heading, collection, _SEEN if is_marked else _NOTES, gone))
        self._problem.say("")
        self._open.setVisible(is_there and may_open(Path(passage.path)))
        self._reveal.setVisible(is_there)
        self.page.clear()
        has_page = _has_page(passage)
        self.page.setVisible(has_page)
        self._page_only.setVisible(has_page)
        self.text.setHidden(has_page and self._page_only.isChecked())
        if passage.page and has_page:
            self.page.show_page(passage, passage.page, is_marked=is_marked)
        self.text.show_passage(passage, is_marked=is_marked)

    def _hand_over(self, *, is_file: bool) -> None:
        has_opened = (open_file if is_file else show_in_folder)(Path(self._passage.path))
        self._problem.say("" if has_opened else f"Nothing could open {self._passage.path}.")


def _has_page(passage: Passage) -> bool:
    is_pdf = passage.path.lower().endswith(".pdf")
    return bool(passage.page) and is_pdf and os.path.isfile(passage.path)
