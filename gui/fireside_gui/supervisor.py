"""Runs the window as a child process, and restarts it after a crash.

Every import here delays the window's start, so `fireside` is imported only after a crash.
"""

import signal
import subprocess
import sys
import time

_QUIT_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_WINDOWS_ABORT, _WINDOWS_FAULTS, _WINDOWS_CTRL_C = 3, 0xC0000000, 0xC000013A
# A restarted window that crashes again within this time is not restarted, to avoid a loop.
_MIN_UPTIME_SECONDS = 600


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
        if restarted_at is not None and time.monotonic() - restarted_at < _MIN_UPTIME_SECONDS:
            print(
                f"fireside: The window crashed again. See {journal.crash_log()}.", file=sys.stderr
            )
            break
        restarted_at, arguments = time.monotonic(), []
    return 128 - status if status < 0 else status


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
