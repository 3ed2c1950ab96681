"""One frame of a streaming reply: parsing, typesetting and painting, in the real window."""

import argparse
import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator

from harness import machine, prose
from PySide6.QtWidgets import QApplication
from window_driver import WindowDriver

from fireside.chats.records import Node
from fireside.values.messages import Message
from fireside_gui.chat.message_body import MessageBody

LENGTHS = (2_000, 20_000, 100_000)
FRAMES, CHARACTERS_A_FRAME, LEAP = 150, 12, 1_000


def sentences() -> Iterator[str]:
    for number in itertools.count():
        yield f"{prose(3, number)} It cost **{number} crowns**, or `{number % 7}` each. "


def paragraphs() -> Iterator[str]:
    for number, text in enumerate(sentences(), 1):
        yield text if number % 3 else f"{text}\n\n"


def code() -> Iterator[str]:
    yield "```python\n"
    for number in itertools.count():
        yield f'def step_{number}(items):\n    """Add up."""\n    return sum(items) * {number}\n\n'


def table() -> Iterator[str]:
    rng = random.Random(0)
    yield "| No. | Item | Price | Share | Notes |\n|--:|---|--:|--:|---|\n"
    for number in itertools.count():
        price, share, notes = rng.uniform(1, 99_999), rng.random(), prose(1, number)
        yield f"| {number} | **Lot {number}** | {price:,.2f} | {share:.1%} | {notes} |\n"


SHAPES: dict[str, Callable[[], Iterator[str]]] = {
    "paragraphs": paragraphs,
    "code": code,
    "one paragraph": sentences,
    "one table": table,
}


def frame_times(driver: WindowDriver, source: Iterator[str]) -> Iterator[list[float]]:
    """Yield, for each length, the milliseconds of CPU time of the frames that lead up to it."""
    view, characters = driver.window.transcript, itertools.chain.from_iterable(source)
    node = Node(Message("assistant", ""))
    body = MessageBody(node, view.assets)

    def frame(count: int) -> float:
        node.append("".join(itertools.islice(characters, count)), "")
        began = time.thread_time()
        view.set_messages([(node.id, body.answer(is_writing=True))])
        QApplication.processEvents()  # Paints.
        return (time.thread_time() - began) * 1000

    view.has_caret = True
    for length in LENGTHS:
        while (missing := length - FRAMES * CHARACTERS_A_FRAME - len(node.text)) > 0:
            frame(min(missing, LEAP))
        yield [frame(CHARACTERS_A_FRAME) for _ in range(FRAMES)]


def summary(times: list[float]) -> str:
    figures = statistics.median(times), statistics.quantiles(times, n=20)[-1], max(times)
    return ", ".join(f"{each:.1f}" for each in figures)


def main() -> None:
    print("| ms: median, 95th percentile, worst |", " | ".join(f"{it:,}" for it in LENGTHS), "|")
    with WindowDriver(None, {}) as driver:
        driver.chat.branch.add(Node(Message("user", "Write.")))  # So that the transcript shows.
        driver.chat.signals.status_changed.emit()
        while not driver.window.transcript.assets.lexer("python"):
            driver.pause(0.1)
        driver.pause(0.5)
        assert driver.window.transcript.isVisible()
        for name, shape in SHAPES.items():
            print(f"| {name} |", " | ".join(map(summary, frame_times(driver, shape()))), "|")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(machine())
    main()
