"""Ending a thought that has used up its tokens."""

from collections import deque
from collections.abc import Callable

from fireside.decode.reader import ReplyReader

_MOST_TO_SETTLE = 8
"""How many tokens past the budget may finish a character, or a marker that the model has begun."""


class ReasoningBudget:
    """Counts the tokens of a reply's reasoning, and then supplies those that close it."""

    def __init__(
        self,
        tokens: int,
        reader: ReplyReader,
        tokenize: Callable[[str], list[int]],
        answer: str = "",
    ) -> None:
        """`answer` is the end of the closing marker to leave to a model that may call instead."""
        self._left, self._answer = tokens, answer
        self._reader, self._tokenize = reader, tokenize
        self._closing: deque[int] = deque()

    def forced(self) -> int | None:
        """Return the next token, if it is not the model's to choose."""
        reader = self._reader
        is_spent = reader.is_reasoning and self._left <= 0 and not self._closing
        if is_spent and (reader.is_settled or self._left <= -_MOST_TO_SETTLE):
            self._closing += self._tokenize(
                reader.closing.removesuffix(self._answer) or reader.closing
            )
        return self._closing.popleft() if self._closing else None

    def count_token(self) -> None:
        """Count the token that the reader is about to get."""
        self._left -= self._reader.is_reasoning
