"""Streaming through `fireside serve` to OpenAI's client, against the library; and its memory."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import openai
import psutil
from harness import MODELS, machine, spread

import fireside

QUESTION = "Write a long story about a lighthouse keeper."
TOKENS = 96


@contextmanager
def serving(source: str, *flags: str) -> Iterator[tuple[openai.OpenAI, psutil.Process]]:
    command = [sys.executable, "-m", "fireside_gui", "serve", source, "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().split()[-1]
            yield openai.OpenAI(base_url=url, api_key="-"), psutil.Process(process.pid)
        finally:
            process.terminate()


def rate(stream: Callable[[], Iterable[object]]) -> float:
    """Time from the request to the end, so that nothing that the server adds is left out."""
    began = time.perf_counter()
    for _ in stream():
        pass
    return TOKENS / (time.perf_counter() - began)


def measure(source: str, rounds: int, requests: int) -> None:
    def ask(text: str, tokens: int) -> Iterable[object]:
        return client.chat.completions.create(
            model="",
            messages=[{"role": "user", "content": text}],
            seed=1,
            max_tokens=tokens,
            stream=True,
        )

    sampling = fireside.Sampling(seed=1, max_tokens=TOKENS)
    with fireside.load(source) as model, serving(source) as (client, process):
        assert model.reply(QUESTION, sampling=sampling).generated_tokens == TOKENS
        ways = [lambda: model.stream(QUESTION, sampling=sampling), lambda: ask(QUESTION, TOKENS)]
        rate(ways[1])
        pairs = [[rate(way) for way in ways[::step]][::step] for step in (1, -1) * (rounds // 2)]
        own, served = zip(*pairs, strict=True)
        print(f"{source}: library {spread(own)}, served {spread(served)} tokens/s")
        print(f"  share: {spread([theirs / ours for ours, theirs in pairs], 3)}", flush=True)
        for number in range(requests + 1 if source == MODELS[0] else 0):
            list(ask(f"Count to {number}.", 1))
            if number % 250 == 0:
                print(f"  after {number} requests: {process.memory_info().rss / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--requests", type=int, default=1000)
    options = parser.parse_args()
    print(machine())
    for each in options.models:
        measure(each, options.rounds, options.requests)
