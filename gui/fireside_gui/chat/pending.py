"""What comes after the last message: the wait in progress, and messages in the queue."""

import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from fireside.chats.records import title_for
from fireside.values import wording
from fireside.values.messages import Message
from fireside.values.sources import Sources
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.documents.passage_dialog import PassageDialog
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row
from fireside_gui.widgets.cards import Line

_QUEUED_WIDTH = 300


class Pending(QWidget):
    """Shows the progress of prefill and of loading, a coming reply's sources, and the queue."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._queued: list[Message] = []
        self._queue = column()
        self.reading = Activity("Progress of the reply")
        self.loading = Activity(
            "Progress of the model", Button("Cancel", state.models.cancel, "link")
        )
        self._summary = Line("", "hint")
        self._show = Button("Show", self._show_sources, "link", name="Show the reply’s sources")
        self._given = frame(row(self._summary, self._show, STRETCH, spacing=4))
        self.setLayout(column(self._given, self.reading, self.loading, self._queue))
        self._clock = QTimer(self, singleShot=True, interval=1000)
        self._clock.timeout.connect(self._refresh)
        for signal in (
            state.chats.signals.status_changed,
            state.models.changed,
            state.models.progressed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def _sources(self) -> Sources | None:
        """Those of the running reply. The transcript lists them once it has ended."""
        chat, nodes = self._state.chat, self._state.chat.branch.nodes
        return (
            chat.branch.sources_of(nodes[-1])
            if (chat.run or chat.calls.running) and nodes
            else None
        )

    def _show_sources(self) -> None:
        if sources := self._sources:
            PassageDialog(self.window(), self._state.backend, sources, 0).show()

    def _refresh(self) -> None:
        chat, models = self._state.chat, self._state.models
        run, busy = chat.run, self._state.chats.busy
        running, is_reading = chat.calls.running, run and (run.progress or not run.node)
        self.reading.setVisible(bool(chat.documents or running or is_reading))
        if running:
            seconds = time.monotonic() - running.began
            so_far = f" {wording.duration(seconds)}" if seconds >= 1 else ""
            self.reading.show_progress(None, f"Running {shortened(running.call.name)}…{so_far}")
            self._clock.start()
        elif waiting := chat.documents:
            text = (
                "Dividing the file into parts…" if waiting.reading else "Searching the documents…"
            )
            self.reading.show_progress(waiting.progress, text)
        else:
            self.reading.show_progress(run.progress if run else None, "Starting…")
        sources = self._sources
        self._given.setVisible(sources is not None)
        self._summary.setText(one_line(sources.summary) if sources else "")
        self._show.setVisible(bool(sources and sources.passages))
        self.loading.setVisible(bool(models.coming))
        must_wait = (
            busy and not models.is_ready and models.info
        ) or self._state.backend.holds_loads
        self.loading.show_progress(
            models.progress,
            f"{models.coming} loads after the reply"
            if must_wait
            else f"Preparing {models.coming}…",
        )
        if self._queued != chat.outbox.queued:
            self._queued = list(chat.outbox.queued)
            refill(self._queue, [self._queued_row(each) for each in self._queued])

    def _queued_row(self, draft: Message) -> QWidget:
        shown = self.fontMetrics().elidedText(
            title_for(draft), Qt.TextElideMode.ElideRight, _QUEUED_WIDTH
        )
        bubble = Label(shown, "queued")
        bubble.setMinimumWidth(1)
        withdraw = Button("Withdraw", lambda: self._state.chat.withdraw(draft), "link")
        return frame(row(STRETCH, Label("Queued", "hint"), withdraw, bubble, spacing=6))
