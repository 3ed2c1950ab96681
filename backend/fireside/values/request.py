"""Everything that one turn is asked for, as plain data."""

from dataclasses import dataclass, field

from fireside.values.messages import Message
from fireside.values.sampling import Sampling
from fireside.values.template import Template


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    messages: tuple[Message, ...]
    template: Template | None = None
    """`None` is the model's own."""
    system: str = ""
    stop: tuple[str, ...] = ()
    sampling: Sampling = field(default_factory=Sampling)
