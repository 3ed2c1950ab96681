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
# A restarted window that crashes again within this time is not restarted, to avoid a loop.
_MIN_UPTIME_SECONDS = 600
_RESTARTED_AT = "FIRESIDE_RESTARTED_AT"


def supervise(arguments: list[str]) -> int:
    """Run the window until it exits for good, and return its status as a shell would give it."""
    restarted_at = None
    while True:
        launched = time.time_ns()
        status, was_signalled = _run_window(arguments)
        if not _is_crash(status):
            break
        from fireside.files import journal

        crash = journal.note_death(status, launched)
        if was_signalled or crash is None or crash.phase == "close":
            break
        if _gives_up(restarted_at):
            break
        restarted_at, arguments = time.time(), []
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

    # Only a parent learns the status. Without a trace the window was killed, as by Force Quit.
    crash = journal.note_death(0, launched)
    if crash is None or not crash.status or crash.phase == "close":
        return
    restarted_at = os.environ.get(_RESTARTED_AT)
    if not _gives_up(float(restarted_at) if restarted_at else None):
        command = [sys.executable, "-P", "-m", "fireside_gui.__main__"]
        os.execve(command[0], command, os.environ | {_RESTARTED_AT: str(time.time())})


def _gives_up(restarted_at: float | None) -> bool:
    """Return whether the last restart was too recent for another, and if so tell the user."""
    if restarted_at is None or time.time() - restarted_at >= _MIN_UPTIME_SECONDS:
        return False
    from fireside.files import journal
    from fireside.native import windowed

    windowed.report(f"The window crashed again. See {journal.crash_log()}.")
    return True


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
