"""What is known about a loaded model, as plain data that any thread may hold."""

from dataclasses import dataclass
from pathlib import Path

from fireside.values.template import Markup, Template


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    path: Path
    name: str
    quantization: str
    size: int
    context: int
    trained_context: int
    gpu: bool
    template: Template
    template_is_guess: bool
    markup: Markup
