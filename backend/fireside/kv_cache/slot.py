"""A slot: one sequence of the KV cache, kept in step with a conversation's tokens.

Text is the truth, and a slot is a cache of it.
"""

from collections.abc import Generator, Sequence
from contextlib import suppress

from fireside.files import journal
from fireside.kv_cache.decode_request import DecodeRequest, EncodeRequest
from fireside.kv_cache.held_tokens import HeldTokens
from fireside.kv_cache.prefill import Prefill, plan_prefill
from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.restoring import WORTH_RESTORING, WORTH_SAVING, better_states
from fireside.kv_cache.target import CLIENTS, ReadAheadChanges, StateBeforeDrop, SyncTarget
from fireside.native import cpu
from fireside.native.context import LlamaContext
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.timeline import common_prefix

SyncStep = Progress | DecodeRequest | EncodeRequest
_MORE_THAN_TYPING = 64
_REGENERATION_MARGIN = 16


class Slot(HeldTokens):
    """Decides what to keep of its tokens, when to save them, and when to restore others."""

    def __init__(self, context: LlamaContext, cache: PromptCache | None) -> None:
        super().__init__(context)
        self.cache = cache
        self._is_saved = True
        self._saved_length = 0
        """How many of its first tokens the prompt cache has been given."""
        self._ahead = ReadAheadChanges()

    @property
    def cells(self) -> int:
        """Its share of the KV cache, with room to bring back what reading ahead has dropped."""
        before = self._ahead.before_drop
        return max(len(self.tokens), before.length if before else 0)

    def sync(self, target: SyncTarget, cancel: Cancel) -> Generator[SyncStep, None, int]:
        """Come to hold the target, unless cancelled. Return how many tokens were reused.

        It keeps what matches, restores from the prompt cache if that has more, and asks for the
        rest to be prefilled.
        """
        self._save_before(target)
        # What it holds of its own group was read for this very prompt.
        may_keep = target.may_reuse or (target.group and target.group == self.target.group)
        if not may_keep or (target.is_client and not self.target.is_client):
            self.clear()
        if target.cuts != self.target.cuts:
            self._undo_drop()
        if self._is_ready_for(target):
            self._adopt(target)
            return len(self.tokens)
        if target.may_reuse:
            yield from self._restore_if_better(target, cancel)
        if cancel.is_set() or not self._prepare_to_drop(target):
            return 0
        survivors = self._survivors(target)
        self._rewind(len(survivors))
        self._adopt(target)
        reused = len(self.tokens) if survivors.all() else self._shift(survivors)
        yield from self._prefill(reused, cancel)
        # Typing takes no checkpoint. But deleting a word must not cost a pasted document.
        if target.is_read_ahead and len(self.tokens) - reused >= _MORE_THAN_TYPING:
            self._take_checkpoint()
        return reused

    def share(self, source: "Slot", target: SyncTarget) -> None:
        """Start on a target from what another slot holds of it, at no cost in cells."""
        self._save_before(target)
        self.clear()
        self._share(source, target)
        self._ahead, self._is_saved = ReadAheadChanges(), source._is_saved
        self._saved_length = len(self.tokens)  # A long prompt is left to the source to save.

    def record(self, tokens: Sequence[int] = ()) -> None:
        self._is_saved &= self.target.is_read_ahead or not tokens
        super().record(tokens)

    def save(self, beside: Sequence["Slot"] = ()) -> None:
        """Hand a copy of the state to the prompt cache, if it is worth keeping.

        It is not if it shares nearly all with a slot `beside` it, which will be saved in its turn.
        """
        self._is_saved |= any(map(self._adds_little_to, beside))
        if not self.cache or self._is_saved or self.target.is_temporary:
            return
        if not self._ahead.before_drop and self._asked_for < WORTH_SAVING:
            return
        self._undo_read_ahead()
        self._store()
        self._is_saved, self._saved_length = True, len(self.tokens)

    def save_long_prompt(self) -> None:
        """Save what took long to read, so that a kill does not lose it.

        The longer a chat is, the more its copy costs, and the more must be new.
        """
        length = self.target.length
        if length - self._saved_length >= max(WORTH_SAVING, length // 4):
            self.save()

    def clear(self) -> None:
        self._ahead.before_drop = None
        self._rewind(0)

    @property
    def _asked_for(self) -> int:
        return self._ahead.asked_for(len(self.tokens))

    def _adds_little_to(self, other: "Slot") -> bool:
        counts = self.sequence.sharing
        if other.sequence not in counts or other.target.is_temporary:
            return False
        return len(self.tokens) - min(counts[self.sequence], counts[other.sequence]) < WORTH_SAVING

    def _save_before(self, target: SyncTarget) -> None:
        if (
            target.is_temporary
            or self._leaves_chat(target)
            or self._would_lose_unsaved_state(target)
        ):
            self.save()

    def _store(self) -> None:
        if not self.cache or len(self.tokens) < WORTH_SAVING:
            return
        size = self.sequence.state_size() + self._checkpoints.size
        if self.cache.has_room_for(size) and size < cpu.available_memory():
            with suppress(MemoryError):  # Then the chat is only read again.
                self.cache.store(
                    self._snapshot(), CLIENTS if self.target.is_client else self.target.chat
                )

    def _adopt(self, target: SyncTarget) -> None:
        if not target.is_read_ahead:
            self._is_saved &= self._asked_for == len(self.tokens)
            self._ahead = ReadAheadChanges()
        elif self._ahead.start is None:
            self._ahead.start = len(self.tokens)
            if self.context.weights.has_recurrent_state:  # Else the draft could not be taken back.
                self._take_checkpoint()
        self.target = target

    def _prepare_to_drop(self, target: SyncTarget) -> bool:
        """Return false if a draft would drop history that could not be brought back."""
        held = self.prefix().timeline
        shared = common_prefix(held.history, target.timeline.history)
        if not (held.kept[:shared] & ~target.timeline.kept[:shared]).any():
            return True
        before = None
        if target.is_read_ahead:
            if cpu.available_memory() < 2 * self.sequence.state_size():
                return False
            before = StateBeforeDrop(
                self._snapshot(), self.target, self._ahead.start, len(self.tokens)
            )
        # The draft was read with the dropped turns in view. It is read again without them, so
        # that reading ahead does not change the reply.
        self._undo_read_ahead()
        self._ahead.before_drop = before
        return True

    def _would_lose_unsaved_state(self, target: SyncTarget) -> bool:
        """Whether reading ahead would overwrite most of a state that has not been saved."""
        if not target.is_read_ahead or self._is_saved:
            return False
        shared = common_prefix(self.prefix().timeline.history, target.timeline.history)
        return shared < self._asked_for // 2

    def _undo_drop(self) -> None:
        before, self._ahead.before_drop = self._ahead.before_drop, None
        if before and self._load_snapshot(before.snapshot, before.target):
            self._ahead.start = before.start

    def _undo_read_ahead(self) -> None:
        self._undo_drop()
        self._rewind(self._asked_for)

    def _leaves_chat(self, target: SyncTarget) -> bool:
        if target.is_client != self.target.is_client or target.chat != self.target.chat:
            return True
        if target.chat:
            return False
        before = self.target.timeline.history
        return common_prefix(before, target.timeline.history) < len(before) - _REGENERATION_MARGIN

    def _restore_if_better(
        self, target: SyncTarget, cancel: Cancel
    ) -> Generator[SyncStep, None, None]:
        if not self.cache:
            return
        for state in better_states(self.cache, self, target):
            snapshot = yield from state.read(cancel)
            if cancel.is_set():
                return
            if snapshot is None:
                continue
            journal.note(state=state.path.name, restoring=True)
            owner = SyncTarget(target.timeline, chat=target.chat, is_client=target.is_client)
            is_restored = self._load_snapshot(snapshot, owner)
            journal.note(restoring=False)
            if is_restored:
                self._is_saved, self._saved_length = True, len(self.tokens)
                self._ahead = ReadAheadChanges()
                yield Progress("restore", state.reusable, state.reusable)
                return
            self.cache.reject(state.path, "refused by the engine")

    def _prefill(self, reused: int, cancel: Cancel) -> Generator[SyncStep, None, None]:
        tokens, point = self.target.timeline.visible.tolist(), self.target.save_point
        marks, stage = plan_prefill(self.target, reused)
        is_worth_saving = self.cache and point >= WORTH_SAVING and point - reused > WORTH_RESTORING
        ends = {*marks, point} if is_worth_saving else marks
        prefill = Prefill(tokens, self.target, cancel)
        yield from prefill.encode(len(self.tokens))
        done, total = len(self.tokens) - reused, len(tokens) - reused
        yield Progress(stage, done, total)
        try:
            while (start := len(self.tokens)) < len(tokens) and not cancel.is_set():
                if start in marks:
                    self._take_checkpoint(marks)
                end = min([start + self.context.batch_size, *(at for at in ends if at > start)])
                yield from prefill.request(start, end)
                if len(self.tokens) > start:
                    if is_worth_saving and len(self.tokens) == point:
                        self._store()
                        self._saved_length = point
                    done = len(self.tokens) - reused
                    yield Progress(stage, done, total)
        except Exception:
            yield Progress(stage, done, done)
            raise
        if done < total:
            yield Progress(stage, done, done)  # Even a cancelled wait reports its end.

    def _forget_from(self, length: int) -> None:
        super()._forget_from(length)
        self._ahead.cut_to(length)
        self._saved_length = min(self._saved_length, length)
