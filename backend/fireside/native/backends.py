"""The files that hold llama.cpp's backends: one for each kind of GPU and generation of CPU."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = re.compile(r"(?:lib)?ggml-(?P<kind>[a-z]+)(?:-(?P<variant>[\w.]+))?\.(?:so|dll|dylib)")
_GPU_KINDS = ("cuda", "hip", "metal", "musa", "opencl", "sycl", "vulkan")
_HIDING_GPUS = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "GGML_DISABLE_VULKAN": "1",
    "GGML_METAL_DEVICES": "0",
}


def gpu_files(folder: Path) -> list[Path]:
    return _files(folder, _GPU_KINDS)


def best_cpu_file(folder: Path) -> Path | None:
    """Return the variant that suits this processor best, by its own score."""
    scores = {}
    for path in _files(folder, ("cpu",)):
        with suppress(OSError):
            scores[path] = getattr(ctypes.CDLL(str(path)), "ggml_backend_score", lambda: 1)()
    return max(filter(scores.__getitem__, scores), key=scores.__getitem__, default=None)


def variant(path: Path) -> str:
    """Return the generation of CPU that a file is named for, such as `haswell`."""
    match = _FILE.fullmatch(path.name)
    return (match and match["variant"]) or ""


def start(path: Path) -> int | None:
    """Return a file's `ggml_backend_reg_t`, or `None` if it found no driver.

    Raise `OSError` if a library that it needs is missing. llama.cpp's own loader would start every
    backend in the folder, and not say why one failed.
    """
    initialize = ctypes.CDLL(str(path)).ggml_backend_init
    initialize.restype = ctypes.c_void_p
    return initialize()


@contextmanager
def hiding_gpus() -> Iterator[None]:
    """Keep GPUs from a backend that is linked into the engine, and so starts with it."""
    before = {name: os.environ[name] for name in _HIDING_GPUS if name in os.environ}
    os.environ.update(_HIDING_GPUS)
    try:
        yield
    finally:
        for name in _HIDING_GPUS:
            del os.environ[name]
        os.environ.update(before)


def _files(folder: Path, kinds: tuple[str, ...]) -> list[Path]:
    matches = map(_FILE.fullmatch, sorted(path.name for path in folder.iterdir()))
    return [folder / match[0] for match in matches if match and match["kind"] in kinds]
