"""Answers on their way from the engine's thread to a thread that shows or sends them."""

import threading
from collections import deque
from typing import Generic, TypeVar

from fireside.values.events import CallPiece, Piece
from fireside.values.logprobs import Logprob

AnyPiece = Piece | CallPiece
_Key = TypeVar("_Key")
_Answer = TypeVar("_Answer")


class Inbox(Generic[_Key, _Answer]):
    """A queue in which the pieces of one reply are merged while they wait.

    A reader that is slower than the engine thus has one piece to handle, and not many.
    """

    def __init__(self) -> None:
        self._entries: deque[tuple[_Key, _Answer | AnyPiece]] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, key: _Key, answer: _Answer | AnyPiece) -> None:
        """`key` tells the replies apart."""
        with self._lock:
            if not (isinstance(answer, AnyPiece) and self._merge(key, answer)):
                self._entries.append((key, answer))

    def take(self) -> tuple[_Key, _Answer | AnyPiece]:
        with self._lock:
            return self._entries.popleft()

    def _merge(self, key: _Key, piece: AnyPiece) -> bool:
        for back, (other, last) in enumerate(reversed(self._entries), 1):
            if other == key and not isinstance(last, Logprob):  # Those may come later still.
                if joined := _joined(last, piece):
                    self._entries[-back] = key, joined
                return joined is not None
        return False


def _joined(first: object, second: AnyPiece) -> AnyPiece | None:
    match first, second:
        case Piece(text, is_reasoning), Piece() if is_reasoning == second.is_reasoning:
            return Piece(text + second.text, is_reasoning)
        case CallPiece(id_, name, arguments), CallPiece() if id_ == second.id:
            return CallPiece(id_, name, arguments + second.arguments)
    return None
