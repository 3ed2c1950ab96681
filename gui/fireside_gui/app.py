"""Starting the window."""

import functools
import gc
import os
import signal
import socket
import sys
from pathlib import Path

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QApplication

from fireside.values.version import VERSION
from fireside_gui.menus import Menus
from fireside_gui.theme import style
from fireside_gui.theme.colors import LIGHT
from fireside_gui.theme.icons import icon
from fireside_gui.window import MainWindow

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def main(model: Path | None) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        # Qt would abort.
        print("fireside: There is no display to open the window on. See --help.", file=sys.stderr)
        return 1
    app = QApplication(["fireside"])
    app.setApplicationName("Fireside")
    app.setApplicationVersion(VERSION)
    app.setWindowIcon(icon("flame", LIGHT.accent))
    style.install(app)
    window = open_window(model)
    waker, wake_up = socket.socketpair()
    with waker, wake_up:
        _quit_on_signals(app, waker, wake_up)
        status = app.exec()
        signal.set_wakeup_fd(-1)
    window.close()
    window.state.close()  # Even if the window would stay, to warn of unsaved text.
    return status


def open_window(model: Path | None) -> MainWindow:
    window = MainWindow()
    layout = window.layout()
    assert layout
    layout.setMenuBar(Menus(window))
    window.state.chats.open_last()
    if model:
        window.state.models.open(model)
    else:
        window.state.models.open_last()
    window.show()
    _avoid_pauses("at the start")
    window.state.models.loaded.connect(lambda: _avoid_pauses("after the engine's imports"))
    return window


@functools.cache
def _avoid_pauses(_once: str) -> None:
    """Keep the interpreter from stalling the window."""
    gc.freeze()  # A full collection over all imported modules takes 60 ms.
    sys.setswitchinterval(0.001)  # Each call into Qt may wait this long for a busy thread.


def _quit_on_signals(app: QApplication, waker: socket.socket, wake_up: socket.socket) -> None:
    """Python runs a signal's handler only between its own statements, so Qt must be woken."""
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    notifier = QSocketNotifier(wake_up.fileno(), QSocketNotifier.Type.Read, app)
    notifier.activated.connect(lambda: wake_up.recv(1))
    app.aboutToQuit.connect(lambda: notifier.setEnabled(False))
    signal.signal(signal.SIGINT, lambda *_: app.exit(130))
    signal.signal(signal.SIGTERM, lambda *_: app.exit(0))
