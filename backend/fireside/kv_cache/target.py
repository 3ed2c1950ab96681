"""What the memory is to hold, and what of it has only been read ahead."""

from collections.abc import Collection
from dataclasses import dataclass

from fireside.kv_cache.snapshot import Snapshot
from fireside.values.timeline import Timeline, runs


@dataclass(frozen=True)
class SyncTarget:
    timeline: Timeline
    may_shift: bool = False
    resume_points: Collection[int] = ()
    """Lengths of the history that a later aim is likely to share."""
    chat: str = ""
    is_tentative: bool = False
    """Whether it is read ahead. That is never saved, and any history it drops can come back."""
    is_guest: bool = False
    """A guest reuses only what guests have read. Else it could learn a chat by trying guesses."""

    @property
    def cuts(self) -> list[range]:
        return runs(~self.timeline.kept)


@dataclass(frozen=True)
class Undo:
    """The memory as it was before a draft made it drop history."""

    snapshot: Snapshot
    target: SyncTarget
    start: int | None


@dataclass
class Tentative:
    start: int | None = None
    """Where reading ahead began, if it has."""
    undo: Undo | None = None

    def asked_for(self, held: int) -> int:
        """Return how many of the `held` tokens are not from reading ahead."""
        return held if self.start is None else self.start

    def cut_to(self, length: int) -> None:
        if self.start is not None:
            self.start = min(self.start, length)
