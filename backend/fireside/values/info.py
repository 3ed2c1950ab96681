"""What is known about a loaded model, as plain data that any thread may hold."""

from dataclasses import dataclass
from pathlib import Path

from fireside.values.plan import LoadPlan, MemoryUse
from fireside.values.sampling import Sampling
from fireside.values.template import Markup, Template
from fireside.values.tuning import Tuning


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A loaded model. `size` is in bytes, and the two contexts are in tokens."""

    path: Path
    name: str
    quantization: str
    size: int
    plan: LoadPlan
    held: MemoryUse
    """What unloading it would add to the free memory."""
    context: int
    """The most that a chat can reach."""
    trained_context: int
    gpu: bool
    takes_every_core: bool
    template: Template
    template_is_guess: bool
    sampling: Sampling
    markup: Markup
    tuning: Tuning | None = None
    """What was found, if this load was asked to tune."""
    projector: Path | None = None

    @property
    def can_see(self) -> bool:
        return self.projector is not None


def context_warning(context: int, trained_context: int) -> str:
    if not 0 < trained_context < context:
        return ""
    return (
        f"The context of {context:,} tokens is above the {trained_context:,} that "
        "this model was trained on. Past that length, expect poor replies."
    )
