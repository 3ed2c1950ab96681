"""The options for a context that has filled up."""

from dataclasses import dataclass

from fireside.values.domains import Choice, Number
from fireside.values.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Overflow(Options):
    """What happens when a chat outgrows the context: context shift, a new prefill, or a stop.

    Pass one as `overflow` to `Model.stream`, `Model.reply` or `Model.prompt`.
    """

    mode: str = option(
        "shift",
        Choice(("shift", "recalculate", "stop")),
        "When the context is full",
        "Shift drops old turns at once; recalculate then reads the rest anew; stop ends the reply.",
        plain_label="When the chat outgrows it",
        plain_summary="The chat keeps every message. Rereading takes longer, and is more exact.",
        plain_choices=("Forget the oldest messages", "Forget them, and reread", "Stop the reply"),
        flag="--overflow",
    )
    share: float = option(
        0.5,
        Number(0.05, 0.9),
        "Share to drop",
        "How much of the context is freed each time.",
        slider=(0.05, 0.9),
        flag="--overflow-share",
    )
