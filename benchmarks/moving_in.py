"""Listing 200 models, and the time and memory that importing chats takes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import moving_in_exports as exports
import psutil
from harness import MODELS, machine, spread
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication
from window_driver import WindowDriver

import fireside
from fireside.chats.database import Database, database_path
from fireside.models.listing import folders
from fireside_gui.app import open_window

_HEADER_BYTES = 4_000_000
_IMPORTERS = {"terminal": ["-m", "fireside_gui", "import"], "window": [__file__, "--in-window"]}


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
        exports.write("ChatGPT", count, path)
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


def memory(folder: Path, apps: list[str], count: int) -> None:
    """Each import has a process of its own, whose whole resident memory counts."""
    plain, zipped = folder / "export.json", folder / "export.zip"
    for app in apps:
        exports.write(app, count, plain)
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(plain, plain.name)
        print(f"{app}, {count:,} chats, {plain.stat().st_size / 1e6:.0f} MB")
        for place, command in _IMPORTERS.items():
            peaks = (f"{it.suffix} {_peak([*command, str(it)], count)}" for it in (plain, zipped))
            print(f"  peak in the {place}: {', '.join(peaks)}", flush=True)


def _peak(arguments: list[str], count: int) -> str:
    with tempfile.TemporaryDirectory() as home:
        environment, most, seconds = os.environ | {"FIRESIDE_HOME": home}, 0, 0.0
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        child = psutil.Popen([sys.executable, *arguments], env=environment, **pipes)
        while child.poll() is None:
            with suppress(psutil.Error):
                most, seconds = max(most, child.memory_info().rss), sum(child.cpu_times()[:2])
            time.sleep(0.02)
        assert f"Imported {count:,} chats.".encode() in child.communicate()[0]
    return f"{most / 1e6:.0f} MB ({seconds:.0f} s of CPU)"


def _import_in_window(path: Path) -> None:
    with WindowDriver(None, {}) as driver:
        state = driver.window.state
        state.imports.take(path)
        watch(lambda: not state.imports.is_running)
        driver.pause(2)  # For the sidebar to list them.
        with closing(Database(database_path())) as database:
            print(f"Imported {database.value('SELECT count(*) FROM chats'):,} chats.")


def _run(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "fireside_gui", *arguments], capture_output=True, check=True
    )
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["listing", "time", "memory"])
    parser.add_argument("--apps", nargs="+", choices=exports.APPS, default=list(exports.APPS))
    parser.add_argument("--chats", type=int, default=10_000, help="how many, for the memory")
    parser.add_argument("--in-window", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.in_window:
        _import_in_window(options.in_window)
        sys.exit()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "listing"):
            listing(Path(scratch), options.rounds)
        if options.only in (None, "time"):
            importing(Path(scratch), options.rounds)
        if options.only in (None, "memory"):
            memory(Path(scratch), options.apps, options.chats)
