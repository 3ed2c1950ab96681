"""The result of an import, and its summary for the user."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from fireside.values.errors import InputError
from fireside.values.wording import count

Outcome = Literal["new", "restored", "grown", "mended", "known"]
"""A grown chat got new messages. A mended one got only what its messages or its record lacked."""


class NoChatsError(InputError):
    """A file or folder holds no chats in any known format."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path.name} holds no chats that Fireside knows. It reads its own exports, and those "
            "of ChatGPT, Claude, Open WebUI, Qwen Chat, Jan, LM Studio, llama.cpp's web UI "
            "and GPT4All."
        )


@dataclass
class Report:
    """Counts of the chats by outcome and of what was left out. `str` gives the summary."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    was_stopped: bool = False

    def __str__(self) -> str:
        new, restored, grown, mended, known = (self.outcomes[each] for each in get_args(Outcome))
        left_out = ", ".join(f"{noun} ({number:,})" for noun, number in (+self.left_out).items())
        sentences = (
            (self.was_stopped, "Stopped."),
            (True, f"Imported {count(new + restored, 'chat')}."),
            (restored, f"{restored:,} came back from the trash."),
            (grown, f"{count(grown, 'chat')} got new messages."),
            (mended, f"{count(mended, 'chat')} got what an earlier import missed."),
            (known, f"{known:,} {'was' if known == 1 else 'were'} here already."),
            (left_out, f"Left out: {left_out}."),
        )
        return " ".join(text for applies, text in sentences if applies)
