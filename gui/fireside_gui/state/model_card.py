"""The model card that the user asked to read."""

from PySide6.QtCore import QObject, Signal

from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.narration import ProgressNarrator
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Listener


class ModelCard(QObject):
    """Fetches and renders one repository's card in the background."""

    requested = Signal()
    changed = Signal()

    def __init__(self, parent: QObject, backend: Backend) -> None:
        super().__init__(parent)
        self.repository = self.html = self.status = self.problem = ""
        self._backend = backend
        self._ticket: Ticket | None = None

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}"

    def fetch(self, repository: str) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.models.hub import Hub
            from fireside.models.model_card import fetch_card

            send(fetch_card(Hub(cancel, send), repository))

        self.abandon()
        self.repository = repository
        self._ticket = self._backend.spawn(job, self._on_answer)
        self._show(status="Fetching the card…")
        self.requested.emit()

    def abandon(self) -> None:
        self._backend.abandon(self._ticket)

    def _on_answer(self, answer: Progress | str | Done) -> None:
        match answer:
            case Progress():
                self._show(status=ProgressNarrator().describe(answer))
            case str():
                self._show(answer, "" if answer else "This repository has no card.")
            case Done(error) if error:
                self._show(problem=str(error))

    def _show(self, html: str = "", status: str = "", problem: str = "") -> None:
        self.html, self.status, self.problem = html, status, problem
        self.changed.emit()
