"""Noticing that the file of a loaded model has been truncated or overwritten.

llama.cpp maps the file, so a write to it changes the weights in use, and reading past a new end
raises SIGBUS. A file that is deleted, renamed or replaced by a rename stays as it was for those
who have it open. So the open file is watched, and not its path.
"""

import ctypes
import functools
import os
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import xxhash

from fireside.files import journal
from fireside.values.errors import ModelChangedError, ModelError

_SAMPLES, _SAMPLE_SIZE = 256, 1 << 14
_FAILED = 1
_watched: set["_WatchedFile"] = set()
_exiting = threading.Lock()
# A `struct sigaction`, which is only kept and handed back. Every system's begins with the handler.
_earlier_action = (ctypes.c_void_p * 64)()


class WatchedFiles:
    """The shards of one model. Make this before they are mapped, and close it after the model."""

    def __init__(self, paths: Iterable[Path]) -> None:
        _handle_bus_errors()
        with ExitStack() as stack:
            try:
                self._files = [stack.enter_context(closing(_WatchedFile(it))) for it in paths]
            except OSError as error:
                raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error
            self._cleanup = stack.pop_all()
        self._changed: Path | None = None

    def check(self) -> None:
        """Raise a `ModelChangedError` if a file has ever changed. It costs an `fstat` for each."""
        for file in self._files:
            if not self._changed and file.has_changed():
                self._changed = file.path
        if self._changed:
            raise ModelChangedError(self._changed)

    def are_at_their_paths(self) -> bool:
        """Whether opening the paths again would give these very files."""
        return all(file.is_in_place() for file in self._files)

    def close(self) -> None:
        self._cleanup.close()


class _WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        self._status = os.fstat(self._file.fileno())
        self._digest = self._sample()
        _watched.add(self)

    def new_status(self) -> os.stat_result | None:
        """Return the file's status, if it differs from the one last found harmless."""
        now = os.fstat(self._file.fileno())
        return None if _stamp(now) == _stamp(self._status) else now

    def has_changed(self) -> bool:
        try:
            if (now := self.new_status()) is None:
                return False
            # A write sets these two times alone. `touch` sets all three, and `chmod` only the last.
            was_written = now.st_atime_ns != now.st_mtime_ns == now.st_ctime_ns
            if was_written or now.st_size != self._status.st_size:
                return True
            self._status = now
            return self._sample() != self._digest  # As `cp -p` sets the times after writing.
        except OSError:  # Its drive has gone, or its server has replaced it.
            return True

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), self._status)
        except OSError:
            return False

    def close(self) -> None:
        _watched.discard(self)
        self._file.close()

    def _sample(self) -> int:
        digest, size = xxhash.xxh3_64(), self._status.st_size
        for offset in range(0, size, max(_SAMPLE_SIZE, size // _SAMPLES)):
            self._file.seek(offset)
            digest.update(self._file.read(_SAMPLE_SIZE))
        return digest.intdigest()


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.cache
def _handle_bus_errors() -> None:
    """Python's `signal` will not do: it returns to the faulting read, which then faults again."""
    if sys.platform != "win32":  # Windows refuses to truncate a mapped file.
        libc = ctypes.CDLL(None)
        libc.sigaction(signal.SIGBUS, None, _earlier_action)
        libc.signal(signal.SIGBUS, _on_bus_error)


def _explain_and_exit(number: int) -> None:
    """Name the file that was cut short in the middle of a batch, and end the process.

    Python can run in this signal handler, because the signal does not come at a random place: the
    thread was reading weights, without the GIL or any lock of the allocator's.
    """
    _exiting.acquire()  # Never released. The batch's other threads fault too, and wait here.
    with suppress(OSError):
        if changed := next((file for file in _watched.copy() if file.new_status()), None):
            message = str(ModelChangedError(changed.path))
            journal.note(fault=message)
            os.write(2, f"\nfireside: {message}\n".encode(errors="replace"))
            if not _earlier_action[0]:
                os._exit(_FAILED)
    # The earlier handler takes over. The window's dies of the signal, and is then restarted.
    ctypes.CDLL(None).sigaction(number, _earlier_action, None)
    signal.raise_signal(number)


_on_bus_error = ctypes.CFUNCTYPE(None, ctypes.c_int)(_explain_and_exit)
