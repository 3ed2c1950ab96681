"""An import's progress, above the composer."""

from PySide6.QtWidgets import QDialog, QWidget

from fireside_gui.state.imports import Imports
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, TextBox, column, row


class ImportBar(Activity):
    """A progress bar with a Stop button, visible while an import runs."""

    def __init__(self, imports: Imports) -> None:
        super().__init__("Progress of the import", Button("Stop importing", imports.stop, "link"))
        self._imports = imports
        imports.changed.connect(self._refresh)
        imports.warnings_requested.connect(lambda warnings: ImportWarnings(self, warnings).show())
        self.hide()

    def _refresh(self) -> None:
        self.setVisible(self._imports.is_running)
        self.show_progress(self._imports.progress, "Looking for chats…")


class ImportWarnings(QDialog):
    """Lists the chats and files that an import skipped."""

    def __init__(self, parent: QWidget, warnings: list[str]) -> None:
        super().__init__(parent)
        box = TextBox("What was not imported", "output")
        box.setReadOnly(True)
        box.setPlainText("\n".join(warnings))
        close = row(STRETCH, Button("Close", self.reject))
        self.setLayout(column(box, close, margins=(20, 18, 20, 16)))
        self.setWindowTitle("What was not imported – Fireside")
        self.resize(620, 380)
        self.finished.connect(self.deleteLater)
