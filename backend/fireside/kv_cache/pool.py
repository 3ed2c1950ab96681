"""The slots of one context: which one a turn gets, and what becomes of the idle ones."""

import logging
from collections.abc import Callable

from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.native.context import LlamaContext
from fireside.values.errors import ModelError
from fireside.values.timeline import common_prefix

_log = logging.getLogger(__name__)


class SlotPool:
    """Hands out slots, and keeps the idle ones.

    A slot keeps its tokens when its turn ends, since the next turn usually continues them.
    """

    def __init__(
        self, context: LlamaContext, cache: PromptCache | None, has_memory: Callable[[int], bool]
    ) -> None:
        """`has_memory` says whether another context, with so many sequences, would fit in RAM."""
        self._context, self._cache, self._has_memory = context, cache, has_memory
        self.idle = [Slot(context, cache)]
        """From the one that was used longest ago to the latest."""
        self._count = 1
        self._can_grow = True
        self._is_fragmented = False
        self.needs_compacting = False

    def acquire(self, target: SyncTarget) -> Slot | None:
        """Return the best slot for a target, or nothing if all are in use and none can be added.

        A slot is added only if need be, because attention runs over the idle slots' cells too.
        """

        def likeness(slot: Slot) -> tuple[bool, int]:
            shared = common_prefix(slot.target.timeline.history, target.timeline.history)
            return slot.target.chat == target.chat, shared

        # The window's and the clients' slots are kept apart for as long as there are enough.
        own = [it for it in self.idle if it.target.is_client == target.is_client or not it.tokens]
        if not own and (self._count < self._context.capacity or self._grow()):
            self._count += 1
            self.needs_compacting = True
            return Slot(self._context, self._cache)
        if not self.idle:
            return None
        slot = max(own, key=likeness) if len(own) > 1 else (own or self.idle)[0]
        self.idle.remove(slot)
        return slot

    def release(self, slot: Slot) -> None:
        self.idle.append(slot)
        self.needs_compacting |= self._count > 1

    def evict(self) -> bool:
        """Save and close an idle slot, a client's if possible. Return false if none is idle."""
        if self.idle:
            self._close(max(self.idle, key=lambda slot: slot.target.is_client))
            return True
        return False

    def compact(self) -> None:
        """Give back the memory and speed that idle slots cost. No slot may be in use.

        The latest slot stays, and so does the latest of the window's.
        """
        staying = self.idle[-1:] + [it for it in self.idle if not it.target.is_client][-1:]
        leaving = [slot for slot in self.idle if slot not in staying]
        for slot in leaving:
            self._close(slot)
        is_fragmented, self._is_fragmented = self._is_fragmented, False
        self.needs_compacting, self._can_grow = False, True
        if self._context.needs_checkpoints and self._context.capacity > self._count > 0:
            self._resize(self._count)
        elif is_fragmented:
            self._context.defragment()
            for slot in self.idle:
                slot.record()

    def save(self, *, clients: bool = True) -> None:
        """Hand the idle slots' states to the prompt cache."""
        for slot in self.idle:
            if clients or not slot.target.is_client:
                slot.save()

    def discard(self, chat: str) -> None:
        """Forget what idle slots hold of a chat, and see that no write of it is under way."""
        for slot in self.idle:
            if slot.target.chat == chat:
                slot.clear()
        if self._cache:
            self._cache.wait()

    def _close(self, slot: Slot) -> None:
        slot.save()
        self.idle.remove(slot)
        self._context.close_sequence(slot.sequence)
        self._count -= 1
        self._is_fragmented = self.needs_compacting = True

    def _grow(self) -> bool:
        capacity = min(2 * self._count, self._context.most_sequences)
        if self._can_grow and capacity > self._count:
            self._can_grow = self._resize(capacity)
            return self._can_grow
        return False

    def _resize(self, capacity: int) -> bool:
        try:
            if self._has_memory(capacity):
                self._context.resize(capacity)
        except (ModelError, MemoryError) as error:
            _log.info("The context cannot have %d sequences: %s", capacity, error)
        return self._context.capacity == capacity
