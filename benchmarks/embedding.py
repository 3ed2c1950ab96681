"""Embedding against llama-server on the same model, and what it costs a reply in the background."""

import argparse
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx2
import numpy as np
from harness import machine, prose, spread
from peers_contestants import LlamaServer

import fireside
from fireside.embedding.background import BackgroundEmbedder
from fireside.embedding.choice import SUGGESTED
from fireside.embedding.embedder import Embedder, Vectors
from fireside.engine.worker import Worker
from fireside.models.locate import locate
from fireside.native import cpu
from fireside.serving.served_models import ServedModels
from fireside.serving.server import Server
from fireside.values.cancel import Cancel
from fireside.values.events import ignore_progress
from fireside.values.listening import Listening

WORKLOADS = {
    "32 passages": [prose(28, seed) for seed in range(32)],
    "128 sentences": [prose(2, seed) for seed in range(128)],
}
Embed = Callable[[list[str]], Vectors]


def against_llama_server(model: Path, program: Path, rounds: int = 5) -> Iterator[str]:
    """Yield a line for each workload. Both sides run on the CPU, with the same threads."""
    flags = ("--embeddings", "--device", "none")
    peer = LlamaServer(program, flags, "llama-server", model, cpu.usable_cores(), Path())
    with ExitStack() as stack:
        peer.start()
        stack.callback(peer.stop)
        embedder = stack.enter_context(closing(Embedder(model)))
        served = ServedModels(stack.enter_context(closing(Worker(lambda *_: None))))
        served.embeddings.load_default(model)
        server = stack.enter_context(closing(Server(served, Listening(port=0), "")))
        server.start()
        http = stack.enter_context(httpx2.Client(timeout=900, trust_env=False))
        contestants: dict[str, Embed] = {
            "llama-server": _client(http, f"{peer.url}/v1"),
            "library": lambda texts: embedder.embed(texts, None, Cancel()),
            "server": _client(http, server.url),
        }
        for name, texts in WORKLOADS.items():
            tokens = sum(len(each.tokens) for each in embedder.tokenize(texts, None, Cancel()))
            yield f"{name} of {tokens // len(texts)} tokens: " + _race(
                contestants, texts, tokens, rounds
            )


def beside_a_reply(model: Path, chat_model: str, rounds: int) -> str:
    """Return a reply's speed while passages are embedded, as a share of its speed alone."""
    sampling, texts = fireside.Sampling(max_tokens=128, seed=1), WORKLOADS["32 passages"]

    def keep_embedding(cancel: Cancel) -> None:
        with suppress(fireside.CancelledError):
            while True:
                embedder.embed(texts, "passage", cancel)

    def speed() -> float:
        return chat.reply("Tell a long story.", sampling=sampling).tokens_per_second

    shares = []
    with fireside.load(chat_model) as chat, closing(BackgroundEmbedder(model)) as embedder:
        speed()
        for _ in range(rounds):
            embedder.embed(texts[:1], "passage", Cancel())  # This starts its process.
            alone, cancel = speed(), Cancel()
            thread = threading.Thread(target=keep_embedding, args=(cancel,))
            thread.start()
            shares.append(speed() / alone)
            cancel.set()
            thread.join()
    return f"A reply beside background embedding, as a share of its speed: {spread(shares, 2)}"


def _client(http: httpx2.Client, url: str) -> Embed:
    def embed(texts: list[str]) -> Vectors:
        response = http.post(f"{url}/embeddings", json={"input": texts}).raise_for_status()
        return np.array([each["embedding"] for each in response.json()["data"]], np.float32)

    return embed


def _race(contestants: dict[str, Embed], texts: list[str], tokens: int, rounds: int) -> str:
    theirs, *ours = (embed(texts) for embed in contestants.values())  # This warms them up, too.
    cosine = min((theirs * each).sum(axis=1).min() for each in ours)
    speeds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, embed in contestants.items():
            began = time.perf_counter()
            embed(texts)
            speeds[name].append(tokens / (time.perf_counter() - began))
    baseline = speeds.pop("llama-server")
    shares = (f"{name} {spread(list(np.divide(it, baseline)), 2)}" for name, it in speeds.items())
    return (
        f"llama-server {spread(baseline, 0)} tokens/s; as a share of that, {', '.join(shares)}; "
        f"lowest cosine between them {cosine:.4f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default=SUGGESTED.repository)
    on_path = shutil.which("llama-server")
    add("--llama-server", default=on_path, required=not on_path, help="built from the same source")
    add("--chat-model", help="also time its reply beside background embedding")
    add("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    path = locate(arguments.model, Cancel(), ignore_progress)
    print(machine())
    for line in against_llama_server(path, Path(arguments.llama_server), arguments.rounds):
        print(line, flush=True)
    if arguments.chat_model:
        print(beside_a_reply(path, arguments.chat_model, arguments.rounds))
