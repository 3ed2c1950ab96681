"""The real window, driven by a benchmark. Without a display it is drawn off screen."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from unittest import mock

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from fireside.values.events import Reply
from fireside_gui.app import open_window
from fireside_gui.state.chat import Chat
from fireside_gui.theme import style


class WindowDriver:
    def __init__(self, model: Path | None, sampling: Mapping[str, object]) -> None:
        if not QApplication.instance():
            if not os.environ.get("DISPLAY"):
                os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
            style.install(QApplication([]))
        self._cleanup = ExitStack()
        home = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        self._cleanup.enter_context(mock.patch.dict(os.environ, FIRESIDE_HOME=home))
        self.window = open_window(model)
        self._cleanup.callback(self.window.close)
        for work in ("read_ahead", "model_titles"):  # They would run beside the next timing.
            self.window.state.settings.set(work, False)
        for name, value in sampling.items():
            self.window.state.options.set_sampling(name, value)
        while self.window.state.models.coming:
            self.pause(0.05)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._cleanup.close()

    @property
    def chat(self) -> Chat:
        return self.window.state.chat

    def new_chat(self) -> None:
        """The new chat has the settings of the open one."""
        self.window.state.presets.use_for_new_chats()
        self.window.state.chats.start_new()

    def send(self, text: str) -> None:
        self.window.composer.box.setPlainText(text)
        self.window.composer.button.click()

    def ask(self, text: str) -> Reply:
        self.send(text)
        self.wait_until(lambda: not self.chat.is_working)
        outcome = self.chat.branch.nodes[-1].outcome
        assert outcome
        return outcome

    def stop(self) -> float:
        """Press Stop, and return the seconds until the engine is idle and the button says Send."""
        assert self.chat.run
        began, worker = time.perf_counter(), self.window.state.backend.worker
        self.window.composer.button.click()
        self.wait_until(lambda: not self.chat.run)
        while worker.activity:
            time.sleep(0.0005)
        return time.perf_counter() - began

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Sleep in the event loop, as the app does: polling would take time from the engine."""
        loop = QEventLoop()
        self.chat.signals.status_changed.connect(loop.quit)
        while not condition():
            loop.exec()

    @staticmethod
    def pause(seconds: float) -> None:
        loop = QEventLoop()
        QTimer.singleShot(round(seconds * 1000), loop.quit)
        loop.exec()
