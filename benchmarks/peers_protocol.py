"""What every contestant is asked, and what is measured of its answer."""

import base64
import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

CONTEXT = 4096
SYSTEM = "You are a helpful assistant."
SAMPLED = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}


@dataclass(frozen=True)
class Ask:
    history: list[str]
    """Earlier messages, the user's first."""
    question: str
    tokens: int
    seed: int | None = None
    """With none, the reply is greedy."""
    schema: dict[str, Any] | None = None
    pause: float | None = None
    """Seconds from the last typed key to Enter. With none, the question is pasted and sent."""
    is_just_opened: bool = False
    """Whether the window is given no moment to put away the chat that it had open before."""
    pictures: list[str] = field(default_factory=list)
    """PNG files, one for each of the user's messages from the first."""
    typing_seconds: float | None = None
    """How long the question takes to type. With none, it is typed at 80 words a minute."""

    def picture_of(self, message: int) -> Path | None:
        has_one = message % 2 == 0 and message // 2 < len(self.pictures)
        return Path(self.pictures[message // 2]) if has_one else None

    def messages(self) -> list[dict[str, Any]]:
        texts = enumerate([*self.history, self.question])
        said = (_content(text, self.picture_of(at)) for at, text in texts)
        turns = (
            {"role": ("user", "assistant")[at % 2], "content": it} for at, it in enumerate(said)
        )
        return [{"role": "system", "content": SYSTEM}, *turns]

    def sampling(self) -> dict[str, Any]:
        chosen = {"temperature": 0} if self.seed is None else SAMPLED | {"seed": self.seed}
        return {"repeat_penalty": 1.0, **chosen}


@dataclass(frozen=True)
class Answer:
    text: str
    first: float
    last: float
    """Seconds from the request to the first text, and to the end."""
    keys: list[float] = field(default_factory=list)
    """Seconds from when each key was due until it had been painted."""


def _content(text: str, picture: Path | None) -> str | list[dict[str, Any]]:
    if picture is None:
        return text
    url = f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}"
    return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]


def serve(answer: Callable[[Ask], Answer]) -> None:
    """Be a contestant's process: say that the model is loaded, then answer line by line."""
    print(flush=True)
    for line in sys.stdin:
        print(json.dumps(asdict(answer(Ask(**json.loads(line))))), flush=True)
