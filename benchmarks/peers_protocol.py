"""What every contestant is asked, and what is measured of its answer."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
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

    def messages(self) -> list[dict[str, str]]:
        said = [*self.history, self.question]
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


def serve(answer: Callable[[Ask], Answer]) -> None:
    """Be a contestant's process: say that the model is loaded, then answer line by line."""
    print(flush=True)
    for line in sys.stdin:
        print(json.dumps(asdict(answer(Ask(**json.loads(line))))), flush=True)
