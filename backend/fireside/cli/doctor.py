"""Print versions, CPU features, devices and folders."""

import argparse
import platform
from collections.abc import Iterator
from importlib import metadata
from itertools import chain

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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--retry-gpu", action="store_true", help="try a GPU again whose driver had crashed"
    )


def execute(arguments: argparse.Namespace) -> None:
    for label, value in chain(_findings(), _engine_findings(arguments.retry_gpu)):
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


def _engine_findings(retries_gpu: bool) -> Iterator[tuple[str, str]]:
    # Imported last, so that the rest is printed even if the engine cannot start.
    from fireside.native import cpu, runtime

    if retries_gpu:
        runtime.retry_gpu()
    yield "Threads", str(cpu.usable_cores())
    yield "CPU variant", runtime.cpu_variant() or "the only one in this build of the engine"
    yield "CPU features", " ".join(runtime.cpu_features())
    for device in runtime.devices():
        memory = size(device.total_bytes)
        if device.is_gpu:
            memory += f", {size(device.free_bytes)} free"
        if device.is_integrated:
            memory += ", shared with the processor"
        yield "Device", f"{device.name}: {device.description}, {memory}"
    if not runtime.has_gpu():
        yield "GPU", runtime.gpu_notice() or _why_no_gpu(runtime.is_built_for_gpu())


def _why_no_gpu(is_built_for_gpu: bool) -> str:
    from fireside.native import gpu_guard, graphics_cards

    if gpu_guard.is_turned_off():
        return "turned off by FIRESIDE_NO_GPU"
    if is_built_for_gpu:
        return "none found"
    found = " and ".join(graphics_cards.makers()) or "none"
    return f"{found} found; this build of the engine is for the CPU alone"
