"""What a turn asks the scheduler to decode."""

from typing import NamedTuple


class DecodeRequest(NamedTuple):
    """Tokens to add to the turn's slot.

    The turn is resumed when any number of them have been added, even none, so it must look at
    the slot to see how far it has come.
    """

    tokens: list[int]
    outputs: int
    """How many of the last tokens need logits."""
    cells: int
    """How much of the KV cache the slot is about to need: in a prefill, for the whole prompt."""
    is_prefill: bool = False

    @classmethod
    def pause(cls, cells: int) -> "DecodeRequest":
        """Ask for nothing, so that other turns can go on in the midst of a long piece of work."""
        return cls([], 0, cells, is_prefill=True)


class SlotLostError(Exception):
    """Raised in a turn whose tokens are no longer in its slot. It must sync a slot anew."""
