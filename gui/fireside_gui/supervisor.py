"""Runs the window as a child process, and brings it back after a crash.

The window waits for this module's imports, so the library is imported only once it has died.
"""

import signal
import subprocess
import sys
import time

_ENDINGS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_WINDOWS_ABORT, _WINDOWS_FAULTS, _WINDOWS_CTRL_C = 3, 0xC0000000, 0xC000013A
# A window that has come back must last this long to be brought back again.
_PROBATION_SECONDS = 600


def supervise(arguments: list[str]) -> int:
    """Return the window's exit status, as a shell would give it."""
    came_back_at = None
    while True:
        launched = time.time_ns()
        status, was_told_to_end = _run_window(arguments)
        if not _is_crash(status):
            break
        from fireside.files import journal

        crash = journal.note_death(status, launched)
        if was_told_to_end or crash is None or crash.phase == "close":
            break
        if came_back_at is not None and time.monotonic() - came_back_at < _PROBATION_SECONDS:
            print(
                f"fireside: The window crashed again. See {journal.crash_log()}.", file=sys.stderr
            )
            break
        came_back_at, arguments = time.monotonic(), []
    return 128 - status if status < 0 else status


def _is_crash(status: int) -> bool:
    if sys.platform == "win32":
        return status == _WINDOWS_ABORT or (status >= _WINDOWS_FAULTS and status != _WINDOWS_CTRL_C)
    return status < 0 and -status not in (*_ENDINGS, signal.SIGQUIT)


def _run_window(arguments: list[str]) -> tuple[int, bool]:
    def pass_on(number: int, _frame: object) -> None:
        heard.append(number)
        if window and sys.platform != "win32":  # There, the console tells every process itself.
            window.send_signal(number)

    heard: list[int] = []
    window: subprocess.Popen[bytes] | None = None
    for number in _ENDINGS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, pass_on)
    window = subprocess.Popen([sys.executable, "-P", "-m", "fireside_gui.supervised", *arguments])
    if heard:
        window.terminate()
    return window.wait(), bool(heard)
