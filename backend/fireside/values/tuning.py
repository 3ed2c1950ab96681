"""The result of `fireside tune`, which times engine settings on this computer."""

from dataclasses import dataclass

from fireside.values.engine import Engine
from fireside.values.wording import count

TUNED = ("threads", "batch_size", "flash_attn", "cache_type")


@dataclass(frozen=True)
class Tuning:
    """The fastest engine settings found, measured with `depth` tokens in the KV cache."""

    best: Engine
    gain: float
    """How many times faster than with the default settings."""
    depth: int

    def __str__(self) -> str:
        best = self.best
        settings = (
            f"{count(best.threads or 0, 'thread')}, batches of {best.batch_size}, "
            f"flash attention {best.flash_attn}, {best.cache_type} cache"
        )
        if self.gain == 1:
            return f"The usual settings are the fastest here: {settings}."
        return f"A turn at {self.depth:,} tokens is {self.gain:.2f} times as fast with {settings}."
