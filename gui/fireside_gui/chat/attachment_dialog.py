"""A sent attachment, as the model was given it."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QFileDialog, QWidget

from fireside.chats.file_names import file_stem
from fireside.files.disk import explaining_failure, replacing
from fireside.values.errors import StorageError
from fireside.values.parts import Document
from fireside.values.wording import count
from fireside_gui.widgets.basic import STRETCH, Button, Label, TextBox, column, row

_LONGEST_SHOWN = 200_000


class AttachmentDialog(QDialog):
    """Shows the text that was read from a file, which is all that a chat keeps of it."""

    def __init__(self, parent: QWidget, file: Document) -> None:
        super().__init__(parent)
        self._file = file
        self.text = TextBox("The attachment’s text", "output")
        self.text.setReadOnly(True)
        self.text.setPlainText(file.text[:_LONGEST_SHOWN])
        rest = " Only the start is shown; Copy and Save take it all."
        size = f"{count(len(file.text), 'character')}.{rest * (len(file.text) > _LONGEST_SHOWN)}"
        self._problem = Label(look="problem", wrap=True)
        self._problem.hide()
        buttons = row(
            Button("Copy", lambda: QGuiApplication.clipboard().setText(file.text)),
            Button("Save as text…", self._save),
            STRETCH,
            Button("Close", self.reject),
        )
        heading = Label(file.name[:200], "strong", wrap=True)
        about = Label(f"{size} {file.note}".strip(), "hint", wrap=True)
        parts = (heading, about, self.text, self._problem, buttons)
        self.setLayout(column(*parts, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Attachment – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(680, 520)

    def _save(self) -> None:
        stem = file_stem(self._file.name.removesuffix(".txt"), "Attachment")
        suggestion = Path.home() / f"{stem}.txt"
        name, _ = QFileDialog.getSaveFileName(self, "Save the text", str(suggestion))
        if name:
            try:
                with explaining_failure(Path(name)), replacing(Path(name)) as target:
                    target.write(self._file.text.encode())
            except StorageError as error:
                self._problem.say(str(error))
            else:
                self._problem.say("")
