"""Listing 200 models, and importing chats."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import MODELS, machine, prose, spread
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication
from window_driver import WindowDriver

import fireside
from fireside.models.listing import folders
from fireside_gui.app import open_window

_HEADER_BYTES = 4_000_000


def watch(is_done: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds until it is done, and the event loop's longest stall meanwhile."""
    loop, ticks = QEventLoop(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if is_done():
            loop.quit()

    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    return ticks[-1] - ticks[0], max(map(float.__sub__, ticks[1:], ticks))


def listing(folder: Path, rounds: int) -> None:
    """The files have a real model's header and size; their weights are holes."""
    model = fireside.pull(MODELS[0])
    for number in range(200):
        with model.open("rb") as real, (folder / f"model-{number}-Q8_0.gguf").open("wb") as copy:
            copy.write(real.read(_HEADER_BYTES))
            copy.truncate(model.stat().st_size)
    with WindowDriver(None, {}) as first:
        models = first.window.state.local_models
        watch(lambda: not models.is_scanning)
        models.add_folder(folder)
        seconds, stall = watch(lambda: not models.is_scanning)
        assert len(models.models()) == 200
        print(f"200 models, first time: {seconds:.1f} s, longest stall {stall * 1000:.0f} ms")
        first.window.close()
        assert folders() == [folder]
        print(f"  second start, window: {spread([_reopen() for _ in range(rounds)], 2)} s")
        runs = [_run("models", "--json") for _ in range(rounds)]
        print(f"  `fireside models`, whole process: {spread(runs, 2)} s")


def _reopen() -> float:
    began, window = time.perf_counter(), open_window(None)
    watch(lambda: "200 models" in window.browser.local.heading.text())
    QApplication.processEvents()
    seconds = time.perf_counter() - began
    window.close()
    return seconds


def importing(folder: Path, rounds: int) -> None:
    for count in (500, 1500, 5000):
        path = folder / f"{count}.json"
        path.write_text(json.dumps([_chatgpt_chat(number) for number in range(count)]))
        times, stalls, reports = zip(*(_import(path) for _ in range(rounds)), strict=True)
        print(
            f"{count} chats, {path.stat().st_size / 1e6:.0f} MB: {spread(times)} s, "
            f"{spread([each * 1000 / count for each in times], 2)} ms a chat, "
            f"{min(reports)} updates of progress, longest stall {max(stalls) * 1000:.0f} ms"
        )


def _import(path: Path) -> tuple[float, float, int]:
    with WindowDriver(None, {}) as driver:
        imports, reports = driver.window.state.imports, list[object]()
        driver.pause(0.3)
        imports.changed.connect(lambda: reports.append(imports.progress))
        imports.take(path)
        return *watch(lambda: not imports.is_running), len(set(filter(None, reports)))


def _chatgpt_chat(number: int) -> dict[str, Any]:
    def entry(at: int) -> dict[str, Any]:
        message = {
            "author": {"role": ("user", "assistant")[at % 2]},
            "create_time": 1_700_000_000 + number * 100 + at,
            "content": {"content_type": "text", "parts": [prose((3, 25)[at % 2], number + at)]},
        }
        return {"parent": str(at - 1) if at else None, "message": message}

    return {"id": number, "title": f"Chat {number}", "mapping": {at: entry(at) for at in range(10)}}


def _run(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "fireside_gui", *arguments], capture_output=True, check=True
    )
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        listing(Path(scratch), options.rounds)
        importing(Path(scratch), options.rounds)
