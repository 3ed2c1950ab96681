"""The meter of how much of the model's context is in use."""

from PySide6.QtWidgets import QProgressBar, QWidget

from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import Label, row, tooltip


class ContextMeter(QWidget):
    """Shows the tokens in use: from the prompt preview when idle, and live during a reply."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(64)
        self._bar.setAccessibleName("Context in use")
        self.label = Label(look="hint")
        self.setLayout(row(self._bar, self.label, spacing=6))
        self.setToolTip(tooltip("Tokens in the model's view, your draft included"))
        state.prompt_preview.changed.connect(self._on_preview)
        state.chats.signals.use_changed.connect(self._show)
        self.hide()

    def _on_preview(self) -> None:
        view = self._state.prompt_preview.view
        if view:
            self._show(len(view.tokens), view.context)
        else:
            self.hide()

    def _show(self, used: int, size: int) -> None:
        self._bar.setMaximum(size)
        self._bar.setValue(used)
        self.label.setText(f"{used:,} / {size:,}")
        self.show()
