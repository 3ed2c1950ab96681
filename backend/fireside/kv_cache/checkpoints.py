"""The places that a slot can go back to, when its KV cache cannot be cut just anywhere."""

from collections.abc import Collection

from fireside.native import cpu
from fireside.native.sequence import Sequence, State

BUDGET = 512_000_000
"""The bytes that the checkpoints of all slots may take. Each slot can always have one."""
_MOST = 8
_NEAR = 256


class Checkpoints(dict[int, State]):
    """Copies of a recurrent state or a sliding window, by the number of tokens that they follow."""

    @property
    def size(self) -> int:
        return sum(each.size for each in self.values())

    def take(self, sequence: Sequence, slots: int, still_wanted: Collection[int] = ()) -> None:
        """Add one for the sequence as it stands, within its share of the budget among `slots`.

        The oldest go to make room, except for the end of the system prompt, which goes last.
        """
        if not (at := len(sequence)) or at in self:
            return
        budget = min(BUDGET, self.size + cpu.available_memory() // 4) // slots
        room = budget - sequence.checkpoint_size()
        if self.size > room and any(at - _NEAR < each for each in self if each in still_wanted):
            return  # That one serves nearly as well, and this one might push it out.
        places = sorted(self)
        for each in places[1:] + places[:1]:
            if self.size > room or len(self) >= _MOST:
                del self[each]
        self[at] = sequence.checkpoint()

    def cut_to(self, length: int) -> None:
        for each in [at for at in self if at > length]:
            del self[each]
