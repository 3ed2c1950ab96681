"""Fireside as a contestant: the real window, worked by key events and timed to its paints."""

import functools
import random
import sys
import time
from contextlib import closing
from pathlib import Path

from peers_protocol import CONTEXT, SYSTEM, Answer, Ask, serve
from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from PySide6.QtGui import QImage, QKeyEvent
from PySide6.QtWidgets import QApplication

from fireside.chats.database import Database, database_path
from fireside.chats.records import ChatRecord, Node
from fireside.chats.writer import ChatWriter
from fireside.formats.saved import NamedFormat
from fireside.readers.images import read_image
from fireside.values.cancel import Cancel
from fireside.values.format import Format
from fireside.values.messages import Message
from fireside_gui.app import open_window
from fireside_gui.theme import style
from fireside_gui.window import MainWindow

SECONDS_PER_KEY = 60 / (80 * 5)
SETTLING_SECONDS = 1.5


def pause(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(max(0, round(seconds * 1000)), loop.quit)
    loop.exec()


class FirstPaint(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.at = 0.0
        self._window = window
        window.transcript.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        nodes = self._window.state.chat.branch.nodes
        if event.type() == QEvent.Type.Paint and nodes and nodes[-1].role == "assistant":
            watched.removeEventFilter(self)
            QTimer.singleShot(0, self._note)
        return False

    def _note(self) -> None:
        self.at = time.perf_counter()


def press(window: MainWindow, key: Qt.Key, text: str = "") -> None:
    event = QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier, text)
    QApplication.sendEvent(window.composer.box, event)


def paste(window: MainWindow, picture: Path) -> float:
    """Return when it was pasted."""
    QApplication.clipboard().setImage(QImage(picture))
    began = time.perf_counter()
    window.composer.box.paste()
    return began


def type_in(window: MainWindow, text: str, seconds: float | None = None) -> list[float]:
    rng, due, delays = random.Random(text), time.perf_counter(), []
    gaps = [rng.uniform(0.5, 1.5) for _ in text]
    for character, gap in zip(text, gaps, strict=True):
        due += gap * (seconds / sum(gaps) if seconds else SECONDS_PER_KEY)
        pause(due - time.perf_counter())
        press(window, Qt.Key.Key_unknown, character)
        QApplication.processEvents()
        delays.append(time.perf_counter() - due)
    return delays


def open_chat(window: MainWindow, ask: Ask) -> None:
    record, nodes = ChatRecord(title="Benchmark", system=SYSTEM), list[Node]()
    for at, text in enumerate(ask.history):
        parts = [read_image(file, Cancel())] if (file := ask.picture_of(at)) else []
        parent = nodes[-1].id if nodes else None
        nodes.append(
            Node(Message("assistant" if at % 2 else "user", text, parts=parts), parent=parent)
        )
        record.head = nodes[-1].id = max(nodes[-1].id, (parent or 0) + 1)
    if not nodes:
        window.state.chats.start_new()
    elif [node.text for node in window.state.chat.branch.whole()] != ask.history:
        with closing(Database(database_path())) as database:
            ChatWriter(database).add_tree(record, nodes)
        window.state.chats.open(record.id)
    QApplication.processEvents()


def answer(window: MainWindow, ask: Ask) -> Answer:
    state, keys = window.state, []
    open_chat(window, ask)
    for name, value in ({"seed": None, "max_tokens": ask.tokens} | ask.sampling()).items():
        state.options.set_sampling(name, value)
    schema = ask.schema and NamedFormat("Record", Format.json_schema(ask.schema), tells=False)
    state.formats.choose(schema or None)
    if not ask.is_just_opened:
        pause(SETTLING_SECONDS)
    began = paste(window, file) if (file := ask.picture_of(len(ask.history))) else None
    if ask.pause is None:
        window.composer.box.insertPlainText(ask.question)
    else:
        keys, began = type_in(window, ask.question, ask.typing_seconds), None
        pause(ask.pause)
    began, loop = began or time.perf_counter(), QEventLoop()
    press(window, Qt.Key.Key_Return)
    paint = FirstPaint(window)
    state.chat.signals.status_changed.connect(loop.quit)
    while state.chats.readings.of(state.chat):
        pause(0.02)
    while state.chat.is_working:
        loop.exec()
    while not paint.at:
        QApplication.processEvents()
    QApplication.processEvents()
    result = Answer(
        state.chat.branch.nodes[-1].text, paint.at - began, time.perf_counter() - began, keys
    )
    assert sum(len(it.message.images) for it in state.chat.branch.whole()) == len(ask.pictures)
    # The next contestant's turn must have both cores.
    state.backend.stop_reading_ahead()
    return result


def open_with(model: Path, engine: dict[str, int]) -> MainWindow:
    """Open the window, and wait until it has loaded the model."""
    window = open_window(None)
    window.state.settings.set("model_titles", False)  # They would run beside a peer's timing.
    window.state.options.set_system(SYSTEM)
    window.state.presets.use_for_new_chats()
    window.state.settings.set_for_model(model, "engine", engine)
    window.state.models.open(model)
    while window.state.models.coming:
        pause(0.005)
    return window


if __name__ == "__main__":
    style.install(QApplication([]))
    threads = int(sys.argv[2])
    settings = {"context": CONTEXT, "threads": threads} if threads else {}
    main_window = open_with(Path(sys.argv[1]), settings)
    serve(functools.partial(answer, main_window))
    main_window.close()
