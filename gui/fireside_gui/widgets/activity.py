"""A progress bar with a line of text."""

from PySide6.QtWidgets import QProgressBar, QWidget

from fireside.values.events import Progress
from fireside.values.narration import ProgressNarrator
from fireside_gui.widgets.basic import STRETCH, Label, column, row

_STEPS = 1000


class Activity(QWidget):
    """A bar and a line that says how far along a wait is."""

    def __init__(self, name: str, *extras: QWidget, is_narrow: bool = False) -> None:
        """With `is_narrow`, the text wraps below the bar."""
        super().__init__()
        self._narrator = ProgressNarrator()
        self._bar = QProgressBar(textVisible=False, maximum=_STEPS)
        self._bar.setFixedWidth(120)
        self._bar.setAccessibleName(name)
        self.label = Label(look="hint", wrap=is_narrow)
        self.label.setMinimumWidth(1)
        self.setLayout(
            (column if is_narrow else row)(self._bar, self.label, *extras, STRETCH, spacing=10)
        )
        self.setMinimumHeight(26)

    def show_progress(self, progress: Progress | None, otherwise: str) -> None:
        if progress is None:
            self._narrator = ProgressNarrator()
        self._bar.setValue(_STEPS * progress.done // max(progress.total, 1) if progress else 0)
        self.label.setText(self._narrator.describe(progress) if progress else otherwise)
