"""How soon Stop takes effect in the window, while a long prompt is read and in mid-reply."""

import argparse
import random

from harness import MODELS, machine, prose, spread
from window_driver import WindowDriver

import fireside


def measure(name: str, sentences: int) -> None:
    moment = random.Random(0).uniform
    reading, replying = [], []
    with WindowDriver(fireside.pull(name), {"seed": 1}) as window:
        for _ in range(20):
            window.new_chat()
            window.send("Write a long story about a lighthouse keeper.")
            window.wait_until(lambda: window.chat.branch.nodes[-1].role == "assistant")
            window.pause(moment(0.1, 0.4))
            replying.append(window.stop() * 1000)
        window.new_chat()
        # Each send carries on where Stop left the last, so the stops fall at every depth.
        text, is_reading = prose(sentences, seed=0), True
        while is_reading:
            window.send(text)
            window.pause(moment(1.0, 2.0))
            is_reading = bool(window.chat.run and window.chat.run.progress)
            if is_reading:
                reading.append(window.stop() * 1000)
    print(name)
    print(f"  in mid-reply: {spread(replying)} ms, {len(replying)} stops")
    print(f"  reading {sentences} sentences: {spread(reading)} ms, {len(reading)} stops")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--sentences", type=int, default=560, help="about 7 tokens each")
    arguments = parser.parse_args()
    print(machine())
    for each in arguments.models:
        measure(each, arguments.sentences)
