"""Plans against what the engine then allocates, and the window's memory as messages are typed."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil
from chat_length import settle
from harness import loading, machine, prose
from peers_window import open_with, pause, press, type_in
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from fireside import Engine
from fireside.native import buffers, runtime
from fireside_gui.theme import style

CONTEXT = 8192
MESSAGES = 20


def compare(model: Path) -> None:
    with (
        runtime.reading_log() as whole,
        loading(str(model), Engine(context=CONTEXT, cache=False)) as loaded,
    ):
        plan = loaded.info.plan
    # The dry loads come first.
    log = whole[max(at for at, line in enumerate(whole) if "loaded meta data" in line) :]
    pairs = (
        (plan.weights_bytes, buffers.buffer_sizes(log, "model").total()),
        (plan.kv_cache_bytes, buffers.buffer_sizes(log, "KV", "RS").total()),
        (plan.compute_bytes, buffers.buffer_sizes(log, "compute", "output").total()),
    )
    cells = (f"{real / 1e6:,.0f} ({planned / real - 1:+.2%})" for planned, real in pairs)
    print(f"| {model.stem} | {' | '.join(cells)} |", flush=True)


def typing(model: Path) -> None:
    """Type at 80 words a minute, with a pause before Enter."""
    process = psutil.Process()
    with closing(open_with(model, {})) as window:
        window.state.options.set_sampling("max_tokens", 100)
        settle(window)
        start = most = process.memory_info().rss
        for number in range(MESSAGES):
            type_in(window, prose(2, number))
            pause(0.5)
            press(window, Qt.Key.Key_Return)
            while window.state.chat.is_working:
                pause(0.02)
                most = max(most, process.memory_info().rss)
        settle(window)
        grown, outcome = (
            process.memory_info().rss - start,
            window.state.chat.branch.nodes[-1].outcome,
        )
        assert outcome
        print(
            f"{model.stem}: {start / 1e6:,.0f} MB at the start, {grown / 1e6:+,.0f} after "
            f"{MESSAGES} messages ({outcome.prompt_tokens:,} tokens), "
            f"{(most - start) / 1e6:+,.0f} at most"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="those whose plans are checked")
    parser.add_argument("--type-to", nargs="+", type=Path, default=[], metavar="MODEL")
    arguments = parser.parse_args()
    print(machine())
    style.install(QApplication([]))
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FIRESIDE_HOME=home):
        for each in arguments.type_to:
            typing(each)
        print("| Model | Weights, MB | KV cache, MB | Compute, MB |")
        for each in arguments.models:
            compare(each)
