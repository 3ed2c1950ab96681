"""Turning conversations into tokens, at a cost that follows the context and not the chat."""

import bisect
import itertools
import operator
from collections import deque
from typing import NamedTuple

import numpy as np

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.fitting import TurnSpan
from fireside.prompt.render import Renderer
from fireside.prompt.tokenize import Tokenizer
from fireside.prompt.tokenized_chat import SplicedChat, TokenizedChat, WholeChat
from fireside.values.errors import TooLongError
from fireside.values.messages import Message

_MOST_REMEMBERED = 4
_CLEARLY_TOO_LONG = 4
"""A message this many times the context is refused without being rendered."""


class _Remembered(NamedTuple):
    settings: object
    chat: TokenizedChat


class ChatTokenizer:
    """Remembers the last few chats that outgrew the context. One thread at a time may use it."""

    def __init__(self, vocabulary: Vocabulary, context: int) -> None:
        self.tokenizer = Tokenizer(vocabulary)
        self.context = context
        self._remembered: deque[_Remembered] = deque(maxlen=_MOST_REMEMBERED)

    def tokenize(
        self, renderer: Renderer, system: str, messages: tuple[Message, ...]
    ) -> TokenizedChat:
        """Render only the turns that can be in the context, if the others are known."""
        self._refuse_huge_message(renderer, messages)
        settings = (renderer.settings, system)
        alike = [each for each in self._remembered if each.settings == settings]
        seams = [self._seam(each.chat, messages) for each in alike]
        if (seam := max(seams, default=0)) > 1:
            earlier = alike[seams.index(seam)]
            spliced = self._splice(earlier.chat, seam, renderer, system, messages)
            self._remembered.remove(earlier)
            if spliced:
                self._remembered.append(_Remembered(settings, spliced))
                return spliced
        whole = WholeChat(renderer, self.tokenizer, system, messages)
        if len(whole.tokens) > self.context and (seam := self._seam(whole, messages)) > 1:
            # Splicing is trusted only with a template for which it has given this very prompt.
            trial = self._splice(whole, seam, renderer, system, messages)
            if trial and np.array_equal(trial.tokens, whole.tokens):
                self._remembered.append(_Remembered(settings, whole))
        return whole

    def forget(self) -> None:
        """Drop all text that is remembered."""
        self._remembered.clear()
        self.tokenizer.forget()

    def _refuse_huge_message(self, renderer: Renderer, messages: tuple[Message, ...]) -> None:
        limit = _CLEARLY_TOO_LONG * self.context
        is_shown = renderer.sends_messages and messages and messages[-1].role == "user"
        if is_shown and self.tokenizer.exceeds(messages[-1].full_text, limit, renderer.cancel):
            raise TooLongError(
                f"This message takes over {limit:,} tokens, and the model's context holds "
                f"{self.context:,}. Shorten it or enlarge the context."
            )

    def _seam(self, earlier: TokenizedChat, messages: tuple[Message, ...]) -> int:
        """Return the last turn that ends a whole context before the first change, or below 0."""
        turns, shared = earlier.turns, _shared_length(earlier.messages, messages)
        changed = bisect.bisect_left(turns, shared, key=lambda turn: turn.messages.start) - 1
        out_of_view = turns[max(0, changed)].tokens.start - self.context
        return bisect.bisect(turns, out_of_view, key=lambda turn: turn.tokens.stop) - 1

    def _splice(
        self,
        earlier: TokenizedChat,
        seam: int,
        renderer: Renderer,
        system: str,
        messages: tuple[Message, ...],
    ) -> SplicedChat | None:
        """Return nothing if the turns left out make a difference, as when a template numbers them.

        The first turn is rendered again too, since the system prompt may be folded into it.
        """
        first, old = earlier.turns[0], earlier.turns[seam]
        left_out = messages[first.messages.stop : old.messages.start]
        head = (*messages[: first.messages.stop], *(it for it in left_out if it.role == "system"))
        end = WholeChat(renderer, self.tokenizer, system, head + messages[old.messages.start :])
        is_aligned = len(end.turns) > 2 and end.turns[1].messages.start == len(head)
        if (
            is_aligned
            and np.array_equal(
                end.tokens[: end.turns[0].tokens.stop], earlier.tokens[: first.tokens.stop]
            )
            and _text_of(end, end.turns[1]) == _text_of(earlier, old)
        ):
            return SplicedChat(earlier, seam, end, messages)
        return None


def _text_of(chat: TokenizedChat, turn: TurnSpan) -> str:
    return chat.text[turn.characters.start : turn.characters.stop]


def _shared_length(first: tuple[Message, ...], second: tuple[Message, ...]) -> int:
    # The window passes the same objects again, and those need no comparing.
    others = itertools.compress(itertools.count(), map(operator.is_not, first, second))
    return next((at for at in others if first[at] != second[at]), min(len(first), len(second)))
