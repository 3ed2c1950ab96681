"""Starting llama.cpp, and what it says about itself."""

import ctypes
import logging
import os
import platform
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fireside.files import gpu_record, journal
from fireside.native import backends, gpu_guard
from fireside.values.errors import ModelError

try:
    import llama_cpp
    from llama_cpp.llama_cpp import _lib as libllama
except (ImportError, OSError, RuntimeError) as error:
    raise ModelError(f"The engine, llama.cpp, cannot be started: {error}") from error

VERSION = llama_cpp.__version__
_FOLDER = Path(libllama._name).parent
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


@dataclass
class _Started:
    """How the engine's start went."""

    cpu_file: Path | None
    """The variant in use, or `None` if the backends are linked into the engine."""
    gpu_notice: str = ""
    is_gpu_withheld: bool = False


_started: _Started | None = None
_starting = threading.RLock()


def start(*, is_trial: bool = False) -> None:
    """Initialize llama.cpp once, and route its log and its aborts to Fireside's.

    Only the process that tries the GPU's driver for another gives `is_trial`.
    """
    global _started
    with _starting:
        if _started is None:
            os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # Else an abort starts a debugger.
            llama_cpp.llama_log_set(on_log, ctypes.c_void_p())
            ggml_function("ggml_set_abort_callback", ctypes.c_void_p, type(_on_abort))(_on_abort)
            _started = _start_backends(is_trial)
            llama_cpp.llama_backend_init()


def collect_errors() -> list[str]:
    """Return a list that gets the errors which llama.cpp logs on this thread from now on."""
    lines: list[str] = []
    _listening.lines = lines
    return lines


@contextmanager
def reading_log() -> Iterator[list[str]]:
    """Give a list that gets all that llama.cpp logs on this thread, within the block."""
    outer, lines = getattr(_listening, "logs", ()), list[str]()
    _listening.logs = (*outer, lines)
    try:
        yield lines
    finally:
        _listening.logs = outer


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


def cpu_variant() -> str:
    """Return the generation of CPU whose code was chosen. Empty if the engine has only one."""
    file = _outcome().cpu_file
    return backends.variant(file) if file else ""


def devices() -> list[Device]:
    """Return the processor and every GPU that may be used."""
    with _starting:
        start()
        return _registered_devices()


def has_gpu() -> bool:
    return any(device.is_gpu for device in devices())


def gpu_notice() -> str:
    """Say why this computer's GPU is not in use. Empty if it is, or if there is none."""
    return _outcome().gpu_notice


def is_built_for_gpu() -> bool:
    return bool(backends.gpu_files(_FOLDER))


def retry_gpu() -> None:
    """Forget the driver's failures, and start it if they had kept it from starting."""
    with _starting:
        journal.review_commands()
        gpu_record.forget()
        if _started is None or not _started.is_gpu_withheld:
            return
        files = backends.gpu_files(_FOLDER)
        if _started.cpu_file is None:
            _started.gpu_notice = "The GPU will be tried again when Fireside next starts."
        elif objection := gpu_guard.objection(files):
            _started.gpu_notice = objection
        else:
            _started.gpu_notice, _started.is_gpu_withheld = _start_gpus(files), False


def ggml_function(name: str, result: Any, *arguments: Any) -> Any:
    """Return a ggml function, for which the bindings have no wrapper."""
    # Through libllama, since a wheel holds ggml under several names, and each copy that is loaded
    # has its own list of backends.
    library = libllama
    if sys.platform == "win32":  # Windows does not search a library's dependencies.
        libraries = (ctypes.CDLL(str(_FOLDER / each)) for each in ("ggml.dll", "ggml-base.dll"))
        library = next((each for each in libraries if hasattr(each, name)), libllama)
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def _outcome() -> _Started:
    start()
    assert _started
    return _started


def _start_backends(is_trial: bool) -> _Started:
    """Start the processor's backend and, unless there is a reason not to, those of the GPUs."""
    files, is_off = backends.gpu_files(_FOLDER), gpu_guard.is_turned_off()
    is_wanted = bool(files) and not is_off and gpu_guard.is_worth_trying()
    objection = gpu_guard.objection(files) if is_wanted and not is_trial else ""
    with backends.hiding_gpus() if is_off or objection else nullcontext():
        is_linked = bool(ggml_function("ggml_backend_reg_count", ctypes.c_size_t)())
    cpu_file = None if is_linked else _start_cpu()
    if objection or not is_wanted:
        return _Started(cpu_file, objection, is_gpu_withheld=bool(objection))
    return _Started(cpu_file, _start_gpus([] if is_linked else files))


def _start_cpu() -> Path:
    file = backends.best_cpu_file(_FOLDER)
    if file is None:
        raise ModelError(f"The engine's backends are missing from {_FOLDER}. Install it anew.")
    _register(file)
    return file


def _start_gpus(files: list[Path]) -> str:
    """Return why no GPU was found, if that is worth saying."""
    journal.note_gpu("the GPU", is_starting=True)
    missing_library = ""
    for file in files:
        try:
            _register(file)
        except OSError as error:
            missing_library = str(error).partition(": ")[0]
    names = [device.description for device in _registered_devices() if device.is_gpu]
    journal.note_gpu(" and ".join(names), is_starting=False)
    return "" if names else gpu_guard.explain_absence(missing_library)


def _register(file: Path) -> None:
    if backend := backends.start(file):
        ggml_function("ggml_backend_register", None, ctypes.c_void_p)(backend)


def _registered_devices() -> list[Device]:
    get = ggml_function("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
    count = ggml_function("ggml_backend_dev_count", ctypes.c_size_t)()
    return [_describe(get(index)) for index in range(count)]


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
    for lines in getattr(_listening, "logs", ()):
        lines.append(text.decode(errors="replace"))
    if level == _LOG_LEVEL_ERROR:
        line = text.decode(errors="replace").strip()
        _log.info("llama.cpp: %s", line)
        getattr(_listening, "lines", []).append(line)


def _record_abort(message: bytes) -> None:
    fault = re.sub(r"^.*[/\\](?=[\w.-]+:\d+: )", "", message.decode(errors="replace")).strip()
    journal.note(fault=fault)
    print(f"fireside: The engine gave up: {fault}", file=sys.stderr, flush=True)


on_log = llama_cpp.llama_log_callback(_record)
_on_abort = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_record_abort)
