"""The progress of scoring a reply, above the composer."""

from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import Button


class ScoringBar(Activity):
    """Stays in sight wherever the reply is, and moves no text as it advances."""

    def __init__(self, state: AppState) -> None:
        stop = Button("Stop scoring", lambda: state.chat.confidence.stop(), "link")
        super().__init__("Progress of the scoring", stop)
        self._state = state
        state.chats.signals.status_changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        run = self._state.chat.confidence.scoring
        self.setVisible(run is not None)
        self.show_progress(run.progress if run else None, "Scoring the reply…")
