"""Choosing what `./run` builds the engine for, from the GPU and the tools that it finds."""

import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from engine_build import CUDA_FLAGS, VULKAN_FLAGS, VULKAN_TOOLS, engine_wheel
from steps import SetupError, say

# Run by its path, since the package around it needs libraries that are not installed yet.
_CARDS = Path(__file__).resolve().parent.parent / "backend/fireside/native/graphics_cards.py"
_SYSTEM = Path("/usr")
# In containers and under WSL, the card is not on the PCI bus.
_NVIDIA_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so")


class Choice(TypedDict):
    """The GPU backends to try, best first, and what to tell a user who has a GPU and no tools."""

    backends: list[str]
    advice: str


def cpu_only() -> Choice:
    return {"backends": [], "advice": ""}


def choose(before: Choice) -> Choice:
    """Choose for this computer. A backend chosen `before` stays if its tools are out of sight."""
    makers = _makers()
    backends = []
    if "NVIDIA" in makers and ("CUDA" in before["backends"] or _nvcc()):
        backends.append("CUDA")
    if makers and ("Vulkan" in before["backends"] or _has_vulkan_tools()):
        backends.append("Vulkan")
    advice = ""
    if makers and not backends:
        advice = f"This computer has an {makers[0]} GPU, but not the tools to build for it. "
        advice += VULKAN_TOOLS + (" The CUDA toolkit will do too." if "NVIDIA" in makers else "")
    return {"backends": backends, "advice": advice}


def chosen_wheel(pip: Sequence[str | Path], root: Path, cmake_args: str, choice: Choice) -> Path:
    """Return the engine for the first of the chosen backends that builds, or else for the CPU."""
    if cmake_args:
        say(f"The engine is for your CMAKE_ARGS: {cmake_args}")
        return engine_wheel(pip, root, cmake_args)
    for backend in choice["backends"]:
        say(f"The engine is for your GPU, with {backend}.")
        try:
            flags = _cuda_flags() if backend == "CUDA" else VULKAN_FLAGS
            return engine_wheel(pip, root, flags, portable=True)
        except SetupError as error:
            say(f"{error}\nThe {backend} build failed. To try it again, delete {root / '.venv'}.")
    say(f"The engine is for {'the GPU, with Metal' if sys.platform == 'darwin' else 'the CPU'}.")
    if choice["advice"]:
        say(choice["advice"])
    return engine_wheel(pip, root, "")


def _makers() -> list[str]:
    makers: list[str] = runpy.run_path(str(_CARDS))["makers"]()
    if "NVIDIA" not in makers and any(map(os.path.exists, _NVIDIA_FILES)):
        makers.insert(0, "NVIDIA")
    return makers


def _nvcc() -> Path | None:
    toolkit = Path(os.environ.get("CUDA_PATH") or _SYSTEM / "local/cuda")
    found = shutil.which(os.environ.get("CUDACXX") or "nvcc")
    found = found or shutil.which("nvcc", path=toolkit / "bin")
    return Path(found).resolve() if found else None


def _cuda_flags() -> str:
    """Build for the cards that are here. For every kind of card, it takes many times as long."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        capabilities = subprocess.check_output(query, text=True).replace(".", "").split()
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupError("NVIDIA's driver is not running: nvidia-smi found no card.") from error
    flags = f"{CUDA_FLAGS} -DCMAKE_CUDA_ARCHITECTURES={';'.join(sorted(set(capabilities)))}"
    if sys.platform == "linux" and (nvcc := _nvcc()):
        flags += f" -DCMAKE_CUDA_COMPILER={nvcc}"  # It may not be on the path.
    return flags


def _has_vulkan_tools() -> bool:
    prefix = Path(os.environ.get("VULKAN_SDK") or _SYSTEM)
    has_compiler = shutil.which("glslc") or shutil.which("glslc", path=prefix / "bin")
    with suppress(OSError):
        # llama.cpp uses this extension, which came with version 1.3.272 of the headers.
        is_recent = (
            b"VK_EXT_layer_settings" in (prefix / "include/vulkan/vulkan_core.h").read_bytes()
        )
        return bool(has_compiler and is_recent and any(prefix.glob("include/spirv*")))
    return False
