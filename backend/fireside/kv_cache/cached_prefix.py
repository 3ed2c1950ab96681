"""How much of a state, in a slot or in the prompt cache, can serve a prompt."""

from dataclasses import dataclass

import numpy as np

from fireside.values.timeline import Mask, Timeline, common_prefix, leading


@dataclass(frozen=True, eq=False)
class CachedPrefix:
    """The tokens that a state holds, and where it can be cut."""

    timeline: Timeline
    exact: int
    """How many of its first tokens are untouched by a shift. The rest have seen dropped text."""
    checkpoints: tuple[int, ...]

    @property
    def length(self) -> int:
        return int(np.count_nonzero(self.timeline.kept))

    def survivors(self, wanted: Timeline, *, may_shift: bool) -> Mask:
        """Mark the held tokens that stay, through the last one that does.

        The prompt's final token never stays, because its logits are needed.
        """
        held = self.timeline
        plain = min(common_prefix(held.visible, wanted.visible[:-1]), self.exact)
        if may_shift:
            # Shifted tokens serve only the very history that they saw, dropped text included.
            shared = common_prefix(held.history, wanted.history[:-1])
            shared = leading(held.kept[:shared] | ~wanted.kept[:shared])
            staying = np.trim_zeros(wanted.kept[:shared][held.kept[:shared]], "b")
            if not staying.all():  # A shift is applied by decoding a token, which must be text.
                texts = np.flatnonzero(wanted.visible[: staying.sum() + 1] >= 0)
                within = staying.cumsum() <= texts.max(initial=0)
                staying = np.trim_zeros(staying & within, "b")
            if staying.sum() > plain:
                return staying
        return np.ones(plain, np.bool_)

    def checkpoint_before(self, length: int) -> int:
        return max((at for at in self.checkpoints if at <= length), default=0)
