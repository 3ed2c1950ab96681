"""The server's requests that have yet to start, in the order they came."""

import threading
from collections import deque
from collections.abc import Callable

from fireside.values.work import ClientTurn

MOST_WAITING = 32


class ClientQueue:
    """A bounded queue that a client can leave. Any thread may use it."""

    def __init__(self) -> None:
        self._waiting: deque[ClientTurn] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, client: ClientTurn) -> bool:
        """Return false if too many are waiting."""
        with self._lock:
            if has_room := len(self._waiting) < MOST_WAITING:
                self._waiting.append(client)
            return has_room

    def withdraw(self, client: ClientTurn) -> None:
        """Take a client out, unless its turn has started."""
        with self._lock:
            if client in self._waiting:
                self._waiting.remove(client)

    def take_first_if(self, may_start: Callable[[ClientTurn], bool]) -> ClientTurn | None:
        with self._lock:
            is_due = self._waiting and may_start(self._waiting[0])
            return self._waiting.popleft() if is_due else None
