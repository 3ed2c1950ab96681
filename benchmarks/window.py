"""The window with many chats, with a long chat, and under a long reply."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

from harness import MODELS, machine, prose, spread
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication
from window_driver import WindowDriver

import fireside
from fireside.chats.database import Database, database_path
from fireside.chats.records import ChatRecord, Node
from fireside.chats.writer import ChatWriter
from fireside.decode.feeder import TokenFeeder
from fireside.decode.sampling import Sampler
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.values.messages import Message

UNTIL_READY = """
import psutil
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from fireside_gui import app, supervised

def open_and_report(*arguments, open_window=app.open_window):
    window = open_window(*arguments)
    window.repaint()
    QTimer.singleShot(0, lambda: print(psutil.Process().memory_info().rss, flush=True))
    QTimer.singleShot(1, window.close)
    return window

app.open_window = open_and_report
supervised.main([])
"""
QUERIES = ("the", "baker lamp", "ol", "brass lamp sailor", "nowhere", "chat 77", "a")


def add_chat(writer: ChatWriter, title: str, length: int, seed: int) -> str:
    nodes: list[Node] = []
    for number in range(length):
        text = (
            prose(1, seed + number)
            if number % 2 == 0
            else f"{prose(4, seed - number)}\n\n- **One** thing\n- `Two`"
        )
        node = Node(Message("assistant" if number % 2 else "user", text))
        if nodes:
            node.parent, node.id = nodes[-1].id, max(node.id, nodes[-1].id + 1)
        nodes.append(node)
    record = ChatRecord(title=title, head=nodes[-1].id, updated=time.time() - seed * 3000)
    writer.add_tree(record, nodes)
    return record.id


@contextmanager
def writing() -> Iterator[ChatWriter]:
    with closing(Database(database_path())) as database, database.transaction():
        yield ChatWriter(database)


def start_up(home: str) -> tuple[float, float]:
    """Return the seconds from launch to a painted window, and its memory in MB."""
    began, environment = time.perf_counter(), os.environ | {"FIRESIDE_HOME": home}
    command = [sys.executable, "-c", UNTIL_READY]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        memory = int(process.stdout.readline()) / 1e6
        return time.perf_counter() - began, memory


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    QApplication.processEvents()  # Paints.
    return (time.perf_counter() - began) * 1000


def many_chats() -> None:
    with WindowDriver(None, {}) as driver, tempfile.TemporaryDirectory() as empty:
        with writing() as writer:
            for number in range(10_000):
                add_chat(writer, f"Chat {number}", 10, number)
        runs = [(start_up(empty), start_up(os.environ["FIRESIDE_HOME"])) for _ in range(10)][1:]
        print(f"  ready with no chats: {spread([none[0] for none, _ in runs], 2)} s")
        print(f"  with 10,000: {spread([many[0] / none[0] for none, many in runs], 2)} times that")
        print(f"  memory before a model: {spread([many[1] for _, many in runs], 0)} MB")
        chats = driver.window.sidebar.list
        times = [milliseconds(partial(chats.search, query)) for query in QUERIES * 3]
        print(f"  search: {spread(times)} ms")


def long_chat() -> None:
    with WindowDriver(None, {}) as driver:
        with writing() as writer:
            ids = {length: add_chat(writer, "Chat", length, 0) for length in (50, 5000)}
        times: dict[int, list[float]] = {length: [] for length in ids}
        for length, chat in [*ids.items()] * 15:
            driver.new_chat()
            driver.pause(0.05)
            times[length].append(milliseconds(partial(driver.window.state.chats.open, chat)))
    short, long = map(statistics.median, times.values())
    print(f"  opening 50 messages: {short:.0f} ms; 5,000: {long / short:.2f} times that")


def long_reply(model: Path) -> None:
    """No model writes this on request, so a script stands in for the engine."""
    rng = random.Random(0)
    code = "".join(
        f'def step_{n}(items):\n    """Add up."""\n'
        f"    return sum(x * {rng.random():.2f} for x in items)\n\n"
        for n in range(420)
    )
    story = "".join(
        f"## Part {n}\n\n{prose(12, n)} **Note** $x^{n}$.\n\n- one\n- two\n\n" for n in range(40)
    )
    with fireside.load(
        model, engine=fireside.Engine(context=40_000, cache_type="q4_0")
    ) as tokenizer:
        tokens = tokenizer.prompt(f"{story}```python\n{code}```\n\n{story}", template="raw").tokens
    script, gaps, last = iter(tokens), [], [time.perf_counter()]

    def tick() -> None:
        gaps.append(time.perf_counter() - last[0])
        last[0] = time.perf_counter()

    def skip_decoding(feeder: TokenFeeder, _most_to_come: int) -> list[DecodeRequest]:
        feeder.pending = []
        return [DecodeRequest.pause(0)]

    def skip_prefill(*_unused: object) -> Generator[None, None, int]:
        yield from ()
        return 0

    def next_token(*_unused: object) -> int:
        time.sleep(0.003)
        return next(script)

    with (
        WindowDriver(model, {"max_tokens": len(tokens)}) as driver,
        mock.patch.object(Sampler, "choose", next_token),
        # Plain functions: a mock would record its calls, and that takes time.
        mock.patch.multiple(Slot, sync=skip_prefill),
        mock.patch.multiple(TokenFeeder, logits=lambda *_: None, decode=skip_decoding),
    ):
        ticker = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        ticker.timeout.connect(tick)
        ticker.start()
        last[0] = time.perf_counter()
        reply = driver.ask("Write it all.")
        driver.pause(0.5)
    worst = ", ".join(f"{gap * 1000:.0f}" for gap in sorted(gaps)[:-4:-1])
    timer = f"{reply.generated_tokens:,} tokens at {reply.tokens_per_second:.0f} a second"
    print(f"  {timer}: longest stalls {worst} ms")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(machine())
    draft_model = fireside.pull(MODELS[0])
    many_chats()
    long_chat()
    long_reply(draft_model)
