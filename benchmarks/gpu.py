"""Fireside beside llama-server on one GPU, and a sweep for the GPU's defaults. Linux only.

It writes 22 GB of stand-in models at the first run, and prints Markdown. The programs run one
after the other, so each has the whole GPU.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import gpu_sweep
import llama_cpp
import platformdirs
import shaped_models
from concurrency import total_rate
from gpu_memory import free_bytes, leaving_free
from harness import machine, spread
from peers_contestants import Contestant, LlamaServer, Scripted
from peers_protocol import CONTEXT, Ask
from peers_texts import Texts
from server import serving
from window_driver import WindowDriver

from fireside.native import runtime
from fireside.values.wording import size

PARTS = ("dense", "experts", "clients", "sweep")
CLIENTS = 8
LEFT_FREE = 8 << 30
_REHEARSAL_HOLDS = 1 << 26
_SOFTWARE = re.compile("llvmpipe|lavapipe|swiftshader", re.IGNORECASE)
_HEADING = (
    "| Measure, in tokens/s | Fireside | llama-server | Ratio | Target | Met |\n"
    "| --- | --- | --- | --- | --- | --- |"
)
_REHEARSAL = "**A rehearsal with a toy model. These are not GPU figures.**"


@dataclass(frozen=True)
class Workload:
    dense: str
    experts: str
    prompt_tokens: int
    reply_tokens: int


FULL, TOY = Workload("8b", "30b-a3b", 2000, 256), Workload("toy", "toy", 200, 16)


class Contest:
    """Each part yields rows of the table."""

    def __init__(self, arguments: argparse.Namespace, device: str, home: Path) -> None:
        self._arguments, self._device, self._home = arguments, device, home
        self._work, self._rounds = TOY if arguments.rehearse else FULL, arguments.rounds
        self._tokenizer = llama_cpp.Llama(str(arguments.vocabulary), vocab_only=True, verbose=False)
        self._texts = Texts(self._count, seed=2026)
        self._not_on_gpu: list[str] = []

    def dense(self) -> Iterator[str]:
        yield from self._through_window(self._model(self._work.dense), "", target=0.97)

    def experts(self) -> Iterator[str]:
        model, is_rehearsal = self._model(self._work.experts), self._arguments.rehearse
        wanted = free_bytes(self._device) - _REHEARSAL_HOLDS if is_rehearsal else LEFT_FREE
        with leaving_free(self._device, wanted):
            free = f" with {size(free_bytes(self._device))} free"
            yield from self._through_window(model, free, target=1.0)

    def clients(self) -> Iterator[str]:
        def rates(url: str) -> list[float]:
            firsts = range(0, CLIENTS * (self._rounds + 1), CLIENTS)
            return [total_rate(url, [*range(first, first + CLIENTS)]) for first in firsts][1:]

        model, flags = self._model(self._work.dense), ("--parallel", str(CLIENTS))
        free = free_bytes(self._device)
        with serving(str(model), *flags, "--context", str(CONTEXT)) as (client, _):
            self._note_placement("Fireside", model, free)
            ours = rates(str(client.base_url))
        with self._running(peer := self._peer(model, *flags, "-c", str(CONTEXT))):
            theirs = rates(f"{peer.url}/v1")
        yield self._row(f"{model.stem}, {CLIENTS} clients", ours, theirs, target=0.9)
        self._not_on_gpu.clear()

    def sweep(self) -> Iterator[str]:
        work, model = self._work, self._model(self._work.dense)
        with WindowDriver(model, {"seed": 1}) as window:
            info = window.window.state.models.info
            if not (self._arguments.rehearse or (info and info.gpu)):
                raise SystemExit("The window did not load the model on the GPU.")
            yield ""
            yield from gpu_sweep.batch_sizes(
                window, self._texts, 2 * work.prompt_tokens, self._rounds
            )
            yield ""
            yield from gpu_sweep.drafts(window, self._texts, work.reply_tokens, self._rounds)

    def _through_window(self, model: Path, condition: str, target: float) -> Iterator[str]:
        """Neither program is given a setting. The first round warms each up."""
        prompt_tokens, rounds = self._work.prompt_tokens, range(self._rounds + 1)
        prompts = [Ask([], self._texts.prose(prompt_tokens), 2, seed) for seed in rounds]
        stories = [Ask([], self._texts.story(), self._work.reply_tokens, seed) for seed in rounds]
        home = Path(tempfile.mkdtemp(dir=self._home))
        window = Scripted(
            Path(__file__).resolve().with_name("peers_window.py"), "Fireside", model, 0, home
        )
        reading, decoding = [], []
        for each in (window, self._peer(model)):
            with self._running(each):
                reading.append([prompt_tokens / each.ask(ask).first for ask in prompts][1:])
                replies = [each.ask(ask) for ask in stories][1:]
            decoding.append([(self._count(it.text) - 1) / (it.last - it.first) for it in replies])
        measures = {f"reading {prompt_tokens:,} tokens": reading, "decoding": decoding}
        for measure, (ours, theirs) in measures.items():
            yield self._row(f"{model.stem}{condition}, {measure}", ours, theirs, target)
        self._not_on_gpu.clear()

    def _row(self, measure: str, ours: list[float], theirs: list[float], target: float) -> str:
        ratio = statistics.median(ours) / statistics.median(theirs)
        verdict = "yes" if ratio >= target else "no"
        if self._arguments.rehearse:
            verdict = "not a GPU figure"
        elif self._not_on_gpu:
            verdict = (
                f"not a GPU figure: {' and '.join(self._not_on_gpu)} took little of its memory"
            )
        cells = (measure, spread(ours), spread(theirs), f"{ratio:.2f}", str(target), verdict)
        return f"| {' | '.join(cells)} |"

    @contextmanager
    def _running(self, contestant: Contestant) -> Iterator[None]:
        free = free_bytes(self._device)
        contestant.start()
        try:
            self._note_placement(contestant.name, contestant.model, free)
            yield
        finally:
            contestant.stop()

    def _note_placement(self, name: str, model: Path, free_before: int) -> None:
        """Either program may fall back to the CPU, which shows in the GPU's free memory."""
        taken = free_before - free_bytes(self._device)
        if taken < min(model.stat().st_size, free_before) / 4:
            self._not_on_gpu.append(name)

    def _count(self, text: str) -> int:
        return len(self._tokenizer.tokenize(text.encode(), add_bos=False))

    def _peer(self, model: Path, *flags: str) -> LlamaServer:
        return LlamaServer(self._arguments.llama_server, flags, "llama-server", model, 0, Path())

    def _model(self, shape: str) -> Path:
        path: Path = self._arguments.shapes / f"{shape}.gguf"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shaped_models.write(path, shaped_models.SHAPES[shape], self._arguments.vocabulary)
        return path


def why_no_gpu_figures(gpus: list[runtime.Device], llama_server: Path) -> str:
    """Return an empty string only if both programs see the same one, real GPU."""
    if not gpus:
        return "Fireside's engine finds no GPU."
    if len(gpus) > 1:
        return "Leave one GPU visible, with CUDA_VISIBLE_DEVICES or GGML_VK_VISIBLE_DEVICES."
    if _SOFTWARE.search(gpus[0].description):
        return f"{gpus[0].description} is a CPU that stands in for a GPU."
    listed = subprocess.run([llama_server, "--list-devices"], capture_output=True, text=True).stdout
    if f"{gpus[0].name}: {gpus[0].description}" not in listed:
        return f"llama-server does not list {gpus[0].name}: build it with the same backend."
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--llama-server", type=Path, required=True, help="built from the same source")
    add("--vocabulary", type=Path, required=True, help="its models/ggml-vocab-llama-bpe.gguf")
    kept = platformdirs.user_cache_path("fireside-benchmarks", appauthor=False)
    add("--shapes", type=Path, default=kept, help=f"the stand-ins' folder; default: {kept}")
    add("--rounds", type=int, default=5)
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--rehearse", action="store_true", help="try every step with a toy model, on any device")
    arguments = parser.parse_args()
    arguments.shapes = arguments.shapes.absolute()
    gpus = [each for each in runtime.devices() if each.is_gpu]
    if not arguments.rehearse and (reason := why_no_gpu_figures(gpus, arguments.llama_server)):
        raise SystemExit(f"{reason} Nothing was measured; --rehearse tries the steps anyway.")
    print(machine(), *[_REHEARSAL] * arguments.rehearse, _HEADING, sep="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FIRESIDE_HOME=home):
        contest = Contest(arguments, (gpus or runtime.devices())[0].name, Path(home))
        for part in (each for each in PARTS if each in arguments.only):
            for line in getattr(contest, part)():
                print(line, flush=True)


if __name__ == "__main__":
    main()
