"""What the worker has to do. Its owner's jobs go before any guest's."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

Job = Callable[[], object]
MOST_WAITING_GUESTS = 32


class _Entry(NamedTuple):
    job: Job
    ousts_guest: bool


class Agenda:
    def __init__(self) -> None:
        self._own: deque[_Entry] = deque()
        self._guests: deque[Job] = deque()
        self._changed = threading.Condition()

    def add(self, job: Job, *, ousts_guest: bool = False) -> None:
        """A job that frees the model `ousts_guest`: it cannot be done in the midst of a turn."""
        with self._changed:
            self._own.append(_Entry(job, ousts_guest))
            self._changed.notify()

    def add_guest(self, job: Job) -> bool:
        """Return false if too many are waiting."""
        with self._changed:
            if has_room := len(self._guests) < MOST_WAITING_GUESTS:
                self._guests.append(job)
                self._changed.notify()
            return has_room

    def withdraw_guest(self, job: Job) -> None:
        with self._changed, suppress(ValueError):  # It has begun.
            self._guests.remove(job)

    def next(self) -> Job:
        with self._changed:
            self._changed.wait_for(lambda: self._own or self._guests)
            return self._own.popleft().job if self._own else self._guests.popleft()

    def is_owner_waiting(self) -> bool:
        return bool(self._own)

    def serve_owner(self) -> bool:
        """Do the owner's jobs in the midst of a guest's. Return whether the guest may go on."""
        while self._own:  # Only this thread takes from it.
            if self._own[0].ousts_guest:
                return False
            self._own.popleft().job()
        return True
