"""The bundle in dist/: its size, its time to a usable window, and its engine against ours."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import MODELS, machine, spread

import fireside
from fireside.values.wording import size

DIST = Path(__file__).parents[1] / "dist"
PROGRAMS = {
    "bundle": [str(DIST / "Fireside" / "fireside")],
    "source": [sys.executable, "-m", "fireside_gui"],
}


def seconds_to_window(program: list[str], home: str) -> float:
    """The journal says "run" once the window has been painted and is taking input."""
    began, journal = time.perf_counter(), Path(home, "running.log")
    with subprocess.Popen(program, env=os.environ | {"FIRESIDE_HOME": home}) as process:
        while not (journal.exists() and b'"run"' in journal.read_bytes()):
            if process.poll() is not None:
                raise SystemExit("The window did not open.")
            time.sleep(0.005)
        elapsed = time.perf_counter() - began
        process.terminate()
    return elapsed


def tokens_per_second(program: list[str], model: Path) -> float:
    flags = ["--json", "--no-cache", "--temperature", "0", "--max-tokens", "96"]
    command = [*program, "run", str(model), "Write a long story about a lighthouse keeper.", *flags]
    return float(json.loads(subprocess.check_output(command))["tokens_per_second"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = range(parser.parse_args().rounds)
    print(machine())
    files = [path for path in (DIST / "Fireside").rglob("*") if not path.is_symlink()]
    print(f"unpacked: {size(sum(path.stat().st_size for path in files))}")
    for archive in filter(Path.is_file, DIST.iterdir()):
        print(f"{archive.name}: {size(archive.stat().st_size)}")
    with tempfile.TemporaryDirectory() as folder:
        starts = [[seconds_to_window(each, folder) for each in PROGRAMS.values()] for _ in rounds]
    for name, times in zip(PROGRAMS, zip(*starts, strict=True), strict=True):
        print(f"to a usable window, {name}: {spread(times, 2)} s")
    for source in MODELS:
        path = fireside.pull(source)
        pairs = [[tokens_per_second(each, path) for each in PROGRAMS.values()] for _ in rounds]
        print(f"{source}: {spread([ours / native for ours, native in pairs], 2)} of native")
