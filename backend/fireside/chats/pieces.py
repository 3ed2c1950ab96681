"""Adding a reply's pieces to its message, in the window and in the terminal alike."""

import time
from collections.abc import Callable

from fireside.chats.records import Node
from fireside.values.events import Piece


class PieceRecorder:
    """Times one reply's reasoning. `grow` saves a node's new text and reasoning, and adds them."""

    def __init__(self, grow: Callable[[Node, str, str], object]) -> None:
        self._grow = grow
        self._thinking_since: float | None = None

    def take(self, node: Node, piece: Piece) -> None:
        if piece.is_reasoning:
            now = time.monotonic()
            self._grow(node, "", piece.text)
            node.reasoning_seconds += now - (self._thinking_since or now)
            self._thinking_since = now
        else:
            self._grow(node, piece.text, "")
