"""Keeping to one window for each data folder, with a lock file and an inbox folder.

A later launch writes its request to the inbox, and exits once the window has taken it. Files,
unlike a socket, also reach a window that is still starting or restarting after a crash.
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
_TIMEOUT_SECONDS, _POLL_SECONDS = 30, 0.02


@dataclass(frozen=True)
class LaunchRequest:
    """What a later launch asks of the open window: to come forward, and to open any `file`."""

    file: str
    token: str
    """Wayland lets a window come forward only with the token of the launch."""

    @classmethod
    def of(cls, file: Path | None) -> Self:
        return cls(str(expanded(file)) if file else "", os.environ.get(ACTIVATION_TOKEN, ""))


class Instance:
    """The lock that makes this process the one window, and that window's inbox."""

    def __init__(self) -> None:
        self.inbox = data_folder() / "inbox"
        self._lock = FileLock(data_folder() / "window.lock")

    def claim(self, request: LaunchRequest) -> bool:
        """Take the lock and return true, or return false once the open window has the request."""
        if self._take_lock():
            return True
        path = self.inbox / f"{time.time_ns()}-{os.getpid()}.json"
        with explaining_failure(path), replacing(path) as file:
            file.write(json.dumps(asdict(request)).encode())
        try:
            for _ in range(round(_TIMEOUT_SECONDS / _POLL_SECONDS)):
                if not path.exists():
                    return False
                if self._take_lock():  # That window was closing.
                    return True
                time.sleep(_POLL_SECONDS)
        finally:
            path.unlink(missing_ok=True)
        raise FiresideError("Fireside is open already, but its window does not answer.")

    def take_requests(self) -> list[LaunchRequest]:
        """Remove the waiting requests from the inbox, and return them oldest first."""
        requests = []
        for path in sorted(self.inbox.glob("*.json")):
            with suppress(OSError, ValueError, TypeError):
                text, age = path.read_text(), time.time() - path.stat().st_mtime
                path.unlink()
                if age < 2 * _TIMEOUT_SECONDS:  # An older one was left by a killed launch.
                    requests.append(LaunchRequest(**json.loads(text)))
        return requests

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
