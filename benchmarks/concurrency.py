"""Several replies at once: the server's total speed, and the window's wait while it is busy."""

import argparse
import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import openai
from harness import MODELS, machine, prose, spread
from peers_contestants import LlamaServer
from peers_protocol import CONTEXT, SAMPLED, Ask
from peers_window import answer, open_with, pause
from PySide6.QtWidgets import QApplication
from server import serving

from fireside import Cancel
from fireside.engine.job import Priority
from fireside.engine.runner import COMPACT_AFTER_SECONDS
from fireside.models.locate import locate
from fireside.native import cpu
from fireside.values.events import ignore_progress
from fireside_gui.theme import style

TOKENS = 96
_seeds = itertools.count()


def stream(url: str, seed: int, tokens: int) -> int:
    """Ask about a new text of about 50 tokens, and return how many tokens the reply has."""
    with openai.OpenAI(base_url=url, api_key="-") as client:
        *_, last = client.chat.completions.create(
            model="",
            messages=[
                {"role": "user", "content": f"{prose(6, seed)} Write a long story about them."}
            ],
            seed=seed,
            max_tokens=tokens,
            stream=True,
            stream_options={"include_usage": True},
            extra_body=SAMPLED,
        )
    assert last.usage
    return last.usage.completion_tokens


def total_rate(url: str, seeds: list[int]) -> float:
    """Time from the requests, which are sent together, until the last reply has ended."""
    began = time.perf_counter()
    with ThreadPoolExecutor(len(seeds)) as pool:
        tokens = sum(pool.map(lambda seed: stream(url, seed, TOKENS), seeds))
    return tokens / (time.perf_counter() - began)


def throughput(model: Path, clients: int, llama_server: Path, rounds: int) -> None:
    flags = ("--parallel", str(clients))
    peer = LlamaServer(llama_server, flags, "llama-server", model, cpu.usable_cores(), Path())
    peer.start()
    try:
        with serving(str(model), *flags, "--context", str(CONTEXT)) as (client, _):
            urls, pairs = [str(client.base_url), f"{peer.url}/v1"], []
            for step in itertools.islice(itertools.cycle((1, -1)), rounds + 1):
                seeds = list(itertools.islice(_seeds, clients))
                pairs.append([total_rate(url, seeds) for url in urls[::step]][::step])
    finally:
        peer.stop()
    ours, theirs = zip(*pairs[1:], strict=True)  # The first round warms both up.
    ratios = [one / other for one, other in pairs[1:]]
    print(f"  {clients} clients: {spread(ours)} against {spread(theirs)} tokens/s", end="")
    print(f", ratio {spread(ratios, 2)}", flush=True)


def keep_streaming(url: str, first_seed: int) -> None:
    def client(number: int) -> None:
        for seed in itertools.count(first_seed + number, 4):
            stream(url, seed, 800)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(client, range(4)))


@contextmanager
def four_clients(url: str, is_streaming: Callable[[], bool]) -> Iterator[None]:
    """They have a process of their own, as real clients do."""
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=keep_streaming, args=(url, 1000 * next(_seeds)))
    process.start()
    try:
        while not is_streaming():
            pause(0.1)
        yield
    finally:
        process.terminate()
        process.join()


def first_token(model: Path, rounds: int) -> None:
    def ask(state: str) -> None:
        for way, seconds in (("pasted", None), ("typed, Enter after 0.5 s", 0.5)):
            question = f"{prose(2, next(_seeds))} Why?"
            waits[way][state].append(answer(window, Ask(history, question, 8, pause=seconds)).first)

    def is_streaming() -> bool:
        assert worker._runner
        return (
            sum(job.priority == Priority.CLIENT for job in worker._runner.model.scheduler.jobs) == 4
        )

    waits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    history = [prose(6, seed) for seed in range(8)]
    with closing(open_with(model, {"context": CONTEXT})) as window:
        sharing, worker = window.state.sharing, window.state.backend.worker
        sharing.set_option("port", 0)
        sharing.switch(True)
        answer(window, Ask(history, "Hi", 1))
        for _ in range(rounds):
            pause(COMPACT_AFTER_SECONDS + 0.5)
            ask("idle")
            with four_clients(sharing.url, is_streaming):
                pause(3)  # Their prompts are read meanwhile.
                ask("busy")
    for way, states in waits.items():
        idle, busy = ([1000 * each for each in states[it]] for it in ("idle", "busy"))
        ratio = statistics.median(busy) / statistics.median(idle)
        print(f"  {way}: {spread(idle, 0)} ms idle, {spread(busy, 0)} busy, {ratio:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--llama-server", type=Path, help="built from the same source")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(machine())
    style.install(QApplication([]))
    for name in arguments.models:
        path = locate(name, Cancel(), ignore_progress)
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FIRESIDE_HOME=home):
            for count in (4, 8) if arguments.llama_server else ():
                throughput(path, count, arguments.llama_server, arguments.rounds)
            first_token(path, arguments.rounds)
