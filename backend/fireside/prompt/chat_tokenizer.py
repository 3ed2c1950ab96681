"""Turning conversations into tokens, at a cost that follows the change and not the chat."""

import bisect
import itertools
import operator
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.fitting import TurnSpan
from fireside.prompt.render import Renderer, system_prompt
from fireside.prompt.tokenize import TokenizeImage, Tokenizer
from fireside.prompt.tokenized_chat import SplicedChat, TokenizedChat, WholeChat
from fireside.values.errors import TooLongError
from fireside.values.messages import Message

_MOST_REMEMBERED = 4
_MOST_AT_ONCE = 48
"""Some templates take time in the square of the messages, so more are rendered in stretches."""
_OVERLAP = 3
"""The turns before a change that are rendered again, since the last few may be set differently."""
_CLEARLY_TOO_LONG = 4
"""A message this many times the context is refused without being rendered."""


class _Remembered(NamedTuple):
    settings: object
    chat: TokenizedChat


class ChatTokenizer:
    """Remembers the last few chats that are long. One thread at a time may use it."""

    def __init__(
        self, vocabulary: Vocabulary, context: int, tokenize_image: TokenizeImage | None = None
    ) -> None:
        self.tokenizer = Tokenizer(vocabulary, tokenize_image)
        self.context = context
        self._remembered: deque[_Remembered] = deque(maxlen=_MOST_REMEMBERED)

    def tokenize(
        self, renderer: Renderer, system: str, messages: tuple[Message, ...]
    ) -> TokenizedChat:
        """Render only the turns from the first change on, if those before it are known."""
        self._refuse_huge_message(renderer, messages)
        # Every stretch needs the whole system prompt, wherever in the chat its parts stand.
        system = system_prompt(system, messages)
        messages = tuple(
            [replace(it, content="", parts=()) if it.role == "system" else it for it in messages]
        )
        settings = (renderer.settings, system)
        alike = [each for each in self._remembered if each.settings == settings]
        seams = [_seam(each.chat, messages) for each in alike]
        chat = None
        if (seam := max(seams, default=0)) > 1:
            earlier = alike[seams.index(seam)]
            chat = self._extend(earlier.chat, renderer, system, messages)
            self._remembered.remove(earlier)
        if chat is None:
            is_long = len(messages) > 2 * _MOST_AT_ONCE
            start = messages[:_MOST_AT_ONCE] if is_long else messages
            whole = WholeChat(renderer, self.tokenizer, system, start)
            if len(messages) <= _MOST_AT_ONCE and len(whole.tokens) <= self.context:
                return whole
            if self._can_splice(whole, renderer, system):
                chat = self._extend(whole, renderer, system, messages) if is_long else whole
            if chat is None:
                return WholeChat(renderer, self.tokenizer, system, messages) if is_long else whole
        self._remembered.append(_Remembered(settings, chat))
        return chat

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

    def _can_splice(self, whole: WholeChat, renderer: Renderer, system: str) -> bool:
        """Splicing is trusted only with a template for which it has given this very prompt."""
        seam = _seam(whole, whole.messages)
        trial = self._splice(whole, seam, renderer, system, whole.messages) if seam > 1 else None
        return trial is not None and np.array_equal(trial.tokens, whole.tokens)

    def _extend(
        self, chat: TokenizedChat, renderer: Renderer, system: str, messages: tuple[Message, ...]
    ) -> TokenizedChat | None:
        """Make `chat` into `messages`, a stretch at a time. Return nothing if a splice fails."""
        known = _shared_length(chat.messages, messages)
        while (seam := _seam_before(chat, known)) > 1:
            known += _MOST_AT_ONCE
            spliced = self._splice(chat, seam, renderer, system, messages[:known])
            if spliced is None or known >= len(messages):
                return spliced
            chat = spliced
        return None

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
        head = messages[: first.messages.stop]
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


def _seam(earlier: TokenizedChat, messages: tuple[Message, ...]) -> int:
    return _seam_before(earlier, _shared_length(earlier.messages, messages))


def _seam_before(chat: TokenizedChat, change: int) -> int:
    """Return the first turn to render again, if the messages differ from the index `change` on."""
    changed = bisect.bisect_left(chat.turns, change, key=lambda turn: turn.messages.start) - 1
    return changed - _OVERLAP


def _text_of(chat: TokenizedChat, turn: TurnSpan) -> str:
    return chat.text[turn.characters.start : turn.characters.stop]


def _shared_length(first: tuple[Message, ...], second: tuple[Message, ...]) -> int:
    # The window passes the same objects again, and those need no comparing.
    others = itertools.compress(itertools.count(), map(operator.is_not, first, second))
    return next((at for at in others if first[at] != second[at]), min(len(first), len(second)))
