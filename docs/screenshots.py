"""Takes the pictures in the docs, by working the real window with a real model.

    xvfb-run python docs/screenshots.py MODEL.gguf

The replies are the model's own, so look at the pictures before you commit them.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from operator import methodcaller
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication, QWidget

from fireside import Message
from fireside.chats.records import ChatRecord, Node
from fireside_gui.app import open_window
from fireside_gui.theme import style
from fireside_gui.window import MainWindow

_OTHER_APPS = ("HF_HOME", "HF_HUB_CACHE", "LMSTUDIO_HOME", "OLLAMA_MODELS", "XDG_CACHE_HOME")
_EARLIER_CHATS = (
    *((title, "") for title in ("A week in Lisbon", "Sourdough timing", "SQL window functions")),
    *((title, "Work") for title in ("The quarterly budget", "A cover letter")),
    *((title, "") for title in ("Bicycle gear ratios", "Tomato blight")),
    ("The lease renewal", "Home"),
)
_LESSON = (
    "Make a Markdown table of France, Japan and Kenya, with their capitals and currencies.",
    "Write a Python function that looks up a capital in a dict, and explain it in two sentences.",
)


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
    window.prompt_dialog.close()
    _take_daily_use(window)


def _take_daily_use(window: MainWindow) -> None:
    """The README's picture in mid-reply, and the same chat in the dark with its settings."""
    state = window.state
    for age, (title, folder) in enumerate(_EARLIER_CHATS, 1):
        when = time.time() - age * age * 9000
        node = Node(Message("user", title))
        record = ChatRecord(title=title, created=when, updated=when, head=node.id, folder=folder)
        state.repository.save(methodcaller("add_tree", record, [node]), relists=True)
    window.resize(1200, 920)
    state.chats.start_new()
    state.options.set_system("You are a patient tutor. Put code in Markdown code blocks.")
    state.options.set_sampling("seed", 1)
    state.options.set_sampling("temperature", 0.3)
    for text in _LESSON:
        _wait_until(lambda: not state.chat.is_working)
        _pause(6000)  # Lets the model write a title.
        window.composer.box.setPlainText(text)
        window.composer.button.click()
    _wait_until(lambda: not state.chat.is_working or len(state.chat.branch.nodes[-1].text) > 230)
    _save(window, "window")
    _wait_until(lambda: not state.chat.is_working)
    state.settings.set("theme", "dark")
    window.toggle_panel()
    _save(window, "window-dark")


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
