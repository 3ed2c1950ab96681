"""A turn as the scheduler sees it: a generator that yields events, and asks for what it needs."""

import enum
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

from fireside.kv_cache.decode_request import DecodeRequest, EncodeRequest
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.values.cancel import Cancel
from fireside.values.events import Event


class Priority(enum.IntEnum):
    """Whose tokens go into a batch first. The terminal and the Python API count as the window."""

    WINDOW = 0
    SCORING = 1
    CLIENT = 2
    READ_AHEAD = 3


@dataclass
class SlotRequest:
    """Asks for a slot. The turn is resumed once `slot` is set, or once it is cancelled."""

    target: SyncTarget
    slot: Slot | None = None
    has_waited: bool = False


class Ended(NamedTuple):
    """A job's last output."""

    error: Exception | None = None


Request = SlotRequest | DecodeRequest | EncodeRequest
Step = Event | Request


@dataclass(eq=False)
class Job:
    """A running turn, its slot, and the request that it waits on.

    At any request to decode or encode, the scheduler may take the slot and raise `SlotLostError`.
    """

    steps: Generator[Step, None, None]
    priority: Priority
    cancel: Cancel
    request: Request = field(default=DecodeRequest.pause(0))
    """What it is waiting for. A new job starts out paused, so the next step resumes it."""
    slot: Slot | None = None
    group: str = ""
    """That of the target for which it was last given a slot."""

    @property
    def is_writing(self) -> bool:
        return isinstance(self.request, DecodeRequest) and not self.request.is_prefill

    @property
    def is_at_picture(self) -> bool:
        """Whether it asks for a tile to be encoded or decoded, which no other job can share in."""
        if isinstance(self.request, DecodeRequest):
            return self.request.rows is not None
        return isinstance(self.request, EncodeRequest)

    @property
    def cells(self) -> int:
        """How much of the KV cache it holds or is about to."""
        if self.slot is None:
            return 0
        wanted = (
            self.request.target.length
            if isinstance(self.request, SlotRequest)
            else self.request.cells
        )
        return max(self.slot.cells, wanted)
