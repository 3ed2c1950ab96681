"""What a GPU's defaults are chosen by: batch size against Stop, and drafts on against off."""

import random
import statistics
import time
from collections.abc import Iterator

from harness import spread
from peers_texts import Texts
from window_driver import WindowDriver

BATCH_SIZES = (None, 128, 256, 512, 1024, 2048)
_LONGEST_STOP_MS = 250
_AS_FAST = 0.97
_STOPS_PER_ROUND = 3


def batch_sizes(window: WindowDriver, texts: Texts, tokens: int, rounds: int) -> Iterator[str]:
    """Yield a Markdown table of reading speed and Stop's wait, and then the size to choose."""
    yield "| Batch size | Reading, tokens/s | Stop while reading, ms |\n| --- | --- | --- |"
    window.window.state.options.set_sampling("max_tokens", 1)
    moment, quick_to_stop = random.Random(0).uniform, {}
    for size in BATCH_SIZES:
        _reload_with(window, "batch_size", size)
        seconds = [_read(window, texts.prose(tokens)) for _ in range(rounds + 1)][1:]
        stops = []
        for _ in range(_STOPS_PER_ROUND * rounds):
            window.new_chat()
            window.send(texts.prose(tokens))
            window.pause(moment(0.1, 0.7) * min(seconds))
            if window.chat.run:
                stops.append(1000 * window.stop())
        rates = [tokens / each for each in seconds]
        waits = spread(stops, 0) if stops else "read before Stop"
        yield f"| {size or 'automatic'} | {spread(rates, 0)} | {waits} |"
        if size and max(stops, default=0) <= _LONGEST_STOP_MS:
            quick_to_stop[size] = statistics.median(rates)
    _reload_with(window, "batch_size", None)
    enough = _AS_FAST * max(quick_to_stop.values(), default=0)
    best = next((size for size, rate in quick_to_stop.items() if rate >= enough), "none")
    yield (
        f"\nOf the batch sizes that always stop within {_LONGEST_STOP_MS} ms, "
        f"the smallest with {_AS_FAST:.0%} of the best speed is: {best}."
    )


def drafts(window: WindowDriver, texts: Texts, tokens: int, rounds: int) -> Iterator[str]:
    """Yield a Markdown table. Random weights never repeat when sampled, and loop when greedy."""
    options, questions = window.window.state.options, [texts.story() for _ in range(rounds + 1)]
    options.set_sampling("max_tokens", tokens)
    cases = {"sampled, where drafts miss": 0.8, "greedy, which may loop": 0}
    rates: dict[tuple[str, str], list[float]] = {}
    for mode in ("auto", "off"):
        _reload_with(window, "speculate", mode)
        for case, temperature in cases.items():
            options.set_sampling("temperature", temperature)
            rates[case, mode] = [_decode(window, each) for each in questions][1:]
    yield "| Text | Drafts on, tokens/s | Drafts off | Ratio |\n| --- | --- | --- | --- |"
    for case in cases:
        on, off = rates[case, "auto"], rates[case, "off"]
        ratio = statistics.median(on) / statistics.median(off)
        yield f"| {case} | {spread(on)} | {spread(off)} | {ratio:.2f} |"


def _reload_with(window: WindowDriver, option: str, value: object) -> None:
    models = window.window.state.models
    models.set_engine(option, value)
    models.reload()
    while models.coming:
        window.pause(0.05)
    if not models.info:
        raise SystemExit(f"The model does not load with {option} at {value}.")


def _read(window: WindowDriver, prompt: str) -> float:
    window.new_chat()
    window.pause(0.5)  # The last chat is saved meanwhile.
    began = time.perf_counter()
    window.ask(prompt)
    return time.perf_counter() - began


def _decode(window: WindowDriver, question: str) -> float:
    window.new_chat()
    return window.ask(question).tokens_per_second
