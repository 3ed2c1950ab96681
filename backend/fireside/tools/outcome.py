"""What running a tool comes to."""

from dataclasses import dataclass
from typing import Literal

from fireside.values.parts import Image


@dataclass(frozen=True)
class Outcome:
    """A tool's result, or why there is none. Either way, the model is given `text`."""

    text: str
    status: Literal["ok", "error", "unfinished"] = "ok"
    """`unfinished` is a tool that was started and gave no result, so it may have had effects."""
    images: tuple[Image, ...] = ()
