"""The parent's side of a helper process, which works under limits of time and memory."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import psutil

from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import FiresideError

SECONDS = 10
_MOST_MEMORY = 1_500_000_000
_POLL_SECONDS = 0.02
_DIED = (
    f"It seems too complex: it needs over {SECONDS} seconds, 1.5 GB of memory, or too deep a stack."
)


class Unexpected(str):
    """The answer for an exception that is not meant for users: its type and its message."""


class HelperProcess:
    """Starts on first need, and anew after a failure. Any thread may call it."""

    def __init__(self, package: str, failure: Callable[[str], FiresideError]) -> None:
        """`failure` makes the error for work that failed, from the words for its cause."""
        self._package, self._failure = package, failure
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def call(self, function: str, *arguments: object, cancel: Cancel) -> Any:
        """Run `module.function` of the package. Cancelling ends the process."""
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            raise_if_set(cancel)
        try:
            if self._child is None or not self._child.is_alive():
                self.close()
                self._child = _Child()
            answer = self._child.ask((SECONDS, f"{self._package}.{function}", arguments), cancel)
            if answer is EOFError:
                raise self._failure(_DIED)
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
        child, self._child = self._child, None
        if child:
            child.end()


class _Child:
    def __init__(self) -> None:
        is_bundle = getattr(sys, "frozen", False)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fireside.process.serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=None
            if is_bundle
            else os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.end = weakref.finalize(self, _end, self._process)
        pipes = (self._process.stdout, self._answers)
        threading.Thread(target=_listen, args=pipes, name="fireside-helper", daemon=True).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, question: object, cancel: Cancel) -> object:
        """Return the answer, or `EOFError` if the child has died or must be ended."""
        assert self._process.stdin
        with suppress(OSError):  # The child has died, which is reported below.
            pickle.dump(question, self._process.stdin)
            self._process.stdin.flush()
        while True:
            try:
                return self._answers.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                raise_if_set(cancel)
                if self._memory() > _MOST_MEMORY:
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
