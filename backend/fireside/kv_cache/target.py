"""What a slot is to hold, and what of it has only been read ahead."""

import functools
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fireside.kv_cache.decode_request import EncodeRequest
from fireside.kv_cache.snapshot import Snapshot
from fireside.native.batch import TileRows
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.timeline import Timeline, runs

CLIENTS = "_guests"
"""Stands for the chat in the names of the files that are cached for server clients."""


class Tiles(Protocol):
    """Gives the embeddings that the ids of a prompt's tiles stand for."""

    def encode(
        self, tiles: Sequence[list[int]], cells: int, cancel: Cancel
    ) -> Generator[Progress | EncodeRequest, None, None]: ...

    def rows(
        self, ids: list[int], cells: int, cancel: Cancel
    ) -> Generator[EncodeRequest, None, TileRows | None]: ...


@dataclass(frozen=True)
class SyncTarget:
    """The tokens that a slot is to hold, and whose they are."""

    timeline: Timeline
    may_shift: bool = False
    may_reuse: bool = True
    resume_points: Collection[int] = ()
    """Lengths of the history that a later target is likely to share."""
    save_point: int = 0
    """A length at which the state goes to the prompt cache at once, even if it is read ahead."""
    chat: str = ""
    is_read_ahead: bool = False
    """Such tokens are never saved, and any history that they make the slot drop can come back."""
    is_client: bool = False
    """A server client reuses only clients' tokens, or `cached_tokens` would confirm its guesses
    at a chat of the window's."""
    tiles: Tiles | None = None
    """For a timeline with pictures."""
    group: str = ""
    """Slots of one group may share the cells of their prompt."""
    is_temporary: bool = False
    """Such tokens are never saved, and share a chat's cells rather than take its slot."""

    @functools.cached_property
    def length(self) -> int:
        return int(np.count_nonzero(self.timeline.kept))

    @functools.cached_property
    def cuts(self) -> list[range]:
        return runs(~self.timeline.kept)


@dataclass(frozen=True)
class StateBeforeDrop:
    """A slot as it was before a draft made it drop history."""

    snapshot: Snapshot
    target: SyncTarget
    start: int | None
    length: int


@dataclass
class ReadAheadChanges:
    """What reading ahead has done to a slot, so that it can be undone."""

    start: int | None = None
    """Where reading ahead began, if it has."""
    before_drop: StateBeforeDrop | None = None

    def asked_for(self, held: int) -> int:
        """Return how many of the `held` tokens are not from reading ahead."""
        return held if self.start is None else self.start

    def cut_to(self, length: int) -> None:
        if self.start is not None:
            self.start = min(self.start, length)
