"""Tool calls, beside llama-server, on the Berkeley Function Calling Leaderboard. Linux only."""

import argparse
import hashlib
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from harness import machine, spread
from peers_contestants import FiresideServer, LlamaServer, Server
from tools_cases import Case, Json, held_out, sample
from tools_replies import Streamed, stream
from tools_report import OURS, Replies, report

import fireside
from fireside.models.locate import locate
from fireside.native import cpu
from fireside.values.events import ignore_progress

WITH_TOOLS, SAME_PROMPT = "llama-server", "llama-server, same prompt"
CONTESTANTS = {"fireside": OURS, "llama-server": WITH_TOOLS, "same-prompt": SAME_PROMPT}
MOST_TOKENS, MOST_TOKENS_IN_PARALLEL = 160, 480
RESTART_TOOLS = 20
# Its store of old prompts would fill 8 GB with cases that never come again.
_LLAMA_FLAGS = ("--jinja", "--parallel", "1", "--cache-ram", "0")


class Contest:
    def __init__(self, options: argparse.Namespace, cases: Sequence[Case], home: Path) -> None:
        self._options, self._cases, self._home = options, cases, home
        self._names = [CONTESTANTS[each] for each in options.contestants]
        self._model = locate(options.model, fireside.Cancel(), ignore_progress)
        with fireside.load(self._model) as model:
            self._prompts = {
                it.id: model.prompt([fireside.Message(**m) for m in it.messages], tools=it.tools)
                for it in cases
            }

    def answer(self, results: Path) -> None:
        """Add the replies that `results` lacks. The contestants take turns, case by case."""
        done = self.stored(results)
        with ExitStack() as stack, results.open("a") as file:
            servers: dict[str, Server] = {}
            for case in self._cases:
                for name in (each for each in self._names if case.id not in done.get(each, ())):
                    if name not in servers:
                        servers[name] = stack.enter_context(self._running(name))
                    reply = stream(servers[name].url, self._body(name, case))
                    line = {"key": self._key(name, case), "contestant": name, "case": case.id}
                    print(json.dumps(line | {"reply": asdict(reply)}), file=file, flush=True)
                    print(f"{case.id}, {name}: {reply.seconds:.1f} s", file=sys.stderr)

    def stored(self, results: Path) -> Replies:
        lines = map(json.loads, results.read_text().splitlines() if results.exists() else ())
        by_key = {each["key"]: Streamed(**each["reply"]) for each in lines}
        replies = {
            name: {
                it.id: by_key[key] for it in self._cases if (key := self._key(name, it)) in by_key
            }
            for name in CONTESTANTS.values()
        }
        return {name: own for name, own in replies.items() if own}

    def restarts(self) -> Iterator[str]:
        """Each has the first case, and is then started anew for each of the others."""
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in self._names}
        first, *others = self._cases
        for case in self._cases:
            for name in self._names:
                began = time.perf_counter()
                with self._running(name) as server:
                    reply = stream(server.url, self._body(name, case))
                    in_all = time.perf_counter() - began
                print(f"{case.id}, {name}: {reply}", file=sys.stderr)
                if case is not first and any(reply.read()[0]):
                    times[name].append((reply.seconds, in_all))
        yield f"{RESTART_TOOLS} tools, {len(self._prompts[first.id].tokens):,} tokens of prompt"
        for name, pairs in times.items():
            yield f"{name}: a finished call in {len(pairs)} of {len(others)} rounds"
            for at, start in enumerate(("request", "launch") if pairs else ()):
                own, ours = ([each[at] for each in it] for it in (pairs, times.get(OURS, ())))
                ratio = statistics.median(own) / statistics.median(ours or own)
                against = f", {ratio:.1f} times Fireside's" if ours and name != OURS else ""
                yield f"  from the {start}: {spread(own, 2)} s{against}"

    @contextmanager
    def _running(self, name: str) -> Iterator[Server]:
        options = self._options
        common = (name, self._model, options.threads, self._home)
        server = (
            FiresideServer(*common)
            if name == OURS
            else LlamaServer(options.llama_server, _LLAMA_FLAGS, *common)
        )
        server.start()
        try:
            yield server
        finally:
            server.stop()

    def _body(self, name: str, case: Case) -> Json:
        limit = {"max_tokens": MOST_TOKENS_IN_PARALLEL if case.set == "parallel" else MOST_TOKENS}
        if name == SAME_PROMPT:
            return {"prompt": self._prompts[case.id].tokens, **limit}
        tools = [each.as_json() for each in case.tools]
        return {"messages": case.messages, "tools": tools, "parallel_tool_calls": True, **limit}

    def _key(self, name: str, case: Case) -> str:
        """A stored reply counts only for the same file, request and prompt."""
        prompt = "" if name == WITH_TOOLS else self._prompts[case.id].text
        asked = json.dumps([name, case.id, self._model.name, self._body(name, case), prompt])
        return hashlib.sha256(asked.encode()).hexdigest()[:16]


def with_many_tools(folder: Path, questions: int) -> list[Case]:
    """Return different questions that all have the same tools."""
    by_tool = {each.tools[0].name: each for each in held_out(folder, "simple_python")}
    cases = list(by_tool.values())[:RESTART_TOOLS]
    tools = tuple(each.tools[0] for each in cases)
    return [replace(each, tools=tools) for each in cases[:questions]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder bfcl_eval/data of BFCL")
    add("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    add("--llama-server", type=Path, default="llama-server", help="the program")
    add("--contestants", nargs="*", choices=CONTESTANTS, default=[*CONTESTANTS], help="or none")
    add("--threads", type=int, default=cpu.usable_cores())
    add("--cases", type=int, default=50, help="from each set")
    task = parser.add_mutually_exclusive_group(required=True).add_argument
    task("--results", type=Path, help="score calls: add what this file lacks, and report on it")
    task("--restarts", type=int, help="time a call after so many restarts")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as home:
        if options.results:
            cases = sample(options.data, options.cases)
            contest = Contest(options, cases, Path(home))
            contest.answer(options.results)
            print(*report(cases, contest.stored(options.results)), sep="\n")
        else:
            cases = with_many_tools(options.data, options.restarts + 1)
            print(*Contest(options, cases, Path(home)).restarts(), sep="\n")


if __name__ == "__main__":
    main()
