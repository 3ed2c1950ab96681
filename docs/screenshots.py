"""Takes the pictures in getting-started.md, by working the real window with a real model.

    xvfb-run python docs/screenshots.py MODEL.gguf

The replies are the model's own, so look at the pictures before you commit them.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication, QWidget

from fireside_gui.app import open_window
from fireside_gui.theme import style
from fireside_gui.window import MainWindow

_OTHER_APPS = ("HF_HOME", "HF_HUB_CACHE", "LMSTUDIO_HOME", "OLLAMA_MODELS", "XDG_CACHE_HOME")


def take_all(window: MainWindow, model: Path) -> None:
    """Go through the page's steps, starting from the window of a first start."""
    state = window.state
    window.resize(1000, 640)
    state.settings.set("theme", "light")
    _wait_until(lambda: not state.local_models.is_scanning)
    _save(window, "start-models")

    state.models.open(model)
    _wait_until(lambda: state.models.is_ready)
    state.options.set_sampling("seed", 1)
    state.options.set_sampling("max_tokens", 200)
    for text in ("What is the capital of France?", "Name three things to see there, briefly."):
        window.composer.box.setPlainText(text)
        window.composer.button.click()
        _wait_until(lambda: not state.chat.is_working)
    _save(window, "start-chat")

    window.prompt_dialog.show()
    window.prompt_dialog.resize(760, 480)
    _save(window.prompt_dialog, "start-prompt")


def _wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        _pause(20)


def _pause(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def _save(widget: QWidget, name: str) -> None:
    _pause(1000)  # Lets the layout, the meter and the prompt's preview catch up.
    widget.grab().save(str(Path(__file__).with_name(f"{name}.png")))


if __name__ == "__main__":
    style.install(QApplication([]))
    # In an empty home folder, the pictures show none of your own chats or models.
    with tempfile.TemporaryDirectory() as home:
        for variable in ("HOME", "XDG_DATA_HOME", "FIRESIDE_HOME", *_OTHER_APPS):
            os.environ[variable] = home
        main_window = open_window(None)
        try:
            take_all(main_window, Path(sys.argv[1]))
        finally:
            main_window.close()
