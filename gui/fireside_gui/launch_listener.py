"""Answering a later launch: the window comes forward and opens the file."""

import os
from pathlib import Path

from PySide6.QtCore import QEvent, QFileSystemWatcher, QObject, Qt, QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from fireside_gui.instance import ACTIVATION_TOKEN, Instance, LaunchRequest
from fireside_gui.window import MainWindow

_POLL_MS = 1000


class LaunchListener(QObject):
    """Watches the inbox in which later launches leave their requests."""

    def __init__(self, window: MainWindow, instance: Instance) -> None:
        super().__init__(window)
        self._window, self._instance = window, instance
        watcher = QFileSystemWatcher(self)
        watcher.directoryChanged.connect(self._check_inbox)
        if not watcher.addPath(str(instance.inbox)):  # The system has run out of watches.
            timer = QTimer(self, interval=_POLL_MS)
            timer.timeout.connect(self._check_inbox)
            timer.start()
        QTimer.singleShot(0, self, self._check_inbox)

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        """macOS starts no second process, but sends the application an event."""
        if isinstance(event, QFileOpenEvent):
            self._receive(LaunchRequest(event.file(), ""))
        return isinstance(event, QFileOpenEvent)

    def _check_inbox(self) -> None:
        # A closing window leaves requests alone, so that their launch opens the next window.
        if self._window.isVisible():
            for request in self._instance.take_requests():
                self._receive(request)

    def _receive(self, request: LaunchRequest) -> None:
        window = self._window
        if request.token:
            # Qt takes the token from the environment when the window is activated.
            os.environ[ACTIVATION_TOKEN] = request.token
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.raise_()
        window.activateWindow()
        QApplication.alert(window)  # Where the desktop refuses to give it the focus.
        if request.file:
            window.state.models.ensure_open(Path(request.file))
