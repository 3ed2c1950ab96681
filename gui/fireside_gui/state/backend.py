"""Brings answers from background threads to the window's thread."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from fireside.values.cancel import Cancel
from fireside.worker import Done, ReadAhead, Request, Ticket, Worker, finishing

Listener = Callable[[Any], object]
Job = Callable[[Cancel, Listener], object]
_GRACE_SECONDS = 0.5


class Backend(QObject):
    """Each request's listener hears its answers, ending with `Done`, unless it is abandoned."""

    _arrived = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._listeners: dict[Ticket, Listener] = {}
        self._threads: list[threading.Thread] = []
        self._arrived.connect(self._dispatch, Qt.ConnectionType.QueuedConnection)
        self._worker = Worker(self._post)

    def submit(self, request: Request, listener: Listener) -> Ticket:
        """Queue a request for the thread that owns the model."""
        ticket = self._worker.submit(request)
        self._listeners[ticket] = listener
        return ticket

    def read_ahead(self, wish: ReadAhead) -> None:
        self._worker.read_ahead(wish)

    def stop_reading_ahead(self) -> None:
        self._worker.read_ahead(None)

    def spawn(self, job: Job, listener: Listener) -> Ticket:
        """Run a job that needs no model on a thread of its own, beside any reply."""

        def send(answer: object) -> None:
            self._post(ticket, answer)

        def run() -> None:
            send(finishing(lambda: job(ticket.cancel, send)))

        ticket = Ticket()
        self._listeners[ticket] = listener
        thread = threading.Thread(target=run, name="fireside-job", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()
        return ticket

    def abandon(self, ticket: Ticket | None) -> None:
        """Cancel a request, and drop whatever it still answers."""
        if ticket:
            ticket.cancel.set()
            self._listeners.pop(ticket, None)

    def close(self) -> None:
        for ticket in list(self._listeners):
            self.abandon(ticket)
        self._worker.close()
        for thread in self._threads:
            thread.join(_GRACE_SECONDS)  # A stalled download is not worth waiting for.

    def _post(self, ticket: Ticket, answer: object) -> None:
        if not ticket.cancel.is_set() or ticket in self._listeners:
            self._arrived.emit(ticket, answer)

    def _dispatch(self, ticket: Ticket, answer: object) -> None:
        if listener := self._listeners.get(ticket):
            if isinstance(answer, Done):
                del self._listeners[ticket]
            listener(answer)
