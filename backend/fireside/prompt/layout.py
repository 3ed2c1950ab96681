"""A conversation in tokens, and where its turns lie among them."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fireside.native.vocabulary import Vocabulary
from fireside.prompt.fitting import SPARE_TOKENS, Cut, TurnSpan, fit
from fireside.prompt.guard import control_spans
from fireside.prompt.render import Renderer
from fireside.prompt.tokenize import Tokenizer
from fireside.values.errors import TemplateError
from fireside.values.events import PromptView
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.timeline import Timeline, common_prefix, runs

_MOST_REREAD_TO_REGENERATE = 16
_ROOM_FOR_A_QUESTION = 128


class Layout:
    def __init__(
        self, renderer: Renderer, vocabulary: Vocabulary, request: TurnRequest, window: int
    ) -> None:
        self._renderer = renderer
        self._vocabulary = vocabulary
        self._request = request
        self._window = window
        self.rendered = renderer.render(request.system, request.messages)
        self._tokenizer = Tokenizer(vocabulary, renderer.cancel)
        self.tokens = self._tokenizer.tokenize(self.rendered.guarded)

    def cut(self, length: int) -> Cut:
        """Return what to drop once the conversation, with the reply so far, has `length` tokens."""
        # A token is a byte at least, so this bounds what `fit` could count.
        reasoning = sum(
            len(each.reasoning.encode(errors="replace")) for each in self._request.messages
        )
        if max(length, len(self.tokens) + reasoning + SPARE_TOKENS) <= self._window:
            return Cut()
        return fit(self._turns, length, self._window, self._request.overflow)

    def tokens_before(self, text: str) -> int:
        """Return how many tokens come before the last `text` in the prompt, or 0 without one."""
        guarded = self.rendered.guarded
        at = guarded.text.rfind(text)
        return max(0, len(self.tokens) - self._tokenizer.count_from(guarded, at)) if at > 0 else 0

    def dropped_messages(self, cut: Cut) -> tuple[int, ...]:
        indexes = itertools.chain.from_iterable(turn.messages for turn in cut.turns)
        return tuple(at for at in indexes if self._request.messages[at].role != "system")

    @functools.cached_property
    def resume_points(self) -> set[int]:
        """The lengths that another chat, the next turn or this one again will share."""
        last = len(self.tokens) - 1
        later = (*self._request.messages, Message("assistant", "."), Message("user", "."))
        try:
            following = self._renderer.render(self._request.system, later).guarded
        except TemplateError:
            return {last}
        shared = min(last, common_prefix(self.tokens, self._tokenizer.tokenize(following)))
        again = {last} if last - shared >= _MOST_REREAD_TO_REGENERATE else set()
        # A long message is often a document, with a question at its end that will change.
        is_long = len(self._turns[-1].tokens) > 2 * _ROOM_FOR_A_QUESTION
        document = {shared - _ROOM_FOR_A_QUESTION} if is_long else set()
        return {self._turns[0].tokens.start, shared, *again, *document}

    def view(self) -> PromptView:
        cut, guarded = self.cut(len(self.tokens)), self.rendered.guarded
        bos = self._vocabulary.markup.bos
        is_written = guarded.text.startswith(bos) and 1 not in guarded.cuts
        added = "" if is_written or self._vocabulary.wanted_bos is None else bos
        controls = _moved(control_spans(guarded, self._vocabulary.markup), len(added))
        return PromptView(
            text=added + guarded.text,
            controls=(range(len(added)), *controls) if added else controls,
            dropped=_moved(self._characters_of(cut), len(added)),
            tokens=tuple(Timeline.of(self.tokens, cut.spans).visible.tolist()),
            dropped_tokens=sum(map(len, cut.spans)),
            dropped_messages=self.dropped_messages(cut),
            window=self._window,
        )

    @functools.cached_property
    def _landmarks(self) -> list[tuple[int, int]]:
        """The message index and character offset of each turn's start, and last of the reply's."""
        return self._renderer.landmarks(self._request.system, self._request.messages, self.rendered)

    @functools.cached_property
    def _turns(self) -> list[TurnSpan]:
        indexes, characters = zip(*self._landmarks, strict=True)
        offsets = self._tokenizer.offsets(self.rendered.guarded, self.tokens, characters)
        turns = []
        for messages, text, tokens in zip(
            *map(_between, (indexes, characters, offsets)), strict=True
        ):
            said = self._request.messages[messages.start : messages.stop]
            shown = self.rendered.guarded.text[text.start : text.stop]
            unseen = (each.reasoning for each in said if each.reasoning.strip() not in shown)
            count = sum(map(self._tokenizer.count, unseen))
            turns.append(TurnSpan(tokens, messages, any(each.pinned for each in said), count))
        return turns

    def _characters_of(self, cut: Cut) -> list[range]:
        if not any(cut.spans):
            return []
        characters = dict(self._landmarks)
        is_dropped = np.zeros(len(self.rendered.guarded.text), np.bool_)
        for turn in cut.turns:
            is_dropped[characters[turn.messages.start] : characters[turn.messages.stop]] = True
        lost = b"".join(self._vocabulary.piece(self.tokens[at]) for at in cut.of_reply)
        reply = self._landmarks[-1][1]
        is_dropped[reply : reply + len(lost.decode(errors="ignore"))] = True
        return runs(is_dropped)


def _between(points: Sequence[int]) -> list[range]:
    return list(itertools.starmap(range, itertools.pairwise(points)))


def _moved(spans: Iterable[range], distance: int) -> tuple[range, ...]:
    return tuple(range(span.start + distance, span.stop + distance) for span in spans)
