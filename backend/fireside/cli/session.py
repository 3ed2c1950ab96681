"""Running the engine's `Worker` for a command, with progress and Ctrl-C in the terminal."""

import queue
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from fireside.cli.console import Console
from fireside.engine.worker import Worker
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError
from fireside.values.events import Notice, Progress
from fireside.values.info import ModelInfo
from fireside.values.work import Answer, Done, Load, Request

_SIGNAL_POLL_SECONDS = 0.1  # Windows delivers Ctrl-C only between waits.
_Result = TypeVar("_Result")


class Session:
    """The main thread only waits and prints, so it can answer Ctrl-C even in mid-batch."""

    def __init__(self) -> None:
        self.was_interrupted = False
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self.worker = Worker(lambda _ticket, answer: self._answers.put(answer))
        self._cancel = Cancel()
        """That of the latest request."""
        self._noticed: set[Notice] = set()
        # A closed terminal, or `kill`, then ends as Ctrl-C does: with the model's state saved.
        endings = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
        self._handlers = {each: signal.signal(each, signal.default_int_handler) for each in endings}

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Within the block, Ctrl-C raises nothing, and stops the requests that run or follow."""
        if signal.getsignal(signal.SIGINT) != self._interrupt:  # Blocks may be nested.
            self.was_interrupted = False
        previous = signal.signal(signal.SIGINT, self._interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def ask(
        self, request: Request, console: Console, on_answer: Callable[[Answer], object]
    ) -> None:
        """Show progress and notices, and pass on the other answers."""
        with self.catching_interrupts():
            self._cancel = self.worker.submit(request).cancel
            if self.was_interrupted:
                self._cancel.set()
            while not isinstance(answer := self._next_answer(), Done):
                if isinstance(answer, Progress):
                    console.progress(answer)
                elif not isinstance(answer, Notice):
                    on_answer(answer)
                elif answer not in self._noticed:
                    self._noticed.add(answer)
                    console.say(f"fireside: {answer.text}")
        if answer.error:
            raise answer.error

    def run(self, work: Callable[[Cancel], _Result]) -> _Result:
        """Do work on this thread that Ctrl-C cancels."""
        with self.catching_interrupts():
            self._cancel = Cancel()
            if self.was_interrupted:
                self._cancel.set()
            return work(self._cancel)

    def waiting_for_user(self, read: Callable[[], _Result]) -> _Result:
        """Read from the terminal, which only an exception interrupts. Ctrl-C cancels it."""
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            if self.was_interrupted:
                raise CancelledError
            return read()
        except KeyboardInterrupt as error:
            self.was_interrupted = True
            raise CancelledError from error
        finally:
            signal.signal(signal.SIGINT, previous)

    def load(self, request: Load, console: Console) -> ModelInfo:
        answers: list[Answer] = []
        self.ask(request, console, answers.append)
        if self.was_interrupted:
            raise CancelledError
        return next(each for each in answers if isinstance(each, ModelInfo))

    def close(self) -> None:
        self.worker.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _interrupt(self, *_signal: object) -> None:
        self.was_interrupted = True
        self._cancel.set()

    def _next_answer(self) -> Answer:
        while True:
            with suppress(queue.Empty):
                return self._answers.get(timeout=_SIGNAL_POLL_SECONDS)
