"""Choosing the pages of a PDF that are attached as pictures."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.readers.pdf_pages import MAX_PAGES, parse_pages
from fireside.values.errors import InputError
from fireside.values.wording import count
from fireside_gui.documents.names import one_line
from fireside_gui.state.attachable import PdfPages
from fireside_gui.widgets.basic import STRETCH, Button, column, row
from fireside_gui.widgets.cards import Line, wrapping
from fireside_gui.widgets.tab_order import Dialog


class PagesDialog(Dialog):
    """Asks for page numbers, as a print dialog does."""

    def __init__(
        self, parent: QWidget, path: Path, total: int, attach: Callable[[PdfPages], object]
    ) -> None:
        super().__init__(parent)
        self._path, self._total, self._attach = path, total, attach
        self.pages = QLineEdit(f"1-{min(total, MAX_PAGES)}" if total > 1 else "1")
        self.pages.setAccessibleName("Pages")
        self.pages.selectAll()
        self.pages.returnPressed.connect(self._choose)
        self._problem = wrapping("", "problem")
        self._problem.hide()
        hint = (
            f"It has {count(total, 'page')}. Name up to {MAX_PAGES} of them, such as 1-3, 7. "
            "Each becomes a picture, which takes room in the context."
        )
        buttons = row(
            STRETCH, Button("Cancel", self.reject), Button("Attach", self._choose, "primary")
        )
        name = Line(one_line(path.name), "strong")
        parts = (name, wrapping(hint, "hint"), self.pages, self._problem, STRETCH, buttons)
        self.setLayout(column(*parts, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Pages as pictures – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(420, 200)

    def _choose(self) -> None:
        try:
            numbers = parse_pages(self.pages.text())
        except InputError as error:
            self._problem.say(str(error))
            return
        if max(numbers) > self._total:
            self._problem.say(f"There is no page {max(numbers):,}.")
        else:
            self._attach(PdfPages(self._path, numbers))
            self.accept()
