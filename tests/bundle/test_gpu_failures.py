"""Drivers that are missing, hang or really crash."""

import json
import shutil
import signal

import pytest

from fireside.native import gpu_guard, graphics_cards, runtime
from tests.gui.launch import Launch


@pytest.fixture
def ask(gpu, scripted):
    """Return whether a command's reply was on the GPU."""

    def run():
        reply = json.loads(gpu.command("run", scripted("Hello"), "Hi", "--json").stdout)
        assert reply["text"] == "Hello"
        return reply["gpu"]

    return run


@pytest.fixture
def trigger(tmp_path, monkeypatch):
    """The driver crashes only while this file exists."""
    monkeypatch.setenv("TEST_GPU_TRIGGER", str(tmp_path / "trigger"))
    return tmp_path / "trigger"


@pytest.fixture
def launch(tmp_path, cleanup):
    def start(plays, model):
        process = Launch(tmp_path / "tally", plays, [model], "kill")
        cleanup.callback(process.end)
        return process

    return start


@pytest.mark.parametrize("place", ["library", "enumerate", "device"])
def test_a_driver_that_crashes_at_the_start_is_left_out_until_a_retry(gpu, ask, place, trigger):
    gpu.crash_at(place)
    trigger.touch()
    assert not ask()
    trigger.unlink()
    assert "its driver crashed when it was started" in gpu.command("doctor").stdout
    assert "Vulkan0" in gpu.command("doctor", "--retry-gpu").stdout
    assert ask()


@pytest.mark.parametrize("place", ["enumerate", "allocate", "submit"])
def test_after_a_crash_in_use_the_next_command_is_on_the_cpu(
    gpu, ask, babbler, home, place, trigger
):
    gpu.crash_at(place)
    assert "Vulkan0" in gpu.command("doctor").stdout
    trigger.touch()
    assert gpu.command("run", babbler, "Hi", "--max-tokens", "2").returncode == -signal.SIGSEGV
    assert not ask()
    assert "Fireside crashed while using" in gpu.command("doctor").stdout
    assert not list((home / "commands").iterdir())


def test_the_window_comes_back_on_the_cpu_and_can_return_to_the_gpu(gpu, launch, babbler, trigger):
    gpu.crash_at("submit")
    process = launch("reply_as_the_driver_fails carry_on_and_retry_the_gpu", babbler)
    before, back, continued, retried = process.reports()
    assert "The GPU’s driver may be the cause" in back["alerts"]
    assert back["texts"][1].startswith(before["texts"][1])
    assert len(continued["texts"][1]) == len(back["texts"][1]) + 20
    assert (retried["gpu"], process.returncode) == ([False, True], 0)


def test_the_window_does_not_crash_with_a_driver_that_cannot_start(gpu, launch, babbler, home):
    gpu.crash_at("library")
    [seen] = launch("reply_and_look", babbler).reports()
    assert (len(seen["texts"][1]), (home / "crash.log").exists()) == (20, False)
    assert "its driver crashed" in seen["at_first"]


def test_a_command_says_why_it_is_on_the_cpu(gpu, scripted):
    gpu.crash_at("library")
    result = gpu.command("run", scripted("Hello"), "Hi")
    assert (result.stdout, result.stderr.count("its driver crashed")) == ("Hello\n", 1)


def notice_with(*makers):
    graphics_cards.makers = lambda: list(makers)
    graphics_cards.may_have_gpu = lambda: bool(makers)
    return runtime.gpu_notice()


def notice_without_patience():
    gpu_guard.TRIAL_SECONDS = 3
    return runtime.gpu_notice()


def test_a_driver_that_hangs_is_left_out(gpu):
    gpu.crash_at("hang")
    assert "its driver did not answer" in gpu.call(notice_without_patience)


def test_a_card_without_a_driver_is_told_so(gpu, ask, monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    assert not ask()
    assert "AMD GPU is not in use, because no driver" in gpu.call(notice_with, "AMD")


def test_a_missing_loader_is_named(gpu, ask, monkeypatch, tmp_path):
    engine = shutil.copytree(gpu.engine, tmp_path / "engine", symlinks=True)
    backend = engine / "libggml-vulkan.so"
    backend.write_bytes(backend.read_bytes().replace(b"libvulkan.so.1", b"libvulkan.so.0"))
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(engine))
    assert not ask()
    assert "missing (libvulkan.so.0)" in gpu.command("doctor").stdout


def test_a_computer_without_a_gpu_tries_no_driver_and_is_told_nothing(gpu, monkeypatch, home):
    monkeypatch.delenv("VK_DRIVER_FILES")
    assert (gpu.call(notice_with), home.exists()) == ("", False)


def test_the_gpu_can_be_turned_off(gpu, ask, monkeypatch):
    monkeypatch.setenv("FIRESIDE_NO_GPU", "1")
    assert not ask()
