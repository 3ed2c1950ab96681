"""Answers on their way from the engine's thread to a thread that shows or sends them."""

import threading
from collections import deque
from typing import Generic, TypeVar

from fireside.values.events import Piece

_Key = TypeVar("_Key")
_Answer = TypeVar("_Answer")


class Inbox(Generic[_Key, _Answer]):
    """A queue in which the pieces of one reply are merged while they wait.

    A reader that is slower than the engine thus has one piece to handle, and not many.
    """

    def __init__(self) -> None:
        self._entries: deque[tuple[_Key, _Answer | Piece]] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, key: _Key, answer: _Answer | Piece) -> None:
        """`key` tells the replies apart."""
        with self._lock:
            if not (isinstance(answer, Piece) and self._merge(key, answer)):
                self._entries.append((key, answer))

    def take(self) -> tuple[_Key, _Answer | Piece]:
        with self._lock:
            return self._entries.popleft()

    def _merge(self, key: _Key, piece: Piece) -> bool:
        for back, (other, last) in enumerate(reversed(self._entries), 1):
            if other == key:
                if not isinstance(last, Piece) or last.is_reasoning != piece.is_reasoning:
                    return False
                self._entries[-back] = key, Piece(last.text + piece.text, piece.is_reasoning)
                return True
        return False
