"""Making a large GPU stand in for a small one: another process holds the rest of its memory."""

import ctypes
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fireside.native import runtime

_CHUNK = 1 << 28  # Well below the largest allocation that any driver allows.


def free_bytes(device: str) -> int:
    return _named(device).free_bytes


@contextmanager
def leaving_free(device: str, wanted: int) -> Iterator[None]:
    """Hold the device's memory within the block, so that `wanted` bytes of it are free."""
    command = [sys.executable, __file__, device, str(wanted)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            raise SystemExit(f"The memory of {device} could not be held.")
        yield


def _hold(device: runtime.Device, size: int) -> None:
    pointer, function = ctypes.c_void_p, runtime.ggml_function
    kind = function("ggml_backend_dev_buffer_type", pointer, pointer)(device.pointer)
    allocate = function("ggml_backend_buft_alloc_buffer", pointer, pointer, ctypes.c_size_t)
    fill = function("ggml_backend_buffer_clear", None, pointer, ctypes.c_uint8)
    for start in range(0, size, _CHUNK):
        if not (buffer := allocate(kind, min(_CHUNK, size - start))):
            raise SystemExit(1)
        fill(buffer, 1)  # A driver may commit memory only once it is written.


def _named(device: str) -> runtime.Device:
    return next(each for each in runtime.devices() if each.name == device)


if __name__ == "__main__":
    held = _named(sys.argv[1])
    _hold(held, 1)  # The backend takes its own share at the first allocation.
    _hold(held, free_bytes(held.name) - int(sys.argv[2]))
    print(flush=True)
    sys.stdin.read()  # Until the benchmark closes the pipe, or dies.
