"""What is shown in place of a window that keeps crashing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QVBoxLayout

from fireside.files.journal import Crash
from fireside_gui.state.failures import describe_crash

_WIDTH = 480


class CrashDialog(QDialog):
    """Says what happened, and is accepted to open the window again. It opens no chat or model."""

    def __init__(self, crash: Crash) -> None:
        super().__init__()
        self.setWindowTitle("Fireside")
        self.setMinimumWidth(_WIDTH)
        self.message = QLabel(describe_crash(crash), wordWrap=True)
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setAccessibleDescription(self.message.text())
        buttons = QDialogButtonBox()
        reopen = buttons.addButton("&Open Fireside again", QDialogButtonBox.ButtonRole.AcceptRole)
        reopen.setProperty("look", "primary")
        buttons.addButton("&Close", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(20, 20, 20, 16)
        layout.setSpacing(16)
        layout.addWidget(self.message)
        layout.addWidget(buttons)
