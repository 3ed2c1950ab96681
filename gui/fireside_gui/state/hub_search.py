"""The state of a Hugging Face search on the Models page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from fireside.models.source import Order
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.narration import ProgressNarrator
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.model_card import ModelCard

if TYPE_CHECKING:
    from fireside.models.hub import Hub
    from fireside.models.repository import Hit, Hits, Variant


@dataclass(frozen=True)
class Opened:
    """The repository whose models are being shown."""

    repository: str
    licence: str
    is_gated: bool
    variants: "list[Variant]"


class HubSearch(QObject):
    """Runs searches and repository look-ups in the background, keeping only the latest."""

    changed = Signal()

    def __init__(self, parent: QObject, backend: Backend) -> None:
        super().__init__(parent)
        self.hits: list[Hit] = []
        self.next_page = ""
        self.words: str | None = None
        """What the results are for; `None` without a search."""
        self.order = Order.DOWNLOADS
        self.card = ModelCard(self, backend)
        self.opened: Opened | None = None
        self.status = ""
        self.has_failed = False
        self._backend = backend
        self._ticket: Ticket | None = None

    def clear(self) -> None:
        self._backend.abandon(self._ticket)
        self.hits, self.next_page, self.opened, self.words = [], "", None, None
        self._set_status("")

    def search(self, words: str) -> None:
        self.clear()
        self.words = words
        self._find(words, "")

    def sort(self, order: Order) -> None:
        """Search again: the first page in another order holds other repositories."""
        self.order = order
        self.search(self.words or "")

    def more(self) -> None:
        self._find("", self.next_page)

    def open(self, name: str) -> None:
        def ask(hub: "Hub") -> Opened:
            from fireside.models.repository import Repository

            repository = Repository(name, hub)
            return Opened(name, repository.licence, repository.is_gated, repository.variants())

        def take(opened: Opened) -> None:
            self.opened = opened
            self._set_status(
                "" if opened.variants else "It holds no model in GGUF or safetensors format."
            )

        self._ask(ask, take, f"Looking at {name}…")

    def close_repository(self) -> None:
        self.opened = None
        self._set_status("")

    def _find(self, words: str, page: str) -> None:
        order = self.order

        def ask(hub: "Hub") -> "Hits":
            from fireside.models.repository import search

            return search(hub, words, page, order)

        def take(found: "Hits") -> None:
            self.hits, self.next_page = self.hits + found.hits, found.next_page
            self._set_status("" if self.hits else f"No GGUF repository matches “{words}”.")

        self._ask(ask, take, "Searching…")

    def _ask(self, ask: "Callable[[Hub], object]", take: Listener, meanwhile: str) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.models.hub import Hub

            send(ask(Hub(cancel, send)))

        def listen(answer: Any) -> None:
            if isinstance(answer, Progress):
                self._set_status(ProgressNarrator().describe(answer))
            elif not isinstance(answer, Done):
                take(answer)
            elif answer.error:
                self._set_status(str(answer.error), has_failed=True)

        self._backend.abandon(self._ticket)
        self._ticket = self._backend.spawn(job, listen)
        self._set_status(meanwhile)

    def _set_status(self, status: str, *, has_failed: bool = False) -> None:
        self.status, self.has_failed = status, has_failed
        self.changed.emit()
