"""Compiling llama.cpp once for this computer, and keeping the wheel for every checkout."""

import hashlib
import os
import platform
import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from steps import SetupError, run_step


def engine_wheel(pip: Sequence[str | Path], root: Path, cmake_args: str) -> Path:
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    [requirement] = (each for each in project["dependencies"] if each.startswith("llama-cpp"))
    lean = root / "packaging" / "lean.cmake"
    recipe = "\n".join([requirement, cmake_args, lean.read_text(), _machine()])
    folder = _cache_folder() / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if not any(folder.glob("*.whl")):
        _compile(pip, requirement, lean, cmake_args, folder)
    return next(folder.glob("*.whl"))


def _compile(
    pip: Sequence[str | Path], requirement: str, lean: Path, cmake_args: str, folder: Path
) -> None:
    compilers = (os.environ.get("CXX", "c++").split()[0], "g++", "clang++")
    if os.name != "nt" and not any(map(shutil.which, compilers)):
        raise SetupError("Fireside needs a C++ compiler to build its engine. Install g++ or clang.")
    # Copied, because CMAKE_ARGS is split at any space in the checkout's path.
    with tempfile.TemporaryDirectory() as scratch:
        include = Path(shutil.copy(lean, scratch)).as_posix()
        flags = f"-DCMAKE_PROJECT_INCLUDE={include} -DLLAVA_BUILD=OFF {cmake_args}"
        # pip's own cache knows nothing of these flags, and could return another build.
        options = ["--verbose", "--no-deps", "--no-cache-dir", "--no-binary", "llama-cpp-python"]
        run_step(
            "Compiling llama.cpp for this computer. It takes a few minutes, and is done once",
            [*pip, "wheel", *options, "--wheel-dir", scratch, requirement],
            environment=os.environ | {"CMAKE_ARGS": flags},
        )
        wheel = next(Path(scratch).glob("*.whl"))
        folder.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(wheel, folder / "unfinished")).replace(folder / wheel.name)


def _machine() -> str:
    """Describe what the build is tied to: it uses every instruction that this CPU has."""
    cpu_info = Path("/proc/cpuinfo")
    text = cpu_info.read_text() if cpu_info.exists() else ""
    features = re.search(r"^(flags|Features).*", text, re.MULTILINE)
    cpu = features[0] if features else platform.processor()
    return f"{sys.platform} {platform.machine()} {platform.libc_ver()} {cpu}"


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "fireside-build"
