"""Starting llama.cpp, and what it says about itself."""

import ctypes
import functools
import logging
import os
import platform
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fireside.files import journal
from fireside.native import cpu
from fireside.values.errors import ModelError

try:
    import llama_cpp
    from llama_cpp._ggml import libggml
except (ImportError, OSError, RuntimeError) as error:
    raise ModelError(f"The engine, llama.cpp, cannot be started: {error}") from error

VERSION = llama_cpp.__version__
_LOG_LEVEL_ERROR = 4
_DEDICATED_GPU, _INTEGRATED_GPU = 1, 2  # Of ggml_backend_dev_type.

_log = logging.getLogger(__name__)
_listening = threading.local()


@dataclass(frozen=True)
class Device:
    """A processor or a GPU that llama.cpp can run on."""

    name: str
    description: str
    is_gpu: bool
    free_bytes: int
    total_bytes: int
    pointer: int = 0
    """Its `ggml_backend_dev_t`."""
    is_integrated: bool = False
    """Whether it is a GPU whose memory is the computer's RAM."""


@functools.cache
def start() -> None:
    """Initialize llama.cpp once, and route its log and its aborts to Fireside's."""
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # Else an abort starts a debugger.
    llama_cpp.llama_log_set(_on_log, ctypes.c_void_p())
    ggml_function("ggml_set_abort_callback", ctypes.c_void_p, type(_on_abort))(_on_abort)
    _load_backends()
    llama_cpp.llama_backend_init()


def collect_errors() -> list[str]:
    """Return a list that gets the errors which llama.cpp logs on this thread from now on."""
    lines: list[str] = []
    _listening.lines = lines
    return lines


@contextmanager
def reading_log() -> Iterator[list[str]]:
    """Give a list that gets all that llama.cpp logs on this thread, within the block."""
    _listening.everything = lines = list[str]()
    try:
        yield lines
    finally:
        del _listening.everything


def cause(lines: list[str]) -> str:
    """Return what collected errors say. The last of several only repeats that the call failed."""
    causes = [
        re.sub(r"^(\w+: )?(error loading model: )?", "", line) for line in lines[:-1] or lines
    ]
    return "; ".join(dict.fromkeys(causes)).rstrip(".") or "the engine gave no reason"


def cpu_features() -> list[str]:
    """Return the vector instructions and other features that the engine was built to use."""
    start()
    return re.findall(r"(\w+) = 1", llama_cpp.llama_print_system_info().decode())


def devices() -> list[Device]:
    start()
    get = ggml_function("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
    count = ggml_function("ggml_backend_dev_count", ctypes.c_size_t)()
    return [_describe(get(index)) for index in range(count)]


def has_gpu() -> bool:
    return any(device.is_gpu for device in devices())


def gpu_notice() -> str:
    """Say why this computer's GPU is not in use. Empty if it is, or if there is none."""
    return ""


def ggml_function(name: str, result: Any, *arguments: Any) -> Any:
    """Return a ggml function, for which the bindings have no wrapper."""
    library = libggml
    if not hasattr(library, name):  # Windows does not search a library's dependencies.
        library = ctypes.CDLL(libggml._name.replace("ggml.dll", "ggml-base.dll"))
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def _load_backends() -> None:
    """Load the bundle's backends. Left alone, llama.cpp would look in the working directory."""
    count = ggml_function("ggml_backend_reg_count", ctypes.c_size_t)
    if not count():
        cpu.require_bundle_features()
        folder = Path(libggml._name).parent
        ggml_function("ggml_backend_load_all_from_path", None, ctypes.c_char_p)(os.fsencode(folder))
        if not count():
            raise ModelError(f"The engine's backends are missing from {folder}. Install it anew.")


def _describe(device: int) -> Device:
    def ask(question: str, answer: Any) -> Any:
        return ggml_function(f"ggml_backend_dev_{question}", answer, ctypes.c_void_p)(device)

    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    memory = ggml_function("ggml_backend_dev_memory", None, *[ctypes.c_void_p] * 3)
    memory(device, ctypes.byref(free), ctypes.byref(total))
    name, kind = ask("name", ctypes.c_char_p).decode(errors="replace"), ask("type", ctypes.c_int)
    # Metal calls every GPU dedicated.
    is_apple_silicon = name.startswith("MTL") and platform.machine() == "arm64"
    return Device(
        name=name,
        description=ask("description", ctypes.c_char_p).decode(errors="replace").strip(),
        is_gpu=kind in (_DEDICATED_GPU, _INTEGRATED_GPU),
        free_bytes=free.value,
        total_bytes=total.value,
        pointer=device,
        is_integrated=kind == _INTEGRATED_GPU or is_apple_silicon,
    )


def _record(level: int, text: bytes, _data: object) -> None:
    if hasattr(_listening, "everything"):
        _listening.everything.append(text.decode(errors="replace"))
    if level == _LOG_LEVEL_ERROR:
        line = text.decode(errors="replace").strip()
        _log.info("llama.cpp: %s", line)
        getattr(_listening, "lines", []).append(line)


def _record_abort(message: bytes) -> None:
    fault = re.sub(r"^.*[/\\](?=[\w.-]+:\d+: )", "", message.decode(errors="replace")).strip()
    journal.note(fault=fault)
    print(f"fireside: The engine gave up: {fault}", file=sys.stderr, flush=True)


_on_log = llama_cpp.llama_log_callback(_record)
_on_abort = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_record_abort)
