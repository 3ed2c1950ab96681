"""What log probabilities, a branch from a word and four versions at once cost."""

import argparse
import re
import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import shaped_models
from harness import MODELS, loading, machine, prose, spread

from fireside.engine.job import Ended, Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.events import Reply
from fireside.values.logprobs import Logprob
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling

QUESTION = Message("user", "Write a long story about a lighthouse keeper.")
LONG, SHORT_CHAT, REPLY, ALTERNATIVES, VERSIONS = 2000, 300, 64, 5, 4
ENGINE = Engine(cache=False, context=4096)


def asking(*messages: Message, seed: int = 1, tokens: int = REPLY) -> TurnRequest:
    return TurnRequest(messages=messages, sampling=Sampling(seed=seed, max_tokens=tokens))


def answer(model: LoadedModel, request: TurnRequest) -> Reply:
    *_, reply = model.run(request, Cancel())
    assert isinstance(reply, Reply)
    return reply


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def text_of(model: LoadedModel, tokens: int, seed: int) -> str:
    text = prose(tokens // 4, seed)
    return text[: len(text) * tokens // model.count(text, Cancel())]


def chat_of(model: LoadedModel, tokens: int, seed: int) -> tuple[Message, ...]:
    return Message("user", text_of(model, tokens, seed)), Message("assistant", "I see."), QUESTION


def recording(model: LoadedModel, seed: int) -> tuple[float, float]:
    """Return the milliseconds for a token, without and with it. Each goes first in turn."""
    request, counts = asking(QUESTION, seed=seed), [None, ALTERNATIVES][:: 1 if seed % 2 else -1]
    speeds = {it: answer(model, replace(request, logprobs=it)).tokens_per_second for it in counts}
    return 1000 / speeds[None], 1000 / speeds[ALTERNATIVES]


def branching(model: LoadedModel, seed: int) -> tuple[float, float]:
    """Return the seconds to the first token, by evaluating all again and from the KV cache."""
    chat = chat_of(model, LONG, seed)
    words = answer(model, asking(*chat, seed=seed)).text.split(" ")
    start = Message("assistant", " ".join([*words[: len(words) // 2], "suddenly"]))
    branch = asking(*chat, start, tokens=1)
    cached = timed(lambda: answer(model, branch))
    return timed(lambda: answer(model, replace(branch, reuses_cache=False))), cached


def versions(model: LoadedModel, seed: int) -> tuple[float, float]:
    """Return the milliseconds for a token, in turn and at once. The prompt has been read."""
    request = asking(*chat_of(model, SHORT_CHAT, seed), seed=seed)
    answer(model, asking(*request.messages, tokens=1))
    each = [replace(request, version=version) for version in range(VERSIONS)]
    began = time.perf_counter()
    tokens = sum(answer(model, it).generated_tokens for it in each)
    in_turn = (time.perf_counter() - began) / tokens
    began, group, tokens = time.perf_counter(), secrets.token_hex(8), 0
    for it in each:
        turn = model.turn(replace(it, group=group), cancel := Cancel())
        turn.prepare()
        model.scheduler.add(Job(turn.run(), Priority.WINDOW, cancel))
    while model.scheduler.jobs:
        for _, output in model.scheduler.step(Cancel()):
            if isinstance(output, Ended) and output.error:
                raise output.error
            tokens += output.generated_tokens if isinstance(output, Reply) else 0
    at_once = (time.perf_counter() - began) / tokens
    model.slots.compact()
    return 1000 * in_turn, 1000 * at_once


def score(model: LoadedModel, text: str) -> list[Logprob]:
    request = replace(asking(QUESTION, Message("assistant", text)), logprobs=ALTERNATIVES)
    job = Job(model.scoring(request, cancel := Cancel()).run(), Priority.SCORING, cancel)
    return [each for each in model.scheduler.run_alone(job) if isinstance(each, Logprob)]


def scoring(model: LoadedModel, seed: int) -> tuple[float, float]:
    """Return the seconds to score a text as a reply, and to read it as a prompt."""
    text = text_of(model, LONG, seed)
    model.forget_tokens("")
    scored = timed(lambda: score(model, text))
    model.slots.compact()
    model.forget_tokens("")
    return scored, timed(lambda: answer(model, asking(Message("user", text), tokens=1)))


def scoring_megabytes(model: LoadedModel) -> float:
    """Return how far the process's peak rises over what it holds now. This needs Linux."""

    def peak() -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    text = text_of(model, LONG, 0)
    Path("/proc/self/clear_refs").write_text("5")  # Sets the peak to the present size.
    before = peak()
    score(model, text)
    growth = (peak() - before) * 1024 / 1e6
    model.slots.compact()
    return growth


ROWS = {
    "recording": (recording, "ms a token, off and on", "at least 0.95"),
    "branch": (branching, "s, evaluated again and from the KV cache", "at least 30"),
    "versions": (versions, "ms a token, in turn and at once", "at least 1.6"),
    "scoring": (scoring, "s, scored and read", "at most 2"),
}


def measure(name: str, rounds: dict[str, int]) -> None:
    with loading(name, ENGINE) as model:
        print(f"{model.info.name}, {model.table.vocabulary.size:,} tokens in its vocabulary")
        answer(model, asking(QUESTION, tokens=8))
        print(f"  scoring takes {scoring_megabytes(model):.0f} MB more (under 300)", flush=True)
        for row, count in rounds.items():
            work, units, target = ROWS[row]
            pairs = [work(model, seed) for seed in range(1, count + 1)]
            figures = " and ".join(spread(each, 3) for each in zip(*pairs, strict=True))
            ratio = spread([first / second for first, second in pairs], 2)
            print(f"  {row:9} {figures} {units}; ratio {ratio} ({target})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS[:1])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--vocabulary", type=Path, help="llama.cpp's ggml-vocab-llama-bpe.gguf")
    parser.add_argument("--shape", choices=shaped_models.SHAPES, default="1b")
    arguments = parser.parse_args()
    print(machine())
    rounds = arguments.rounds
    for each in arguments.models:  # Recording costs so little that noise hides it in few rounds.
        measure(each, dict.fromkeys(ROWS, rounds) | {"recording": 5 * rounds})
    if arguments.vocabulary:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"{arguments.shape}.gguf"
            shaped_models.write(path, shaped_models.SHAPES[arguments.shape], arguments.vocabulary)
            measure(str(path), {"recording": 2 * rounds, "scoring": 1})


if __name__ == "__main__":
    main()
