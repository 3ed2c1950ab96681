"""What tuning and a draft model bring on real models, and what an idle window costs."""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

from harness import MODELS, machine, spread
from window_driver import WindowDriver

import fireside
from fireside.engine.loaded_model import LoadedModel
from fireside.models.inspect import inspect_model
from fireside.values.events import ignore_progress

_IDLE_SECONDS = 20


def tune(path: Path) -> None:
    began, engine = time.perf_counter(), fireside.Engine()
    loaded = LoadedModel(
        inspect_model(path), engine, fireside.Cancel(), ignore_progress, tunes=True
    )
    with closing(loaded):
        print(f"{path.name}, {time.perf_counter() - began:.0f} s: {loaded.info.tuning}", flush=True)


def draft(large: Path, small: Path, rounds: int) -> None:
    engines = (fireside.Engine(speculate="off"), fireside.Engine(draft_model=small))
    with ExitStack() as stack:
        models = [stack.enter_context(fireside.load(large, engine=each)) for each in engines]
        shares = []
        for seed in range(rounds):
            sampling = fireside.Sampling(seed=seed, max_tokens=96)
            plain, drafted = (it.reply("Write a long story.", sampling=sampling) for it in models)
            shares.append(drafted.tokens_per_second / plain.tokens_per_second)
    print(f"{small.name} drafting for {large.name}: {spread(shares, 2)} of plain", flush=True)


def idle(path: Path) -> None:
    with WindowDriver(path, {"max_tokens": 16}) as driver:
        state = driver.window.state
        state.settings.set("read_ahead", True)
        state.sharing.set_option("port", 0)
        state.sharing.switch(True)
        driver.ask("Hello.")
        driver.window.composer.box.insertPlainText("And a draft")
        driver.pause(8)  # Reading ahead and the first backup are over by then.
        before = time.process_time()
        driver.pause(_IDLE_SECONDS)
        print(f"idle: {(time.process_time() - before) / _IDLE_SECONDS:.2%} of a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print(machine())
    smaller, larger = map(fireside.pull, MODELS)
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FIRESIDE_HOME=home):
        idle(smaller)
        draft(larger, smaller, options.rounds)
        tune(smaller)
        tune(larger)
