"""Starting Qt and the main window, and quitting cleanly on a signal."""

import functools
import gc
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSocketNotifier, QTimer
from PySide6.QtWidgets import QApplication

from fireside.files import journal
from fireside.files.journal import Crash
from fireside.values.version import VERSION
from fireside_gui.instance import Instance
from fireside_gui.launch_listener import LaunchListener
from fireside_gui.menus.bar import Menus
from fireside_gui.state.failures import ExceptionHook
from fireside_gui.theme import style
from fireside_gui.theme.icons import app_icon
from fireside_gui.window import MainWindow

_EXIT_STATUSES = {"SIGINT": 130, "SIGTERM": 0, "SIGHUP": 0}


def main(model: Path | None, instance: Instance) -> int:
    """Run the event loop until the window closes, and return the exit status."""
    app = _application()
    with _quitting_on_signals(app):
        window = open_window(model, journal.begin())
        ExceptionHook(window, window.state.alerts).install()
        launch_listener = LaunchListener(window, instance)
        if sys.platform == "darwin":
            app.installEventFilter(launch_listener)
        status = app.exec()
    window.close()
    window.state.close()  # Even if the window would stay, to warn of unsaved text.
    journal.end()
    return status


def report_crash() -> int:
    """Show the last crash in place of the window. Return 0 if the user wants the window again."""
    from fireside_gui.widgets.crash_dialog import CrashDialog

    app = _application()
    style.choose("system")
    dialog = CrashDialog(journal.last_crash() or Crash())
    dialog.show()
    with _quitting_on_signals(app):
        app.exec()
    return 0 if dialog.result() == CrashDialog.DialogCode.Accepted else 1


def _application() -> QApplication:
    app = QApplication(["fireside"])
    app.setApplicationName("Fireside")
    app.setApplicationVersion(VERSION)
    app.setDesktopFileName("fireside")
    app.setWindowIcon(app_icon())
    style.install(app)
    return app


def open_window(model: Path | None, crash: Crash | None = None) -> MainWindow:
    """Build and show the main window. `crash` is what ended the previous run, if anything."""
    window = MainWindow()
    layout = window.layout()
    assert layout
    layout.setMenuBar(Menus(window))
    window.state.start(model, crash)
    window.show()
    window.installEventFilter(_FirstPaint(window))
    _avoid_pauses("at the start")
    window.state.models.loaded.connect(lambda: _avoid_pauses("after the engine's imports"))
    return window


class _FirstPaint(QObject):
    """Records in the crash journal that start-up has succeeded, once the window is painted."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            watched.removeEventFilter(self)
            QTimer.singleShot(0, self, lambda: journal.note(phase="run"))
        return False


@functools.cache
def _avoid_pauses(_once: str) -> None:
    """Shorten the garbage collector's and the GIL's pauses. This runs once for each argument."""
    gc.freeze()  # A full collection over all imported modules takes 60 ms.
    sys.setswitchinterval(0.001)  # Each call into Qt may wait this long for a busy thread.


@contextmanager
def _quitting_on_signals(app: QApplication) -> Iterator[None]:
    """Python runs a signal's handler only between its own statements, so Qt must be woken."""

    def quit_app(number: int, _frame: object) -> None:
        journal.note(phase="close")
        status = _EXIT_STATUSES[signal.Signals(number).name]
        QTimer.singleShot(0, lambda: app.exit(status))  # The event loop may not have begun.

    for number in (getattr(signal, name, None) for name in _EXIT_STATUSES):
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, quit_app)
    waker, wake_up = socket.socketpair()
    with waker, wake_up:
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        notifier = QSocketNotifier(wake_up.fileno(), QSocketNotifier.Type.Read, app)
        notifier.activated.connect(lambda: wake_up.recv(1))
        try:
            yield
        finally:
            notifier.setEnabled(False)
            signal.set_wakeup_fd(-1)
