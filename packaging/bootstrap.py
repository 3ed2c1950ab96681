"""What `./run`, `./test` and `packaging/bundle` do: prepare `.venv`, then use it.

Needs only the standard library.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import engine_choice
import qt_libraries
from steps import SetupError, run_step, say

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "fireside.json"
RECIPE = ("pyproject.toml", "packaging/lean.cmake")
CHECKS = {
    "Lint": ["ruff", "check"],
    "Format": ["ruff", "format", "--check"],
    "Types": ["mypy"],
    "Layers": ["lint-imports"],
    "Tests": ["pytest"],
}


def main(mode: str, arguments: list[str]) -> int:
    if mode != "run" or not arguments or arguments[0].lower().endswith(".gguf"):
        qt_libraries.provide(needs_display=mode != "test")
    prepare(testing=mode != "run")
    if mode == "test":
        os.environ["FIRESIDE_NO_GPU"] = "1"  # The tests expect the CPU, whatever ./run has built.
        return check({"Tests": ["pytest", *arguments]} if arguments else CHECKS)
    if mode == "bundle":
        return subprocess.call([PYTHON, ROOT / "packaging" / "bundle_build.py", *arguments])
    command = [str(PYTHON), "-P", "-m", "fireside_gui", *arguments]
    if os.name != "nt":
        os.execv(command[0], command)
    return subprocess.call(command)


def prepare(testing: bool) -> None:
    """Bring the environment up to date. When it is, this takes no noticeable time."""
    before = json.loads(STAMP.read_text()) if STAMP.exists() and PYTHON.exists() else {}
    cmake_args = os.environ.get("CMAKE_ARGS", before.get("cmake_args", ""))
    gpu = before.get("gpu", engine_choice.cpu_only())
    if not testing:  # The tests need no GPU, and should not wait for its build.
        gpu = engine_choice.cpu_only() if cmake_args else engine_choice.choose(gpu)
    wanted: dict[str, Any] = {
        "root": str(ROOT),
        "project": hashlib.sha256(b"".join((ROOT / it).read_bytes() for it in RECIPE)).hexdigest(),
        "cmake_args": cmake_args,
        "gpu": gpu,
        "testing": testing or before.get("testing", False),
    }
    if wanted == before:
        return
    if before.get("root") != wanted["root"]:  # New, half made, or moved with its folder.
        shutil.rmtree(VENV, ignore_errors=True)
        advice = "On Debian and Ubuntu, install python3-venv."
        run_step("Creating .venv", [sys.executable, "-m", "venv", VENV], advice=advice)
    pip: list[str | Path] = [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    wheel = engine_choice.chosen_wheel(pip, ROOT, cmake_args, gpu)
    run_step("Installing the engine", [*pip, "install", "--no-deps", "--force-reinstall", wheel])
    project = f"{ROOT}[dev]" if wanted["testing"] else ROOT
    run_step("Installing Fireside and its libraries", [*pip, "install", "--editable", project])
    STAMP.write_text(json.dumps(wanted))


def check(checks: dict[str, list[str]]) -> int:
    failed = []
    for name, (program, *arguments) in checks.items():
        say(f"== {name}")
        if subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
            failed.append(name)
    if failed:
        say(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
