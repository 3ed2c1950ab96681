"""One window for each data folder. A later launch leaves a visit in that window's inbox.

Files, unlike a socket, also reach a window that is still starting or coming back from a crash.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from fireside.files.disk import explaining_failure, replacing
from fireside.files.paths import data_folder, expanded
from fireside.values.errors import FiresideError

ACTIVATION_TOKEN = "XDG_ACTIVATION_TOKEN"
_PATIENCE_SECONDS, _POLL_SECONDS = 30, 0.02


@dataclass(frozen=True)
class LaunchRequest:
    file: str
    token: str
    """Wayland lets a window come forward only with the token of the launch."""

    @classmethod
    def of(cls, file: Path | None) -> Self:
        return cls(str(expanded(file)) if file else "", os.environ.get(ACTIVATION_TOKEN, ""))


class Instance:
    def __init__(self) -> None:
        self.inbox = data_folder() / "inbox"
        self._lock = FileLock(data_folder() / "window.lock")

    def claim(self, visit: LaunchRequest) -> bool:
        """Become the one window, or return false once the open one has taken the visit."""
        if self._take_lock():
            return True
        card = self.inbox / f"{time.time_ns()}-{os.getpid()}.json"
        with explaining_failure(card), replacing(card) as file:
            file.write(json.dumps(asdict(visit)).encode())
        try:
            for _ in range(round(_PATIENCE_SECONDS / _POLL_SECONDS)):
                if not card.exists():
                    return False
                if self._take_lock():  # That window was closing.
                    return True
                time.sleep(_POLL_SECONDS)
        finally:
            card.unlink(missing_ok=True)
        raise FiresideError("Fireside is open already, but its window does not answer.")

    def take_visits(self) -> list[LaunchRequest]:
        visits = []
        for card in sorted(self.inbox.glob("*.json")):
            with suppress(OSError, ValueError, TypeError):
                text, age = card.read_text(), time.time() - card.stat().st_mtime
                card.unlink()
                if age < 2 * _PATIENCE_SECONDS:  # Else its launch was killed, long ago.
                    visits.append(LaunchRequest(**json.loads(text)))
        return visits

    def close(self) -> None:
        self._lock.release()

    def _take_lock(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
            self.inbox.mkdir(exist_ok=True)
        except Timeout:
            return False
        except OSError:
            pass  # The folder cannot be written, and the window will say so.
        return True
