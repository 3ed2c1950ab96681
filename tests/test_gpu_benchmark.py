"""The GPU's benchmark must never give a CPU's figures as a GPU's."""

import importlib
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from fireside.native.runtime import Device

CARD = Device("Vulkan0", "Some Card", True, 1, 1)
LAVAPIPE = Device("Vulkan0", "llvmpipe (LLVM 15.0.6, 256 bits)", True, 1, 1)


@pytest.mark.parametrize(
    ("gpus", "listed", "reason"),
    [
        ([], "(none)", "finds no GPU"),
        ([LAVAPIPE], f"Vulkan0: {LAVAPIPE.description} (1 MiB, 1 MiB free)", "is a CPU"),
        ([CARD], "(none)", "same backend"),
        ([CARD], "Vulkan0: Some Card (1 MiB, 1 MiB free)", ""),
    ],
)
def test_both_programs_must_see_one_real_gpu(monkeypatch, gpus, listed, reason):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    gpu = importlib.import_module("gpu")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: mock.Mock(stdout=listed))
    given = gpu.why_no_gpu_figures(gpus, Path("llama-server"))
    assert (reason in given, bool(given)) == (True, bool(reason))
