"""What a key and a pause cost, and how long Enter takes, in chats of 20 to 2,000 messages."""

import argparse
import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from unittest import mock

from harness import MODELS, machine, prose, spread
from peers_protocol import Ask
from peers_window import answer, open_chat, open_with, pause, type_in
from PySide6.QtWidgets import QApplication

from fireside import Cancel
from fireside.models.locate import locate
from fireside.values.events import ignore_progress
from fireside_gui.theme import style
from fireside_gui.window import MainWindow

CONTEXT = 2048
LENGTHS = (20, 200, 2000)


def settle(window: MainWindow) -> None:
    """Wait until reading ahead and the prompt preview have begun, and then ended."""
    pause(0.5)
    while window.state.backend.worker.activity:
        pause(0.1)


def cost_of_keys(window: MainWindow) -> list[float]:
    """Return the processor time of all threads for each key, with the pause after it."""
    costs = []
    for key in "Why is":
        began = time.process_time()
        type_in(window, key)
        settle(window)
        costs.append(time.process_time() - began)
    window.composer.box.clear()
    return costs


def measure(model: Path, rounds: int) -> None:
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with closing(open_with(model, {"context": CONTEXT})) as window:
        for number in range(rounds):
            for length in LENGTHS:
                # Each round has other texts, so that the context is full to another degree.
                history = [prose(12, 10_000 * number + at) for at in range(length + 2 * number)]
                open_chat(window, Ask(history, "", 0))
                settle(window)
                seconds["a key and a pause"][length] += cost_of_keys(window)
                for row, wait in (("Enter after 0.5 s", 0.5), ("Enter at once", 0.0)):
                    reply = answer(window, Ask(history, "Why is that?", 4, pause=wait))
                    seconds[row][length].append(reply.first)
                    history = [node.text for node in window.state.chat.branch.whole()]
        for row, by_length in seconds.items():
            cells = ", ".join(spread([1000 * it for it in by_length[each]], 0) for each in LENGTHS)
            short, *_, long = (statistics.median(by_length[each]) for each in LENGTHS)
            print(f"  {row}: {cells} ms, {long / short:.2f} times", flush=True)
        with_huge_attachment(window)


def with_huge_attachment(window: MainWindow) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "huge.txt")).write_text(prose(70_000, 0)[:2_000_000], "utf-8")
        window.state.chats.start_new()
        window.state.chats.attach(file)
        while not window.state.prompt_preview.costs:
            pause(0.1)
    settle(window)
    costs = [1000 * each for each in cost_of_keys(window)]
    print(f"  a key and a pause, with two million characters attached: {spread(costs, 0)} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    print(machine())
    style.install(QApplication([]))
    for name in arguments.models:
        path = locate(name, Cancel(), ignore_progress)
        print(f"{name}, at {', '.join(map(str, LENGTHS))} messages", flush=True)
        with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FIRESIDE_HOME=home):
            measure(path, arguments.rounds)
