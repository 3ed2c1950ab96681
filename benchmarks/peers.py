"""Fireside beside llama-server, Ollama and the Llama class. Linux only."""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness import MODELS, RECORD, loading, machine
from peers_contestants import Contestant, LlamaServer, Ollama, Scripted
from peers_protocol import CONTEXT, SYSTEM, Answer, Ask
from peers_report import BASELINE, Results, chart, table
from peers_texts import Texts

from fireside import Cancel, Engine, Message, Reply, Sampling
from fireside.engine.loaded_model import LoadedModel
from fireside.native import cpu
from fireside.values.request import TurnRequest

BEST_FLAGS = ("--spec-type", "ngram-simple", "-fa", "off")
_HERE = Path(__file__).resolve().parent
Measure = Callable[[Answer], float]


class Contest:
    """`plain` is Fireside without speculation or reading ahead. It counts and compares."""

    def __init__(
        self, contestants: list[Contestant], plain: LoadedModel, rounds: int, seed: int
    ) -> None:
        self.results: Results = defaultdict(lambda: defaultdict(list))
        self._all, self._plain, self._rounds = contestants, plain, range(rounds)
        self._ours = [each for each in contestants if each.name in ("Fireside", BASELINE)]
        self._texts = Texts(self._count, seed)
        self._chat = self._texts.history(2000)
        self._greedy: list[tuple[Ask, str]] = []
        self._keys: list[float] = []

    def reopened(self) -> None:
        peers = [each for each in self._all if each not in self._ours]
        for each in self._ours:  # The others keep nothing over a restart.
            each.ask(Ask(self._chat, "Hello.", 1))
        for _ in self._rounds:
            ask = Ask(self._chat, self._texts.question(12), 8, is_just_opened=True)
            typed = replace(ask, question=self._texts.question(12), pause=0)
            for row, question, who in (
                ("reopened, pasted", ask, self._all),
                ("reopened", typed, self._ours),
            ):
                for each in who:
                    each.stop()
                    each.start()
                    self._ask(row, question, _first, [each])
        for each in peers:  # They begin at Enter, however the question was written.
            self.results["reopened"][each.name] = self.results["reopened, pasted"][each.name]

    def cold(self) -> None:
        for _ in self._rounds:
            ask = Ask(self._texts.history(2000), self._texts.question(12), 8, is_just_opened=True)
            self._ask("cold", ask, _first)

    def typed(self) -> None:
        self._prime(self._chat, self._all)
        for _ in self._rounds:
            for row, pause in (("typed, pause", 0.5), ("typed, at once", 0.0)):
                self._ask(row, Ask(self._chat, self._texts.question(100), 8, pause=pause), _first)

    def deep(self) -> None:
        self._prime(self._chat, self._all)
        for seed in range(len(self._rounds) + 2):
            self._ask("free, deep", Ask(self._chat, self._texts.story(), 64, seed), self._rate)

    def free(self) -> None:
        for seed in range(2 * len(self._rounds) + 1):
            self._ask("free, new", Ask([], self._texts.story(), 96, seed), self._rate)

    def rewrite(self) -> None:
        for number in range(2 * len(self._rounds)):
            self._ask("rewrite", Ask([], self._texts.rewrite(number), 180), self._rate)
        self.results["rewrite, best"] = {
            it: self.results["rewrite"][it] for it in ("Fireside", BASELINE, "best flags")
        }

    def record(self) -> None:
        for name in ("Maria", "Tom", "Priya", "Jonas", "Wen", "Lucy", "Omar")[
            : len(self._rounds) + 2
        ]:
            ask = Ask(
                [], f"Describe {name}, a bookshop customer, in JSON.", 200, schema=RECORD, pause=0.5
            )
            self._ask("record", ask, lambda answer: answer.last)

    def overflow(self) -> None:
        """Ollama's chat goes on from round to round, or it would find the last round's cut."""
        ollama = next(it for it in self._all if isinstance(it, Ollama))
        full = self._chat + self._texts.history(2000)
        while (room := CONTEXT - self._prompt_tokens(full)) < 12:
            del full[-2:]
        full[-1] += " " + self._texts.prose(max(1, room - 12))
        self._prime(full, [*self._ours, ollama])
        longer = list(full)
        for _ in self._rounds:
            ask = Ask(full, self._texts.question(30), 8, pause=0.5)
            self._prime(full, self._ours)
            self._ask("overflow", ask, _first, self._ours)
            self._ask("overflow", replace(ask, history=longer), _first, [ollama])
            longer += [ask.question, self._texts.prose(90)]
        self.note_memory("memory, overflow", [*self._ours, ollama])

    def note_memory(self, row: str, who: Sequence[Contestant]) -> None:
        for each in who:
            each.note_memory()
            self.results[row][each.name] = [each.peak_bytes / 1e6]

    def remarks(self) -> str:
        same = sum(self._plain_reply(ask) == text for ask, text in self._greedy)
        keys = sorted(self._keys) or [0]
        return (
            f"{same} of {len(self._greedy)} greedy replies equal the plain library's. "
            f"A key is painted {statistics.median(keys) * 1000:.0f} ms after it is due; "
            f"99% within {keys[len(keys) * 99 // 100] * 1000:.0f} ms."
        )

    def _ask(self, row: str, ask: Ask, measure: Measure, who: Sequence[Contestant] = ()) -> None:
        first = len(self.results[row]["Fireside"]) % len(self._all)  # Each has its turn to begin.
        for each in who or self._all[first:] + self._all[:first]:
            answer = each.ask(ask)
            if self._count(answer.text) > 1:  # Else there is nothing to time.
                self.results[row][each.name].append(measure(answer))
            if row == "record":
                self.results["record, length"][each.name].append(self._count(answer.text))
            if each is self._all[0] and row in ("rewrite", "typed, pause", "typed, at once"):
                self._greedy.append((ask, answer.text))
                self._keys += answer.keys

    def _prime(self, history: list[str], who: Sequence[Contestant]) -> None:
        for each in who:
            each.ask(Ask(history, "Hi", 1))

    def _rate(self, answer: Answer) -> float:
        return (self._count(answer.text) - 1) / (answer.last - answer.first)

    def _count(self, text: str) -> int:
        return self._plain.count(text, Cancel())

    def _prompt_tokens(self, history: list[str]) -> int:
        view = self._plain.view(_request(Ask(history, "Hi", 1)))
        return len(view.tokens) + view.dropped_tokens

    def _plain_reply(self, ask: Ask) -> str:
        *_, reply = self._plain.run(_request(ask), Cancel())
        assert isinstance(reply, Reply)
        return reply.text


def _first(answer: Answer) -> float:
    return answer.first


def _request(ask: Ask) -> TurnRequest:
    said = enumerate([*ask.history, ask.question])
    messages = tuple(Message("assistant" if at % 2 else "user", text) for at, text in said)
    sampling = Sampling(temperature=0, max_tokens=ask.tokens)
    return TurnRequest(messages=messages, system=SYSTEM, sampling=sampling)


def run(source: str, arguments: argparse.Namespace) -> Results:
    with ExitStack() as stack:
        plain = stack.enter_context(
            loading(source, Engine(context=CONTEXT, speculate="off", cache=False))
        )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shared = (plain.info.path, cpu.usable_cores())
        contestants: list[Contestant] = [
            Scripted(_HERE / "peers_window.py", "Fireside", *shared, folder / "fireside"),
            LlamaServer(arguments.llama_server, (), "llama-server", *shared, folder),
            LlamaServer(arguments.llama_server, BEST_FLAGS, "best flags", *shared, folder),
            Ollama(arguments.ollama, "Ollama", *shared, folder / "ollama"),
            Scripted(_HERE / "peers_llama_class.py", "Llama class", *shared, folder),
        ]
        if arguments.baseline:
            script = arguments.baseline.resolve() / "benchmarks" / "peers_window.py"
            contestants.insert(1, Scripted(script, BASELINE, *shared, folder / "baseline"))
        for each in contestants:
            each.start()
            stack.callback(each.stop)
        contest = Contest(contestants, plain, arguments.rounds, arguments.seed)
        for name in arguments.only:
            getattr(contest, name)()
            if name != "overflow":
                contest.note_memory("memory", contestants)
            print(f"{name}: done", file=sys.stderr, flush=True)
        print(f"\n{source}\n\n{table(contest.results)}\n\n{contest.remarks()}", flush=True)
    return contest.results


if __name__ == "__main__":
    parts = ["free", "rewrite", "record", "cold", "reopened", "typed", "deep", "overflow"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument(
        "--llama-server", type=Path, required=True, help="built from the same source"
    )
    parser.add_argument("--ollama", type=Path, required=True)
    parser.add_argument("--baseline", type=Path, help="a checkout of an earlier Fireside")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=2026, help="chooses the texts")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--out", type=Path, help="a folder for peers.json and peers.svg")
    options = parser.parse_args()
    print(machine())
    by_model: dict[str, Results] = {}
    for model in options.models:
        by_model[model.rpartition("/")[2]] = run(model, options)
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            (options.out / "peers.json").write_text(json.dumps(by_model, indent=1))
            (options.out / "peers.svg").write_text(chart(by_model), "utf-8")
