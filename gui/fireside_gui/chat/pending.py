"""What comes after the last message: the wait in progress, and messages in the queue."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from fireside.values.events import Progress
from fireside.values.wording import ProgressNarrator
from fireside_gui.state.app_state import AppState
from fireside_gui.state.chat import Item
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row

_STEPS = 1000
_QUEUED_WIDTH = 300


class Activity(QWidget):
    """A bar and a line that says how far along a wait is."""

    def __init__(self, name: str, *extras: QWidget) -> None:
        super().__init__()
        self._narrator = ProgressNarrator()
        self._bar = QProgressBar(textVisible=False, maximum=_STEPS)
        self._bar.setFixedWidth(120)
        self._bar.setAccessibleName(name)
        self.label = Label(look="hint")
        self.label.setMinimumWidth(1)
        self.setLayout(row(self._bar, self.label, *extras, STRETCH, spacing=10))
        self.setMinimumHeight(26)

    def show_progress(self, progress: Progress | None, otherwise: str) -> None:
        if progress is None:
            self._narrator = ProgressNarrator()
        self._bar.setValue(_STEPS * progress.done // max(progress.total, 1) if progress else 0)
        self.label.setText(self._narrator.describe(progress) if progress else otherwise)


class Pending(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._chat, self._models = state.chat, state.models
        self._queued: list[Item] = []
        self._queue = column()
        self.reading = Activity("Progress of the reply")
        self.loading = Activity(
            "Progress of the model", Button("Cancel", state.models.cancel, "link")
        )
        self.setLayout(column(self.reading, self.loading, self._queue))
        for signal in (state.chat.status_changed, state.models.changed, state.models.progressed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        chat, models = self._chat, self._models
        self.reading.setVisible(chat.is_replying and chat.progress is not None)
        self.reading.show_progress(chat.progress, "")
        self.loading.setVisible(bool(models.coming))
        must_wait = chat.is_replying and not models.is_ready
        state = (
            f"{models.coming} loads after this reply"
            if must_wait
            else f"Preparing {models.coming}…"
        )
        self.loading.show_progress(models.progress, state)
        if self._queued != chat.queued:
            self._queued = list(chat.queued)
            refill(self._queue, [self._queued_row(item) for item in chat.queued])

    def _queued_row(self, item: Item) -> QWidget:
        start = " ".join(item.text[:200].split())
        shown = self.fontMetrics().elidedText(start, Qt.TextElideMode.ElideRight, _QUEUED_WIDTH)
        bubble = Label(shown, "queued")
        bubble.setMinimumWidth(1)
        withdraw = Button("Withdraw", functools.partial(self._chat.withdraw, item), "link")
        return frame(row(STRETCH, Label("Queued", "hint"), withdraw, bubble, spacing=6))
