"""The parent's side of a helper process, which works under limits of time and memory."""

import pickle
import queue
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import psutil

from fireside.process import own_module
from fireside.process.priority import Priority, set_priority
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import FiresideError
from fireside.values.wording import size

SECONDS = 10
_POLL_SECONDS = 0.02

OnReport = Callable[[int, int], object]
"""Is told how much of some work is done, and of how much."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    """How long a call may work without an answer or a report."""
    memory: int = 1_500_000_000
    idle_seconds: float | None = None
    """How long the process is kept after a call. By default it is kept until it is closed."""
    priority: Priority = "usual"


class Question(NamedTuple):
    seconds: float
    function: str
    arguments: tuple[object, ...]
    takes_report: bool


class Report(NamedTuple):
    done: int
    total: int


class Unexpected(str):
    """The answer for an exception that is not meant for users: its type and its message."""


class HelperProcess:
    """Starts on first need, and anew after a failure. Any thread may call it."""

    def __init__(
        self, package: str, failure: Callable[[str], FiresideError], limits: Limits | None = None
    ) -> None:
        """`failure` makes the error for work that failed, from the words for its cause."""
        self._package, self._failure, self._limits = package, failure, limits
        self._child: _Child | None = None
        self._idle_timer: threading.Timer | None = None
        self._kept_until = 0.0
        self._lock = threading.Lock()

    def call(
        self, function: str, *arguments: object, cancel: Cancel, report: OnReport | None = None
    ) -> Any:
        """Run `module.function` of the package. Cancelling ends the process.

        If `report` is given, the function gets one more argument, whose calls are passed on to it.
        """
        limits = self._limits or Limits(SECONDS)
        name = f"{self._package}.{function}"
        question = Question(limits.seconds, name, arguments, report is not None)
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            raise_if_set(cancel)
        try:
            if self._child is None or not self._child.is_alive():
                self.close()
                self._child = _Child(limits)
            answer = self._child.ask(question, cancel, report)
            if answer is EOFError:
                raise self._failure(
                    f"It seems too complex: it needs over {limits.seconds} seconds, "
                    f"{size(limits.memory)} of memory, or too deep a stack."
                )
            if limits.idle_seconds is not None:
                self._kept_until = time.monotonic() + limits.idle_seconds
                if not self._idle_timer:  # A new thread for each call would slow many small ones.
                    self._start_idle_timer()
        except BaseException:
            self.close()
            raise
        finally:
            self._lock.release()
        if isinstance(answer, Unexpected):
            raise self._failure(answer)
        if isinstance(answer, FiresideError):
            raise answer
        return answer

    def close(self) -> None:
        timer, self._idle_timer = self._idle_timer, None
        if timer:
            timer.cancel()
        child, self._child = self._child, None
        if child:
            child.end()

    def _start_idle_timer(self) -> None:
        self._idle_timer = threading.Timer(self._kept_until - time.monotonic(), self._close_if_idle)
        self._idle_timer.daemon = True
        self._idle_timer.start()

    def _close_if_idle(self) -> None:
        with self._lock:
            if time.monotonic() >= self._kept_until:
                self.close()
            elif self._idle_timer is threading.current_thread():
                self._start_idle_timer()


class _Child:
    def __init__(self, limits: Limits) -> None:
        self._process = subprocess.Popen(
            own_module.command("fireside.process.serve"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=own_module.environment(),
            start_new_session=True,  # Ctrl-C is for the parent.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        set_priority(self._process.pid, limits.priority)
        self._most_memory = limits.memory
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.end = weakref.finalize(self, _end, self._process)
        pipes = (self._process.stdout, self._answers)
        threading.Thread(target=_listen, args=pipes, name="fireside-helper", daemon=True).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, question: Question, cancel: Cancel, report: OnReport | None) -> object:
        """Return the answer, or `EOFError` if the child has died or must be ended."""
        assert self._process.stdin
        with suppress(OSError):  # The child has died, which is reported below.
            pickle.dump(question, self._process.stdin)
            self._process.stdin.flush()
        while True:
            try:
                answer = self._answers.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                pass
            else:
                if not isinstance(answer, Report):
                    return answer
                assert report
                report(*answer)
            raise_if_set(cancel)
            if self._memory() > self._most_memory:
                return EOFError

    def _memory(self) -> int:
        try:
            process = psutil.Process(self._process.pid)
            # A Windows virtual environment's python.exe only starts the real one.
            family = process.children() if sys.platform == "win32" else []
            return sum(each.memory_info().rss for each in (process, *family))
        except psutil.Error:
            return 0


def _listen(pipe: IO[bytes], answers: queue.SimpleQueue[object]) -> None:
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(pipe))
    answers.put(EOFError)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    with suppress(OSError):
        assert process.stdin
        process.stdin.close()
