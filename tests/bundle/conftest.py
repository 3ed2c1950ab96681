"""A GPU for tests on any computer: the bundle's engine, on Mesa's lavapipe behind `driver.c`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENGINE = ROOT / "dist" / "Fireside" / "_internal" / "llama_cpp" / "lib"
_CALL = """
import importlib, json, sys
module, name, *arguments = sys.argv[1:]
print(json.dumps(getattr(importlib.import_module(module), name)(*arguments)))
"""


class Gpu:
    """Runs the source code on the GPU, in child processes: this one has its own engine loaded."""

    def __init__(self, monkeypatch, engine):
        self._monkeypatch, self.engine = monkeypatch, engine

    def command(self, *arguments):
        """Run `fireside` with these arguments."""
        command = [sys.executable, "-m", "fireside_gui", *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def call(self, function, *arguments):
        """Run a function of a test module. It gets strings, and its result goes through JSON."""
        names = (function.__module__, function.__name__)
        command = [sys.executable, "-c", _CALL, *names, *arguments]
        return json.loads(subprocess.check_output(command, cwd=ROOT))

    def limit_memory(self, size):
        """Fail allocations past `size` bytes in all. The driver still reports all of it free."""
        self._monkeypatch.setenv("TEST_GPU_MEMORY", str(size))

    def crash_at(self, place):
        """`driver.c` lists the places. An empty one mends the driver."""
        self._monkeypatch.setenv("TEST_GPU_CRASH", place)


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """The manifest of `driver.c`, for VK_DRIVER_FILES."""
    library = tmp_path_factory.mktemp("driver") / "libdriver.so"
    source = Path(__file__).with_name("driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    manifest = library.with_name("driver.json")
    icd = {"library_path": str(library), "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": icd}))
    return manifest


@pytest.fixture
def gpu(driver, monkeypatch):
    engine = Path(os.environ.get("FIRESIDE_TEST_ENGINE", ENGINE))
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(engine))
    monkeypatch.setenv("MTMD_CPP_LIB", str(engine))
    monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
    monkeypatch.setenv("GALLIVM_PERF", "nopt")  # Most of a test's time is spent compiling shaders.
    monkeypatch.delenv("FIRESIDE_NO_GPU", raising=False)
    return Gpu(monkeypatch, engine)
