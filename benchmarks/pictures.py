"""Waiting for a reply about a picture, beside llama-server, and what pictures cost text."""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import gguf
import PIL.Image
import PIL.ImageDraw
from harness import loading, machine, prose, spread
from peers_contestants import Contestant, LlamaServer, Scripted
from peers_protocol import Ask
from peers_window import paste
from window_driver import WindowDriver

from fireside import Cancel, Engine
from fireside.native import cpu

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTIONS = ("What colours are in this picture?", "Which shape is largest?", "Is any of it red?")
_WINDOW = Path(__file__).resolve().with_name("peers_window.py")
_SCREEN = 1280, 720


class Setup:
    """Copies of the model, with its projector and without, and pictures that nothing has seen."""

    def __init__(self, source: str, longest_edge: int, folder: Path) -> None:
        with loading(source) as loaded:
            model, projector = loaded.info.path, loaded.info.projector
        if projector is None:
            raise SystemExit(f"{source} cannot see.")
        self.folder, self._seeds = folder, itertools.count()
        self.seeing, self.blind = (folder / each / model.name for each in ("seeing", "blind"))
        for each in (self.seeing, self.blind):
            each.parent.mkdir()
            shutil.copy(model, each)
        self.projector = Path(shutil.copy(projector, self.seeing.parent))
        field = gguf.GGUFReader(self.projector, "r+").get_field("clip.vision.preproc_image_size")
        if field and longest_edge:
            field.parts[-1][0] = longest_edge

    def window(self, name: str, model: Path) -> Scripted:
        return Scripted(_WINDOW, name, model, cpu.usable_cores(), self.folder / "homes" / name)

    def picture(self) -> str:
        chance = random.Random(seed := next(self._seeds))
        picture = PIL.Image.new("RGB", _SCREEN, "white")
        for _ in range(8):
            (left, right), (top, bottom) = (sorted(chance.sample(range(it), 2)) for it in _SCREEN)
            PIL.ImageDraw.Draw(picture).ellipse((left, top, right, bottom), (*chance.randbytes(3),))
        picture.save(path := self.folder / f"{seed}.png")
        return str(path)


@contextmanager
def running(contestant: Contestant) -> Iterator[Contestant]:
    contestant.start()
    try:
        yield contestant
    finally:
        contestant.stop()


def first_token(contestant: Contestant, ask: Ask) -> float:
    answer = contestant.ask(ask)
    if not answer.text:
        raise SystemExit(f"{contestant.name} gave no reply.")
    return answer.first


def compare(setup: Setup, program: Path, rounds: int) -> None:
    ours = setup.window("Fireside", setup.seeing)
    flags, shared = ("--mmproj", str(setup.projector)), (cpu.usable_cores(), setup.folder)
    peer = LlamaServer(program, flags, "llama-server", setup.seeing, *shared)
    waits = defaultdict[str, list[tuple[float, float]]](list)
    for number in range(rounds):
        cold, seconds = Ask([], QUESTIONS[0], 4, pictures=[setup.picture()]), {}
        for each in (ours, peer) if number % 2 else (peer, ours):
            with running(each):
                seconds[each] = first_token(each, cold)
        waits["a picture and a question, sent cold"].append((seconds[ours], seconds[peer]))
        typed = replace(cold, pictures=[setup.picture()], pause=0, typing_seconds=seconds[peer])
        with running(ours):  # The peer begins at Enter, however the question was written.
            waits["pasted, then typed"].append((first_token(ours, typed), seconds[peer]))

    chat = [text for at, question in enumerate(QUESTIONS) for text in (question, prose(2, at))]
    pictures = [setup.picture() for _ in QUESTIONS]
    with running(ours):  # The peer keeps nothing over a restart.
        ours.ask(Ask(chat, "Hello.", 1, pictures=pictures))
    for number in range(rounds):
        question = f"What is in picture {number + 1}, and how does it differ from the others?"
        ask = Ask(chat, question, 4, pictures=pictures, is_just_opened=True)
        for each in (ours, peer):
            with running(each):
                seconds[each] = first_token(each, ask)
        waits["three pictures, after a restart"].append((seconds[ours], seconds[peer]))
    print("| Wait for the first token | Fireside, s | llama-server, s | Times sooner |")
    for row, pairs in waits.items():
        own, theirs = zip(*pairs, strict=True)
        ratios = spread([b / a for a, b in pairs], 2)
        print(f"| {row} | {spread(own, 2)} | {spread(theirs, 2)} | {ratios} |", flush=True)


def text_only(setup: Setup, rounds: int) -> None:
    windows = [setup.window("with", setup.seeing), setup.window("without", setup.blind)]
    figures = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
    for each in windows:  # The first start makes the data folder.
        each.start()
        each.stop()
    with loading(str(setup.blind), Engine(cache=False)) as counter:
        for number in range(rounds):
            ask = Ask([], f"{prose(12, number)} Go on with this story.", 48)
            for each in windows[:: -1 if number % 2 else 1]:
                began = time.perf_counter()
                with running(each):
                    started, answer = time.perf_counter() - began, each.ask(ask)
                rate = (counter.count(answer.text, Cancel()) - 1) / (answer.last - answer.first)
                figures["from launch to a loaded model, s"][each.name].append(started)
                figures["the first token, s"][each.name].append(answer.first)
                figures["tokens/s"][each.name].append(rate)
                figures["peak memory, MB"][each.name].append(each.peak_bytes / 1e6)
    print("| A chat of text | With a projector | Without |")
    for row, sides in figures.items():
        print(f"| {row} | {spread(sides['with'], 2)} | {spread(sides['without'], 2)} |", flush=True)


def stop(setup: Setup, rounds: int) -> None:
    def is_encoding() -> bool:
        run = window.chat.run
        return bool(run and run.progress and run.progress.stage == "encode")

    moment, stops = random.Random(0).uniform, []
    with WindowDriver(setup.seeing, {"max_tokens": 1}) as window:
        for _ in range(4 * rounds):
            window.new_chat()
            paste(window.window, Path(setup.picture()))
            window.send(QUESTIONS[0])
            window.wait_until(lambda: is_encoding() or len(window.chat.branch.nodes) > 1)
            window.pause(moment(0.05, 1.5))
            if is_encoding():
                stops.append(window.stop() * 1000)
            window.wait_until(lambda: not window.chat.is_working)
    outcome = f"{spread(stops)} ms, {len(stops)} stops" if stops else "too quick to be stopped"
    print(f"Stop during encoding: {outcome}", flush=True)


if __name__ == "__main__":
    parts = ["compare", "text", "stop"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=MODEL)
    parser.add_argument("--llama-server", type=Path, help="built from the same source")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--longest-edge", type=int, default=512, help="to scale pictures to; 0 is the projector's"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if "compare" in options.only and not options.llama_server:
        sys.exit("The comparison needs --llama-server.")
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        files = Setup(options.model, options.longest_edge, Path(temporary))
        if "compare" in options.only:
            compare(files, options.llama_server, options.rounds)
        if "text" in options.only:
            text_only(files, options.rounds)
        if "stop" in options.only:
            stop(files, options.rounds)
