"""Terminal output: results go to standard output, progress and warnings to standard error."""

import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self, TextIO

from fireside.values.events import Piece, Progress
from fireside.values.narration import ProgressNarrator

_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 0.5
_LOG_EVERY_SECONDS = 5.0


class Console:
    """Prints replies and progress. Progress is one updating line, or in a log an occasional one."""

    def __init__(self) -> None:
        self._narrator = ProgressNarrator()
        self._next_report = time.monotonic() + _QUIET_SECONDS
        self._progress_width = 0
        self._open_line: TextIO | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._erase_progress()
        self._end_line()

    def progress(self, progress: Progress) -> None:
        line = self._narrator.describe(progress)
        now = time.monotonic()
        if progress.done == 0 and not self._progress_width:  # Short waits show no progress.
            self._next_report = now + _QUIET_SECONDS
        ends_transfer = (
            progress.stage in ("download", "convert") and progress.done == progress.total
        )
        # A single tile can take many seconds, in which no more progress comes.
        is_slow = progress.stage == "encode" and sys.stderr.isatty()
        if now < self._next_report and not (ends_transfer or is_slow):
            return
        if not sys.stderr.isatty():
            self._next_report = now + _LOG_EVERY_SECONDS
            print(line, file=sys.stderr, flush=True)
        else:
            self.status(line)

    def status(self, line: str) -> None:
        """On a terminal, show a line until the next output replaces it."""
        if not sys.stderr.isatty():
            return
        if self._open_line and self._open_line.isatty():  # In mid-reply it gets a line of its own.
            self._end_line()
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._progress_width}}", end="", file=sys.stderr, flush=True)
        self._progress_width = len(line)

    @contextmanager
    def waiting(self, line: str) -> Iterator[None]:
        """Show a line if the block, which reports no progress of its own, takes long."""
        on_terminal = sys.stderr.isatty()
        seconds = _QUIET_SECONDS if on_terminal else _LOG_EVERY_SECONDS
        timer = threading.Timer(seconds, self.status if on_terminal else self.say, [line])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._erase_progress()

    def say(self, text: str) -> None:
        """Print a line to standard error."""
        self._erase_progress()
        self._end_line()
        print(text, file=sys.stderr, flush=True)

    def warn(self, text: str) -> None:
        self.say(printable(f"fireside: {text}"))

    def result(self, text: str) -> None:
        """Print a line to standard output."""
        self._erase_progress()
        self._end_line()
        print(text, flush=True)

    def piece(self, piece: Piece) -> None:
        """Print a piece of a reply: reasoning to standard error, the answer to standard output."""
        stream = sys.stderr if piece.is_reasoning else sys.stdout
        self._erase_progress()
        if stream is not self._open_line:
            self._end_line()
        stream.write(printable(piece.text) if stream.isatty() else piece.text)
        stream.flush()
        self._open_line = stream

    def _erase_progress(self) -> None:
        if self._progress_width:
            print(f"\r{'':{self._progress_width}}\r", end="", file=sys.stderr, flush=True)
            self._progress_width = 0

    def _end_line(self) -> None:
        stream, self._open_line = self._open_line, None
        if stream:
            print(file=stream, flush=True)


def printable(text: str) -> str:
    """Remove control characters, so that a model's text cannot send escape sequences."""
    return _TERMINAL_CONTROLS.sub("", text)
