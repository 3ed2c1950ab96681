"""Brings answers from background threads to the window's thread."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from fireside.engine.inbox import Inbox
from fireside.engine.worker import Worker
from fireside.values.cancel import Cancel
from fireside.values.events import CallPiece, ContextUse, Piece
from fireside.values.logprobs import Logprob
from fireside.values.request import TurnRequest
from fireside.values.work import Done, ReadAhead, Request, Ticket, Unloaded, finishing

Listener = Callable[[Any], object]
Job = Callable[[Cancel, Listener], object]
_STREAMED = (Piece, CallPiece, Logprob, ContextUse)
_GRACE_SECONDS = 0.5
_FIRST_PAINT_SECONDS = 0.05
# Where the engine has every core, each frame stalls it for as long as the frame takes.
_FRAME_MS, _FRUGAL_FRAME_MS = 33, 80


class Backend(QObject):
    """Submits requests. Each one's listener gets its answers up to `Done`, unless abandoned.

    A reply's first piece is delivered at once, and the rest a frame at a time.
    """

    _arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._listeners: dict[Ticket, Listener] = {}
        self._threads: list[threading.Thread] = []
        self._inbox: Inbox[Ticket, object] = Inbox()
        self._is_streaming = False
        self._frame = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._frame.timeout.connect(self._dispatch)
        self._arrived.connect(self._dispatch, Qt.ConnectionType.QueuedConnection)
        self._is_frugal = False
        self._has_piece: weakref.WeakSet[Ticket] = weakref.WeakSet()
        self._painted = threading.Event()
        self._may_load = threading.Event()
        self._may_load.set()
        self.worker = Worker(self._post_from_first)
        self.second_worker: Worker | None = None
        """For another model in a comparison. It starts with its first request."""

    @property
    def holds_loads(self) -> bool:
        return not self._may_load.is_set()

    def hold_loads(self, is_held: bool) -> None:
        """While held, the first worker waits after it has unloaded a model, and loads no other."""
        self._may_load.clear() if is_held else self._may_load.set()

    def paint_frugally(self, is_frugal: bool) -> None:
        self._is_frugal = is_frugal
        self._frame.setInterval(_FRUGAL_FRAME_MS if is_frugal else _FRAME_MS)

    def submit(self, request: Request, listener: Listener) -> Ticket:
        """Queue a request for the thread that owns the model."""
        ticket = self.worker.submit(request)
        self._listeners[ticket] = listener
        return ticket

    def submit_to_second(self, request: Request, listener: Listener) -> Ticket:
        self.second_worker = self.second_worker or Worker(self._post_from_engine)
        ticket = self.second_worker.submit(request)
        self._listeners[ticket] = listener
        return ticket

    def submit_when_idle(self, request: TurnRequest, listener: Listener) -> Ticket:
        """Queue a short turn that gives way to all other work."""
        ticket = self.worker.submit_when_idle(request)
        self._listeners[ticket] = listener
        return ticket

    def read_ahead(self, ahead: ReadAhead) -> None:
        self.worker.read_ahead(ahead)

    def stop_reading_ahead(self) -> None:
        self.worker.read_ahead(None)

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
        if self.second_worker:
            self.second_worker.close()
        self.hold_loads(False)
        self.worker.close()
        for thread in self._threads:
            thread.join(_GRACE_SECONDS)  # A stalled download is not worth waiting for.

    def _post_from_first(self, ticket: Ticket, answer: object) -> None:
        self._post_from_engine(ticket, answer)
        if isinstance(answer, Unloaded):
            self._may_load.wait()

    def _post_from_engine(self, ticket: Ticket, answer: object) -> None:
        """An engine that has every core lets a first piece be painted before it decodes again."""
        is_first = isinstance(answer, Piece) and ticket not in self._has_piece
        if is_first:
            self._has_piece.add(ticket)
            self._painted.clear()
        self._post(ticket, answer)
        if is_first and self._is_frugal:
            self._painted.wait(_FIRST_PAINT_SECONDS)

    def _post(self, ticket: Ticket, answer: object) -> None:
        if not ticket.cancel.is_set() or ticket in self._listeners:
            self._inbox.put(ticket, answer)
            if not (self._is_streaming and isinstance(answer, _STREAMED)):
                self._arrived.emit()

    def _dispatch(self) -> None:
        self._is_streaming = self._frame.isActive()  # First, so that no answer is left waiting.
        for _ in range(len(self._inbox)):
            if not self._inbox:  # A listener's own event loop has dispatched the rest.
                break
            ticket, answer = self._inbox.take()
            if isinstance(answer, Piece | CallPiece):
                self._is_streaming = True
                self._frame.start()
            if listener := self._listeners.get(ticket):
                if isinstance(answer, Done):
                    del self._listeners[ticket]
                listener(answer)
            if isinstance(answer, Piece) and not self._painted.is_set():
                QTimer.singleShot(0, self, self._painted.set)  # Timers run after pending paints.
