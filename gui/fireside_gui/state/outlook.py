"""What the model would see if the draft were sent now."""

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.values.errors import FiresideError
from fireside.values.events import PromptView
from fireside.worker import Answer, Done, ShowPrompt, Ticket
from fireside_gui.state.backend import Backend
from fireside_gui.state.chat import Chat
from fireside_gui.state.models import Models

_PAUSE_MS = 250


class Outlook(QObject):
    """Measures in a pause, and only while the model has nothing else to do."""

    changed = Signal()

    def __init__(self, parent: QObject, backend: Backend, models: Models, chat: Chat) -> None:
        super().__init__(parent)
        self.view: PromptView | None = None
        self.problem = ""
        self._backend = backend
        self._models = models
        self._chat = chat
        self._ticket: Ticket | None = None
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._measure)

    def invalidate(self) -> None:
        self._timer.start()

    def _measure(self) -> None:
        self._backend.abandon(self._ticket)
        if not self._models.is_ready:
            self._show(None, "")
        elif not self._chat.is_replying:
            try:
                request = ShowPrompt(self._chat.request(with_draft=True))
            except FiresideError as error:
                self._show(None, str(error))
            else:
                self._ticket = self._backend.submit(request, self._on_answer)

    def _on_answer(self, answer: Answer) -> None:
        if isinstance(answer, PromptView):
            self._show(answer, "")
            if not self._chat.draft.strip() and not self._chat.is_replying:
                self._chat.mark_dropped(answer.dropped_messages)
        elif isinstance(answer, Done) and answer.error:
            self._show(None, str(answer.error))

    def _show(self, view: PromptView | None, problem: str) -> None:
        self.view, self.problem = view, problem
        self.changed.emit()
