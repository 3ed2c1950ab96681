"""What a mask costs, and what evaluating forced tokens in one batch saves."""

import argparse
import statistics
import time
from typing import Any
from unittest import mock

from harness import MODELS, RECORD, machine, spread

import fireside
from fireside import Format, Model, Sampling
from fireside.decode.constrained import ConstrainedSampler
from fireside.formats.saved import examples

QUESTION = "Describe one customer of a bookshop."


def mask_milliseconds(model: Model, constraint: Format) -> list[float]:
    times, make = [], ConstrainedSampler._document_mask

    def timed(*arguments: Any) -> object:
        began = time.perf_counter()
        mask = make(*arguments)
        times.append((time.perf_counter() - began) * 1000)
        return mask

    with mock.patch.object(ConstrainedSampler, "_document_mask", timed):
        for seed in range(5):
            model.reply(
                QUESTION, constraint=constraint, sampling=Sampling(seed=seed, max_tokens=64)
            )
    return times


def record(model: Model, seed: int) -> tuple[float, str]:
    began = time.perf_counter()
    reply = model.reply(
        QUESTION, constraint=Format.json_schema(RECORD), sampling=Sampling(seed=seed)
    )
    return time.perf_counter() - began, reply.text


def measure(model: Model, rounds: int) -> None:
    for name, each in {
        "Five fields": Format.json_schema(RECORD),
        **{it.name: it.format for it in examples()},
    }.items():
        times = mask_milliseconds(model, each)
        print(f"  {name} ({each.kind}): {statistics.mean(times):.2f} ms over {len(times)} masks")
    pairs = []
    for seed in range(rounds):
        batched = record(model, seed)
        with mock.patch.object(ConstrainedSampler, "forced", return_value=None):
            pairs.append((batched, record(model, seed)))
    same = [(fast[0], slow[0]) for fast, slow in pairs if fast[1] == slow[1]]
    print(f"  a record, forced: {spread([fast for fast, _ in same], 2)} s")
    print(f"  {spread([slow / fast for fast, slow in same], 2)} times sooner than one at a time")
    print(f"  the same text in {len(same)} of {rounds} pairs; the others are left out")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    print(machine())
    for source in arguments.models:
        print(source)
        with fireside.load(source, engine=fireside.Engine(cache=False)) as loaded:
            measure(loaded, arguments.rounds)
