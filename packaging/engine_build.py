"""Compiling llama.cpp once, and keeping the wheel for every checkout."""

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

CUDA_FLAGS, VULKAN_FLAGS = "-DGGML_CUDA=ON", "-DGGML_VULKAN=ON"
VULKAN_TOOLS = (
    "Install the Vulkan SDK and set VULKAN_SDK, or on Debian 13, Ubuntu 24.04 and later: "
    "sudo apt install glslc libvulkan-dev spirv-headers."
)


def engine_wheel(
    pip: Sequence[str | Path], root: Path, cmake_args: str, *, portable: bool = False
) -> Path:
    """Return a wheel of llama-cpp-python for these build flags, compiling it if none is cached."""
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    [requirement] = (each for each in project["dependencies"] if each.startswith("llama-cpp"))
    files = ["lean.cmake", *(["portable.cmake"] if portable else [])]
    if portable and CUDA_FLAGS in cmake_args:
        files.append("cuda.cmake")
    settings = "".join((root / "packaging" / name).read_text() for name in files)
    recipe = "\n".join([requirement, cmake_args, settings, _machine(portable)])
    folder = _cache_folder() / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if not any(folder.glob("*.whl")):
        _compile(pip, requirement, settings, cmake_args, folder)
    return next(folder.glob("*.whl"))


def _compile(
    pip: Sequence[str | Path], requirement: str, settings: str, cmake_args: str, folder: Path
) -> None:
    compilers = (os.environ.get("CXX", "c++").split()[0], "g++", "clang++")
    if os.name != "nt" and not any(map(shutil.which, compilers)):
        raise SetupError("Fireside needs a C++ compiler to build its engine. Install g++ or clang.")
    # Not in the checkout, because CMAKE_ARGS is split at any space in a path.
    with tempfile.TemporaryDirectory() as scratch:
        include = Path(scratch, "settings.cmake")
        include.write_text(settings)
        flags = f"-DCMAKE_PROJECT_INCLUDE={include.as_posix()} {cmake_args}"
        # pip's own cache knows nothing of these flags, and could return another build.
        options = ["--verbose", "--no-deps", "--no-cache-dir", "--no-binary", "llama-cpp-python"]
        duration = "up to half an hour" if "ALL_VARIANTS" in settings else "a few minutes"
        run_step(
            f"Compiling llama.cpp. It takes {duration}, and is done once",
            [*pip, "wheel", *options, "--wheel-dir", scratch, requirement],
            environment=os.environ | {"CMAKE_ARGS": flags},
            advice=f"Are its tools there? {VULKAN_TOOLS}" if VULKAN_FLAGS in cmake_args else "",
        )
        wheel = next(Path(scratch).glob("*.whl"))
        folder.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(wheel, folder / "unfinished")).replace(folder / wheel.name)


def _machine(portable: bool) -> str:
    """Describe what a build is tied to. A native one uses every instruction that this CPU has."""
    system = f"{sys.platform} {platform.machine()} {platform.libc_ver()}"
    if portable:
        return system
    cpu_info = Path("/proc/cpuinfo")
    text = cpu_info.read_text() if cpu_info.exists() else ""
    features = re.search(r"^(flags|Features).*", text, re.MULTILINE)
    cpu = features[0] if features else platform.processor()
    return f"{system} {cpu}"


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "fireside-build"
