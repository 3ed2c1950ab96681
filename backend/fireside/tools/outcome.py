"""What running a tool comes to."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Outcome:
    """A tool's result, or for an `error` its cause. Either way, the model is given `text`."""

    text: str
    status: Literal["ok", "error"] = "ok"
