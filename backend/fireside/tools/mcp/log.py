"""What a server has said lately, for the user to read."""

import re
import threading
from collections import deque
from collections.abc import Callable

from fireside.tools.mcp.secret_values import Redactor

MAX_LINES = 500
MAX_LINE_LENGTH = 1000
_SECONDS_BETWEEN_NOTICES = 0.1
_COLOUR_OR_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class Log:
    """The last lines, without secrets. It is kept only in memory. Any thread may add to it."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.redact = Redactor(())
        self._on_change = on_change
        self._lines: deque[str] = deque(maxlen=MAX_LINES)
        self._is_notice_due = False
        self._lock = threading.Lock()

    @property
    def text(self) -> str:
        with self._lock:
            return "\n".join(self._lines)

    def add(self, text: str) -> str:
        """Add lines, and return the last as it is kept."""
        lines = self.redact(_COLOUR_OR_CONTROL.sub("", text)).splitlines()[-MAX_LINES:]
        with self._lock:
            self._lines += (shortened(each) for each in lines if each.strip())
            was_due, self._is_notice_due = self._is_notice_due, True
        if not was_due:
            timer = threading.Timer(_SECONDS_BETWEEN_NOTICES, self._notify)
            timer.daemon = True
            timer.start()
        return shortened(lines[-1]) if lines else ""

    def _notify(self) -> None:
        self._is_notice_due = False
        self._on_change()


def shortened(text: str) -> str:
    return text if len(text) <= MAX_LINE_LENGTH else f"{text[: MAX_LINE_LENGTH - 1]}…"
