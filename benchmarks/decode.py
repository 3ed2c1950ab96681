"""Decoding speed through the worker and the window, against a bare `llama_decode` loop."""

import argparse
import time
from typing import Any

import llama_cpp
from harness import MODELS, loading, machine, spread
from window_driver import WindowDriver

from fireside.engine.loaded_model import LoadedModel
from fireside.values.cancel import Cancel
from fireside.values.events import Reply
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling

QUESTION = "Write a long story about a lighthouse keeper."
TOKENS = 64
SAMPLING: dict[str, Any] = {"seed": 1, "max_tokens": TOKENS}


def through_library(model: LoadedModel) -> float:
    sampling = Sampling(**SAMPLING)
    request = TurnRequest(messages=(Message("user", QUESTION),), sampling=sampling)
    *_, reply = model.run(request, Cancel())
    assert isinstance(reply, Reply)
    assert reply.generated_tokens == TOKENS
    return reply.tokens_per_second


def bare(model: LoadedModel) -> float:
    """Evaluate the last reply's tokens again, one at a time, with no sampling and no text."""
    sequence, pointer = model.slots.idle[-1].sequence, model.context.pointer
    tokens = model.slots.idle[-1].tokens[-(TOKENS - 1) :]
    assert sequence.cut(len(sequence) - len(tokens))
    no_callback: Any = llama_cpp.ggml_abort_callback(0)
    llama_cpp.llama_set_abort_callback(pointer, no_callback, None)
    token = (llama_cpp.llama_token * 1)()
    batch = llama_cpp.llama_batch_get_one(token, 1)
    began = time.perf_counter()
    for token[0] in tokens:
        llama_cpp.llama_decode(pointer, batch)
    return len(tokens) / (time.perf_counter() - began)


def measure(name: str, rounds: int) -> None:
    rates: dict[str, list[float]] = {"library": [], "bare": [], "window": []}
    with loading(name) as model, WindowDriver(model.info.path, SAMPLING) as window:
        through_library(model)
        for _ in range(rounds):
            rates["library"].append(through_library(model))
            rates["bare"].append(bare(model))
            window.new_chat()
            rates["window"].append(window.ask(QUESTION).tokens_per_second)
    print(name)
    for way, values in rates.items():
        ratios = [rate / base for rate, base in zip(values, rates["bare"], strict=True)]
        print(f"  {way:8} {spread(values)} tokens/s, {spread(ratios, 3)} of bare")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    print(machine())
    for each in arguments.models:
        measure(each, arguments.rounds)
