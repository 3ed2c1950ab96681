"""The slots of one context: which one a turn gets, and what becomes of the idle ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from fireside.kv_cache.prompt_cache import PromptCache
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.native.context import LlamaContext
from fireside.values.timeline import common_prefix


class Resizer(Protocol):
    """Decides whether a context is resized, and to what. It may leave it as it is."""

    def grow(self, cells: int) -> None: ...
    def shrink(self, cells: int) -> None: ...
    def set_capacity(self, sequences: int) -> None: ...


class SlotPool:
    """Hands out slots, and keeps the idle ones.

    A slot keeps its tokens when its turn ends, since the next turn usually continues them.
    """

    def __init__(self, context: LlamaContext, cache: PromptCache | None, resizer: Resizer) -> None:
        self._context, self._cache, self._resizer = context, cache, resizer
        self.idle = [Slot(context, cache)]
        """From the one that was used longest ago to the latest. A chat's spare ones come first."""
        self._slots = self.idle.copy()
        self._first_cells = context.cells
        self._can_add_capacity = True
        self._is_fragmented = False
        self.needs_compacting = False

    def acquire(self, target: SyncTarget) -> Slot | None:
        """Return the best slot for a target, or nothing if all are in use and none can be added.

        A slot is added only if need be, because attention runs over the idle slots' cells too.
        """

        def likeness(slot: Slot) -> tuple[bool, int, bool]:
            shared = common_prefix(slot.prefix().timeline.history, target.timeline.history)
            return slot.target.chat == target.chat, shared, not slot.target.is_temporary

        own = [it for it in self.idle if not it.tokens or _is_meant_for(it.target, target)]
        if not own and (len(self._slots) < self._context.capacity or self._add_capacity()):
            self._slots.append(Slot(self._context, self._cache))
            self.needs_compacting = True
            return self._slots[-1]
        if not self.idle:
            return None
        slot = max(own, key=likeness) if len(own) > 1 else (own or self.idle)[0]
        self.idle.remove(slot)
        if slot.sequence.is_shared and not _may_share(slot.target, target):
            # Shared cells cannot be shifted, and these slots have lost their use.
            for other in [each for each in self.idle if each.sequence in slot.sequence.sharing]:
                self._close(other)
        return slot

    def share(self, slot: Slot, target: SyncTarget) -> None:
        """Let a slot start from another's cells, unless it holds more of the target itself."""
        reusable = {each: shareable(each, target) for each in self._slots}
        source = max(reusable, key=reusable.__getitem__)
        if reusable[source] and source is not slot and reusable[source] >= slot.reusable(target):
            slot.share(source, target)

    def release(self, slot: Slot) -> None:
        chats = {each.target.chat for each in self._slots if each is not slot and each.tokens}
        is_spare = slot.target.is_temporary and slot.target.chat in chats
        self.idle.insert(0 if is_spare else len(self.idle), slot)
        self.needs_compacting |= len(self._slots) > 1 or self._context.cells > self._first_cells

    def grow(self, cells: int) -> None:
        """Make the context hold so many tokens or, if memory is short, lower its `size`."""
        with self._resizing():
            self._resizer.grow(cells)

    def record(self) -> None:
        """Have every slot note what its sequence still holds."""
        for slot in self._slots:
            slot.record()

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
        self.needs_compacting, self._can_add_capacity = False, True
        context = self._context
        before = context.cells, context.capacity
        with self._resizing():
            if context.needs_checkpoints and context.capacity > len(self._slots) > 0:
                self._resizer.set_capacity(len(self._slots))
            self._resizer.shrink(sum(slot.cells for slot in self._slots))
            if is_fragmented and (context.cells, context.capacity) == before:
                context.defragment()

    def save(self, *, clients: bool = True) -> None:
        """Hand the idle slots' states to the prompt cache."""
        for at, slot in enumerate(self.idle):
            if clients or not slot.target.is_client:
                slot.save(beside=self.idle[at + 1 :])

    def discard(self, chat: str) -> None:
        """Forget what idle slots hold of a chat, and see that no write of it is under way."""
        for slot in self.idle:
            if slot.target.chat == chat:
                slot.clear()
        if self._cache:
            self._cache.wait()

    def _close(self, slot: Slot) -> None:
        slot.save(beside=[each for each in self._slots if each is not slot])
        self.idle.remove(slot)
        self._context.close_sequence(slot.sequence)
        self._slots.remove(slot)
        self._is_fragmented = self.needs_compacting = True

    def _add_capacity(self) -> bool:
        context = self._context
        capacity = min(2 * len(self._slots), context.most_sequences)
        if self._can_add_capacity and capacity > context.capacity:
            with self._resizing():
                self._resizer.set_capacity(capacity)
            self._can_add_capacity = context.capacity == capacity
        return len(self._slots) < context.capacity

    @contextmanager
    def _resizing(self) -> Iterator[None]:
        """A resize that goes wrong can empty the sequences, and their slots must know."""
        try:
            yield
        finally:
            self.record()


def shareable(source: Slot, target: SyncTarget) -> int:
    """Return how many tokens of a target another slot could share with this one."""
    return source.reusable(target) if _may_share(source.target, target) else 0


def _may_share(held: SyncTarget, wanted: SyncTarget) -> bool:
    is_one_group = bool(wanted.group) and wanted.group == held.group
    return held.is_client == wanted.is_client and (is_one_group or wanted.is_temporary)


def _is_meant_for(held: SyncTarget, wanted: SyncTarget) -> bool:
    """The window's chats, temporary work and clients keep apart while there are slots enough."""
    return held.is_temporary if wanted.is_temporary else held.is_client == wanted.is_client
