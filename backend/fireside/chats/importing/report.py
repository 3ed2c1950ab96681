"""The result of an import, and its summary for the user."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fireside.values.errors import InputError
from fireside.values.wording import count

Outcome = Literal["new", "grown", "known"]


class NoChatsError(InputError):
    """A file or folder holds no chats in any known format."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path.name} holds no chats that Fireside knows. It reads its own exports, and those "
            "of ChatGPT, Open WebUI, Jan, LM Studio, llama.cpp's web UI and GPT4All."
        )


@dataclass
class Report:
    """Counts of the chats by outcome and of what was left out. `str` gives the summary."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    was_stopped: bool = False

    def __str__(self) -> str:
        new, grown, known = (self.outcomes[each] for each in ("new", "grown", "known"))
        left_out = ", ".join(f"{noun} ({number:,})" for noun, number in (+self.left_out).items())
        sentences = (
            (self.was_stopped, "Stopped."),
            (True, f"Imported {count(new, 'chat')}."),
            (grown, f"{count(grown, 'chat')} got new messages."),
            (known, f"{known:,} {'was' if known == 1 else 'were'} here already."),
            (left_out, f"Left out, as Fireside reads only text: {left_out}."),
        )
        return " ".join(text for applies, text in sentences if applies)
