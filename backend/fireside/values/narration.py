"""Progress and the end of a reply as text, shared by the window and the command line."""

import time
from collections.abc import Callable

from fireside.values.events import Finish, Progress, Reply, Stage
from fireside.values.wording import count, duration, size

_VERBS: dict[Stage, str] = {
    "download": "Downloading",
    "wait": "Waiting out the hub’s rate limit",
    "convert": "Converting",
    "import": "Importing",
    "load": "Loading",
    "tune": "Tuning",
    "queue": "Waiting for another chat’s reply",
    "resize": "Making room for a longer chat",
    "restore": "Restoring",
    "encode": "Encoding pictures",
    "read": "Reading",
    "recalculate": "Recalculating context",
    "score": "Scoring the reply",
    "extract": "Reading the file",
    "index": "Indexing",
    "embed": "Computing embeddings",
    "read_all": "Reading all of it",
}
_UNITS = {
    "tune": "trial",
    "restore": "token",
    "encode": "tile",
    "read": "token",
    "recalculate": "token",
    "score": "token",
    "extract": "page",
    "index": "file",
    "embed": "passage",
    "read_all": "part",
}
ENDINGS: dict[Finish, str] = {
    "length": "Reached the longest reply",
    "context": "The context is full",
    "cancelled": "Stopped",
    "error": "Failed",
}


def outcome(reply: Reply) -> str:
    """Say how a reply ended, if that is worth saying, and how fast it came."""
    parts = [ENDINGS.get(reply.finish, "")]
    if rate := reply.tokens_per_second:
        parts.append(f"{rate:,.{1 if rate < 10 else 0}f} tokens/s")
    if wait := reply.first_token_seconds:
        parts.append(f"first token {wait:.{2 if wait < 0.1 else 1}f} s")
    return " · ".join(filter(None, parts)) or "The model had nothing to add"


class ProgressNarrator:
    """Describes a series of progress events, with the time left at the pace so far."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._first: Progress | None = None
        self._began = 0.0

    def describe(self, progress: Progress) -> str:
        now, first = self._clock(), self._first
        if first is None or (first.stage, first.total) != (progress.stage, progress.total):
            first = self._first = progress
            self._began = now
        if progress.stage in ("queue", "resize"):
            return _VERBS[progress.stage]
        if progress.stage == "wait":
            return f"{_VERBS[progress.stage]} · {duration(progress.total - progress.done)} left"
        if unit := _UNITS.get(progress.stage):
            amount = f"{progress.done:,} of {count(progress.total, unit)}"
        else:
            amount = f"{size(progress.done)} of {size(progress.total)}"
        parts = [_VERBS[progress.stage], amount]
        elapsed, gained = now - self._began, progress.done - first.done
        if elapsed >= 1 and gained > 0 and progress.done < progress.total:
            left = (progress.total - progress.done) * elapsed / gained
            parts.append(f"about {duration(left)} left")
        return " · ".join(parts)
