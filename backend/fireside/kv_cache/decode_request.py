"""What a turn asks the scheduler to decode or to encode."""

from collections.abc import Callable
from typing import NamedTuple

from fireside.native.batch import TileRows


class DecodeRequest(NamedTuple):
    """Tokens to add to the turn's slot.

    The turn is resumed when any number of them have been added, even none, so it must look at
    the slot to see how far it has come.
    """

    tokens: list[int]
    outputs: int
    """How many of the last tokens need logits."""
    cells: int
    """How much of the KV cache the slot is about to need: in a prefill, for the whole prompt.

    No token beyond that is decoded.
    """
    is_prefill: bool = False
    rows: TileRows | None = None
    """What the tokens stand for, if they are ids of a picture's tile."""

    @classmethod
    def pause(cls, cells: int) -> "DecodeRequest":
        """Ask for nothing, so that other turns can go on in the midst of a long piece of work."""
        return cls([], 0, cells, is_prefill=True)


class EncodeRequest(NamedTuple):
    """A moment's work on a picture's tile. The turn is resumed after it, finished or not."""

    advance: Callable[[], None]
    cells: int


class SlotLostError(Exception):
    """Raised in a turn whose tokens are no longer in its slot. It must sync a slot anew."""
