"""What `./run` builds the engine for, on computers made of folders and scripts."""

import importlib
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(os.name != "posix", reason="its tools are shell scripts")


class Computer:
    def __init__(self, folder, monkeypatch):
        monkeypatch.syspath_prepend(ROOT / "packaging")
        self.module = importlib.import_module("engine_choice")
        self.folder, self.makers, self.failing, self.builds = folder, [], [], []
        for name in ("CUDA_PATH", "CUDACXX", "VULKAN_SDK"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", str(folder / "bin"))
        monkeypatch.setattr(self.module, "_SYSTEM", folder)
        monkeypatch.setattr(self.module, "_makers", lambda: self.makers)
        monkeypatch.setattr(self.module, "engine_wheel", self._build)

    def install(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def install_cuda(self):
        self.install("local/cuda/bin/nvcc")
        self.install("bin/nvidia-smi", "echo 8.6; echo 12.0; echo 8.6")

    def install_vulkan(self, header="VK_EXT_layer_settings"):
        self.install("bin/glslc")
        self.install("include/vulkan/vulkan_core.h", header)
        self.install("include/spirv/unified1/spirv.hpp")

    def run(self, cmake_args=""):
        choice = self.module.choose(self.module.cpu_only())
        return self.module.chosen_wheel([], ROOT, cmake_args, choice)

    def _build(self, _pip, _root, flags, *, portable=False):
        self.builds.append(flags.partition(" ")[0])
        if any(each in flags for each in self.failing):
            raise self.module.SetupError("Compiling failed.")
        return flags, portable


@pytest.fixture
def computer(tmp_path, monkeypatch):
    return Computer(tmp_path, monkeypatch)


def test_tools_without_a_card_build_for_the_cpu_and_give_no_advice(computer, capsys):
    computer.install_cuda()
    computer.install_vulkan()
    assert computer.run() == ("", False)
    assert "Install" not in capsys.readouterr().err


def test_cuda_is_built_for_the_cards_that_are_there(computer, capsys):
    computer.makers = ["NVIDIA", "Intel"]
    computer.install_cuda()
    computer.install_vulkan()
    flags, _ = computer.run()
    assert flags.startswith("-DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=120;86")
    assert "with CUDA" in capsys.readouterr().err


def test_another_makers_card_gets_vulkan(computer):
    computer.makers = ["AMD"]
    computer.install_cuda()
    computer.install_vulkan()
    assert computer.run() == ("-DGGML_VULKAN=ON", True)


def test_a_card_with_tools_that_are_too_old_is_told_what_to_install(computer, capsys):
    computer.makers = ["AMD"]
    computer.install_vulkan(header="")
    assert computer.run() == ("", False)
    assert "an AMD GPU, but not the tools" in capsys.readouterr().err


def test_failed_builds_fall_back_in_turn(computer, capsys):
    computer.makers, computer.failing = ["NVIDIA"], ["CUDA", "VULKAN"]
    computer.install_cuda()
    computer.install_vulkan()
    computer.run()
    assert computer.builds == ["-DGGML_CUDA=ON", "-DGGML_VULKAN=ON", ""]
    assert "The Vulkan build failed" in capsys.readouterr().err


def test_cuda_is_not_compiled_without_its_driver(computer, capsys):
    computer.makers = ["NVIDIA"]
    computer.install_cuda()
    computer.install("bin/nvidia-smi", "exit 9")
    computer.run()
    assert (computer.builds, "driver is not running" in capsys.readouterr().err) == ([""], True)


def test_the_users_flags_win(computer):
    computer.makers = ["NVIDIA"]
    computer.install_cuda()
    assert computer.run("-DGGML_HIP=ON") == ("-DGGML_HIP=ON", False)


def test_a_built_engine_outlasts_its_tools_but_not_its_card(computer):
    before = {"backends": ["Vulkan"], "advice": ""}
    assert computer.module.choose(before)["backends"] == []
    computer.makers = ["Intel"]
    assert computer.module.choose(before) == before
