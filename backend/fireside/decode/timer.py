"""How fast a reply comes."""

import time
from dataclasses import dataclass, field


@dataclass
class TokenTimer:
    """Counts a reply's tokens, and times them from the start of the turn."""

    tokens: int = 0
    first_token_seconds: float = 0.0
    _last_token_seconds: float = 0.0
    _began: float = field(default_factory=time.perf_counter)

    def count_token(self) -> None:
        self._last_token_seconds = time.perf_counter() - self._began
        if not self.tokens:
            self.first_token_seconds = self._last_token_seconds
        self.tokens += 1

    @property
    def tokens_per_second(self) -> float:
        elapsed = self._last_token_seconds - self.first_token_seconds
        return (self.tokens - 1) / elapsed if elapsed else 0.0
