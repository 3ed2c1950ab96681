"""Restarts the window after a crash: as its parent or, for the Mac app, as its child.

Every import here delays the window's start, so `fireside` is imported only after a crash.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_QUIT_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_WINDOWS_ABORT, _WINDOWS_FAULTS, _WINDOWS_CTRL_C = 3, 0xC0000000, 0xC000013A
# A crash within this time of a restart counts as one more in a row.
_MIN_UPTIME_SECONDS = 600
_EARLIER_CRASHES = "FIRESIDE_EARLIER_CRASHES"


def supervise(arguments: list[str]) -> int:
    """Run the window until it exits for good, and return its status as a shell would give it."""
    in_a_row = 0
    while True:
        launched = time.time_ns()
        status, was_signalled = _run_window(arguments)
        if not _is_crash(status):
            break
        from fireside.files import journal

        in_a_row = _counted(in_a_row, launched)
        crash = journal.note_death(status, launched, in_a_row)
        if was_signalled or crash is None or crash.phase == "close":
            break
        if in_a_row > journal.MOST_RESTARTS and not _user_reopens():
            break
        arguments = []
    return 128 - status if status < 0 else status


@contextmanager
def watched() -> Iterator[None]:
    """Keep a child that starts Fireside anew if this process crashes within the block."""
    command = [sys.executable, "-P", "-m", "fireside_gui.supervisor", str(time.time_ns())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def _watch(launched: int) -> None:
    sys.stdin.read()  # The pipe closes when the window's process ends.
    from fireside.files import journal

    in_a_row = _counted(int(os.environ.get(_EARLIER_CRASHES, "0")), launched)
    # Only a parent learns the status. Without a trace the window was killed, as by Force Quit.
    crash = journal.note_death(0, launched, in_a_row)
    if crash is None or not crash.status or crash.phase == "close":
        return
    if in_a_row <= journal.MOST_RESTARTS or _user_reopens():
        command = [sys.executable, "-P", "-m", "fireside_gui.__main__"]
        os.execve(command[0], command, os.environ | {_EARLIER_CRASHES: str(in_a_row)})


def _counted(earlier: int, launched: int) -> int:
    """Return which crash in a row this is, for a window that was launched at that time."""
    return earlier + 1 if time.time_ns() - launched < _MIN_UPTIME_SECONDS * 1e9 else 1


def _user_reopens() -> bool:
    """Show what happened in a dialog, which holds nothing that could have caused it."""
    from fireside.files import journal

    print(f"fireside: The window keeps crashing. See {journal.crash_log()}.", file=sys.stderr)
    return _run_window(["--report-crash"]) == (0, False)


def _is_crash(status: int) -> bool:
    if sys.platform == "win32":
        return status == _WINDOWS_ABORT or (status >= _WINDOWS_FAULTS and status != _WINDOWS_CTRL_C)
    return status < 0 and -status not in (*_QUIT_SIGNALS, signal.SIGQUIT)


def _run_window(arguments: list[str]) -> tuple[int, bool]:
    def forward(number: int, _frame: object) -> None:
        received.append(number)
        # On Windows, the console has already sent the signal to the window's process.
        if window and sys.platform != "win32":
            window.send_signal(number)

    received: list[int] = []
    window: subprocess.Popen[bytes] | None = None
    for number in _QUIT_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, forward)
    window = subprocess.Popen([sys.executable, "-P", "-m", "fireside_gui.supervised", *arguments])
    if received:
        window.terminate()
    return window.wait(), bool(received)


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
