"""Print versions, CPU features, devices and folders."""

import argparse
import platform
from collections.abc import Iterator
from importlib import metadata

from fireside.files import keys, paths
from fireside.files.cache_folder import CacheFolder
from fireside.values.version import VERSION
from fireside.values.wording import size

PACKAGES = (
    "llama-cpp-python",
    "llguidance",
    "PySide6-Essentials",
    "huggingface_hub",
    "gguf",
    "numpy",
)


def add_arguments(_parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command has no flags."""


def execute(_arguments: argparse.Namespace) -> None:
    for label, value in _findings():
        print(f"{label:20}{value}", flush=True)


def _findings() -> Iterator[tuple[str, str]]:
    yield "Fireside", VERSION
    yield "Python", platform.python_version()
    yield "System", platform.platform()
    for package in PACKAGES:
        try:
            yield package, metadata.version(package)
        except metadata.PackageNotFoundError:
            yield package, "not installed"
    yield "Data folder", str(paths.data_folder())
    yield "Models folder", str(paths.models_folder())
    cache = CacheFolder()
    yield "Prompt cache", f"{cache.path}, {size(cache.size())} of {size(cache.cap())}"
    yield "Keyring", keys.backend()

    # Last, so that the rest is printed even if the engine cannot start.
    from fireside.native import cpu, runtime

    yield "Threads", str(cpu.usable_cores())
    yield "CPU features", " ".join(runtime.cpu_features())
    devices = runtime.devices()
    for device in devices:
        yield "Device", f"{device.name}: {device.description}, {size(device.total_bytes)}"
    if not any(device.is_gpu for device in devices):
        yield "GPU", "none that this build of the engine can use"
