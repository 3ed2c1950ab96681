"""A conversation as text and tokens, and where its turns lie in both.

A long chat's dropped turns are needed too: they decide where it is cut, and which saved state
fits it. They are rendered once, and then taken over from one version of the chat to the next.
"""

import bisect
import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fireside.prompt.fitting import TurnSpan
from fireside.prompt.guard import control_spans
from fireside.prompt.render import Rendered, Renderer
from fireside.prompt.tokenize import TokenArray, Tokenizer
from fireside.values.events import PlacedImage
from fireside.values.messages import Message


class WholeChat:
    """Messages that are rendered and tokenized from the first to the last."""

    def __init__(
        self, renderer: Renderer, tokenizer: Tokenizer, system: str, messages: tuple[Message, ...]
    ) -> None:
        self._renderer, self._tokenizer, self._system = renderer, tokenizer, system
        self.messages = messages
        self.rendered = renderer.render(system, messages)
        self.text, self.images = self.rendered.guarded.text, self.rendered.guarded.images
        self.tokens = tokenizer.tokenize(self.rendered.guarded, renderer.cancel)

    @functools.cached_property
    def controls(self) -> list[range]:
        """Where the text has control tokens."""
        return control_spans(self.rendered.guarded, self._tokenizer.vocabulary.markup)

    @functools.cached_property
    def turns(self) -> list[TurnSpan]:
        """The last one ends where its reply begins."""
        starts = self._renderer.turn_starts(self._system, self.messages, self.rendered)
        indexes, characters = zip(*starts, strict=True)
        cancel = self._renderer.cancel
        offsets = self._tokenizer.offsets(self.rendered.guarded, self.tokens, characters, cancel)
        turns = []
        for tokens, span, text in zip(*map(_between, (offsets, indexes, characters)), strict=True):
            is_pinned = any(each.pinned for each in self.messages[span.start : span.stop])
            turns.append(TurnSpan(tokens, span, is_pinned, text))
        return turns


class SplicedChat:
    """The turns of an `earlier` chat before number `seam`, then those of `end` after its first."""

    def __init__(
        self, earlier: "TokenizedChat", seam: int, end: WholeChat, messages: tuple[Message, ...]
    ) -> None:
        old, new = earlier.turns[seam], end.turns[1]
        characters = old.characters.start - new.characters.start
        self.messages = messages
        self.rendered: Rendered = end.rendered
        """It leaves out the turns that were taken over, so it says only how the prompt ends."""
        self.text: str = earlier.text[: old.characters.start] + end.text[new.characters.start :]
        self.tokens: TokenArray = np.append(
            earlier.tokens[: old.tokens.start], end.tokens[new.tokens.start :]
        )
        self.controls: list[range] = [
            *earlier.controls[: _count_before(earlier.controls, old.characters.start)],
            *moved(end.controls[_count_before(end.controls, new.characters.start) :], characters),
        ]
        self.images: tuple[PlacedImage, ...] = (
            *(each for each in earlier.images if each.span.start < old.characters.start),
            *moved_images(
                [it for it in end.images if it.span.start >= new.characters.start], characters
            ),
        )
        self.turns: list[TurnSpan] = earlier.turns[:seam] + [
            _moved_turn(turn, new, old) for turn in end.turns[1:]
        ]


TokenizedChat = WholeChat | SplicedChat


def moved(spans: Iterable[range], distance: int) -> list[range]:
    """Return the spans with `distance` added to both of their ends."""
    return [range(span.start + distance, span.stop + distance) for span in spans]


def moved_images(images: Sequence[PlacedImage], distance: int) -> tuple[PlacedImage, ...]:
    spans = moved((each.span for each in images), distance)
    return tuple(map(PlacedImage, spans, (each.image for each in images)))


def _moved_turn(turn: TurnSpan, origin: TurnSpan, to: TurnSpan) -> TurnSpan:
    """Move a turn as far as it is from the start of `origin` to the start of `to`."""
    [tokens] = moved([turn.tokens], to.tokens.start - origin.tokens.start)
    [messages] = moved([turn.messages], to.messages.start - origin.messages.start)
    [characters] = moved([turn.characters], to.characters.start - origin.characters.start)
    return TurnSpan(tokens, messages, turn.is_pinned, characters)


def _count_before(spans: list[range], offset: int) -> int:
    return bisect.bisect_left(spans, offset, key=lambda span: span.start)


def _between(points: Sequence[int]) -> list[range]:
    return list(itertools.starmap(range, itertools.pairwise(points)))
