"""An attachment's text, as it was read from the file."""

import functools
import os
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from fireside.chats.file_names import file_stem
from fireside.files.disk import explaining_failure, replacing
from fireside.files.encodings import ENCODINGS
from fireside.values.errors import FiresideError, StorageError
from fireside.values.parts import Document
from fireside.values.wording import count
from fireside_gui.documents.names import one_line
from fireside_gui.state.chats import Chats
from fireside_gui.widgets.basic import STRETCH, Button, Label, TextBox, column, row
from fireside_gui.widgets.cards import Line, facts
from fireside_gui.widgets.picker import Face, Picker
from fireside_gui.widgets.save_dialog import ask_where_to_save
from fireside_gui.widgets.stepper import Stepper
from fireside_gui.widgets.tab_order import Dialog

# Qt lays out a whole paragraph at once, and a file may be a single one.
_PART_LENGTH, _LONGEST_LINE = 50_000, 2000
_SEARCHED = "too long to go in whole, so it is searched"


class EncodingPicker(Picker):
    """Names what a text file was decoded as, and offers the other encodings."""

    def __init__(self, choose: Callable[[str], object]) -> None:
        super().__init__("Encoding")
        self._choose, self._current = choose, ""

    def show_encoding(self, encoding: str) -> None:
        self._current = encoding
        self.show_face(Face(ENCODINGS.get(encoding, encoding), prefix="Encoding"))

    def fill_menu(self) -> None:
        for name, label in ENCODINGS.items():
            choose = functools.partial(self._choose, name)
            self.offer(label, choose, is_current=name == self._current)


class AttachmentDialog(Dialog):
    """Shows the text that was read from a file, which is all that a chat keeps of it."""

    def __init__(self, parent: QWidget, file: Document, chats: Chats) -> None:
        super().__init__(parent)
        self._file, self._chats = file, chats
        self.text = TextBox("The attachment’s text", "output")
        self.text.setReadOnly(True)
        self.encoding = EncodingPicker(self._read_again)
        self._about, self._note = Label(look="hint", wrap=True), Label(look="hint", wrap=True)
        self._problem = Label(look="problem", wrap=True)
        self._parts = Stepper("part of the text", 1, self._show_part)
        words = column(Line(one_line(file.name), "strong"), self._about, self._note, spacing=2)
        heading = row(words, self._parts)
        heading.setStretch(0, 1)
        buttons = row(
            Button("Copy", lambda: QGuiApplication.clipboard().setText(self._file.text)),
            Button("Save as text…", self._save),
            self.encoding,
            STRETCH,
            Button("Close", self.reject),
        )
        parts = (heading, self.text, self._problem, buttons)
        self.setLayout(column(*parts, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Attachment – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(700, 540)
        chats.readings.read_again.connect(self._on_read_again)
        self._show_file()
        self.text.setFocus()

    @property
    def _can_read_again(self) -> bool:
        file, outbox = self._file, self._chats.current.outbox
        return bool(file.encoding) and outbox.holds(file) and os.path.isfile(file.path)

    def _show_file(self) -> None:
        file, has_choice = self._file, self._can_read_again
        is_searched = file.is_searched or self._chats.current.will_be_searched(file)
        self._about.setText(
            facts(
                count(len(file.pages), "page") if file.pages else "",
                count(len(file.text), "character"),
                "" if has_choice else ENCODINGS.get(file.encoding, file.encoding),
                _SEARCHED if is_searched else "",
            )
        )
        self._note.say(file.note[:600])
        self._problem.say("")
        self.encoding.setVisible(has_choice)
        self.encoding.show_encoding(file.encoding)
        self._parts.total = max(1, -(-len(file.text) // _PART_LENGTH))
        self._parts.go_to(0)

    def _show_part(self, index: int) -> None:
        text = self._file.text
        self.text.setPlainText(text[_start_of(index, text) : _start_of(index + 1, text)])

    def _read_again(self, encoding: str) -> None:
        if self._can_read_again:
            self._chats.read_again(self._file, encoding)
        else:  # It has been sent, or the file has gone, since the dialog opened.
            self._show_file()
            self._problem.say("It cannot be read again. Attach the file anew.")

    def _on_read_again(self, old: Document, new: Document | FiresideError) -> None:
        if old is self._file and isinstance(new, Document):
            self._file = new
            self._show_file()
        elif old is self._file:
            self._problem.say(str(new))

    def _save(self) -> None:
        stem = file_stem(self._file.name.removesuffix(".txt"), "Attachment")
        if path := ask_where_to_save(self, "Save the text", f"{stem}.txt"):
            try:
                with explaining_failure(path), replacing(path) as target:
                    target.write(self._file.text.encode())
            except StorageError as error:
                self._problem.say(str(error))
            else:
                self._problem.say("")


def _start_of(part: int, text: str) -> int:
    """Return where a part begins, which is at the start of a line if one is near."""
    start = part * _PART_LENGTH
    if not 0 < start < len(text):
        return start
    return text.rfind("\n", start - _LONGEST_LINE, start) + 1 or start
