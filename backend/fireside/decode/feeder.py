"""Gives a reply's tokens to the model and, for speculative decoding, guesses at the next ones.

Every token is still sampled from its own logits, in order. A guess only decides whether the
logits after it are ready already, so speculation cannot change what is written.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fireside.decode.speculative.budget import DraftBudget
from fireside.decode.speculative.draft_model import DraftModel
from fireside.decode.speculative.ngram import NgramDrafter
from fireside.kv_cache.decode_request import DecodeRequest, SlotLostError
from fireside.kv_cache.slot import Slot
from fireside.native.sequence import Logits
from fireside.values.cancel import Cancel
from fireside.values.tile_ids import text_tokens


@dataclass(frozen=True)
class Speculation:
    """What a model keeps for speculative decoding, from one reply to the next."""

    budget: DraftBudget
    is_alone: Callable[[], bool]
    """Whether one turn has the batches to itself. Otherwise a wrong guess would slow the others."""
    draft_model: DraftModel | None = None


class TokenFeeder:
    """Feeds one reply, to whichever slot holds it at the time."""

    slot: Slot

    def __init__(self, speculation: Speculation | None, cancel: Cancel) -> None:
        self.reply: list[int] = []
        """All of the reply's tokens so far."""
        self.pending: list[int] = []
        """Those that the slot has yet to be given."""
        self._speculation = speculation
        self._cancel = cancel
        self._ngrams: NgramDrafter | None = None
        self._guesses: deque[int] = deque()
        self._guesser: DraftModel | None = None

    def __len__(self) -> int:
        """How many tokens the model must see to go on."""
        return len(self.slot.tokens) - len(self._guesses) + len(self.pending)

    def resume_in(self, slot: Slot) -> None:
        """Go on in a slot that has been synced to the prompt and the whole reply so far."""
        self.slot, self.pending = slot, []

    def add(self, token: int) -> None:
        self.reply.append(token)
        if self._speculation:
            self._ngrams = self._ngrams or NgramDrafter(text_tokens(self.slot.tokens))
            self._ngrams.add(token)
        is_guessed = bool(self._guesses) and self._guesses[0] == token
        if self._guesses and self._guesser:
            self._guesser.score(is_guessed)
        if is_guessed:
            self._guesses.popleft()
        else:
            self.drop_guesses()
            self.pending.append(token)

    def decode(self, most_to_come: int) -> Iterator[DecodeRequest]:
        """Ask for the pending tokens to be decoded. Those that were not stay pending."""
        context, start, pending = self.slot.context, len(self.slot.tokens), self.pending
        speculation = (
            self._speculation if self._speculation and self._speculation.is_alone() else None
        )
        self.slot.save_long_prompt()  # The first token is out, so this does not delay it.
        room = min(context.size - len(self), context.batch_size - len(pending), most_to_come - 1)
        guesses = self._guess(speculation, room) if speculation else []
        batch, began = pending + guesses, time.perf_counter()
        yield DecodeRequest(batch, len(guesses) + 1, start + len(batch))
        if (added := len(self.slot.tokens) - start) < 0:
            raise SlotLostError
        self.pending, self._guesses = pending[added:], deque(batch[len(pending) : added])
        if speculation and speculation.is_alone() and added == len(guesses) + 1 == len(batch):
            speculation.budget.measure(added, time.perf_counter() - began)

    def logits(self) -> Logits:
        """Return the logits for the reply's next token. None may be pending."""
        return self.slot.sequence.logits[-1 - len(self._guesses)]

    def drop_guesses(self) -> None:
        if self._guesses:
            self.slot.retract(len(self._guesses))
            self._guesses.clear()

    def _guess(self, speculation: Speculation, longest: int) -> list[int]:
        if not self._ngrams:
            return []
        budget, draft_model = speculation.budget, speculation.draft_model
        plan, self._guesser = self._ngrams.plan(budget, longest), None
        if draft_model and (better := draft_model.plan(budget, longest)) > plan:
            self._guesser = draft_model
            timeline = self.slot.target.timeline.held_as(self.slot.tokens + self.pending)
            size = self.slot.context.weights.vocabulary.size
            return draft_model.guesses(timeline, better.length, size, self._cancel)
        return self._ngrams.guesses(plan.length) if plan.length else []
