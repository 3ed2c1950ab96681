"""Run as a child process: opens every GPU, and exits with 0 if that did not kill it."""

import ctypes
import os

from fireside.native import runtime


def _open_every_gpu() -> None:
    runtime.start(is_trial=True)
    open_device = runtime.ggml_function("ggml_backend_dev_init", *[ctypes.c_void_p] * 3)
    for device in runtime.devices():
        if device.is_gpu:
            open_device(device.pointer, None)


if __name__ == "__main__":
    _open_every_gpu()
    os._exit(0)  # Some drivers crash only as they are unloaded, which does no harm.
