import importlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USE_THE_WHEEL = """
import sys, fireside, fireside_gui, fireside_resources
from PySide6.QtWidgets import QApplication
from fireside_gui import app
assert all("unpacked" in each.__file__ for each in (fireside, fireside_gui, fireside_resources))
app.style.install(QApplication([]))
app.open_window(None).close()
print(fireside.load(sys.argv[1]).reply("hi", template="alpaca").text)
"""


@pytest.fixture
def qt_libraries(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    module = importlib.import_module("qt_libraries")
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setattr(shutil, "which", lambda program: program == "apt-get")
    monkeypatch.setattr(module, "_loads", lambda name: "dbus" not in name and "cursor" not in name)
    return module


def test_a_user_is_given_one_command_for_the_missing_libraries(qt_libraries, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000, raising=False)
    with pytest.raises(
        qt_libraries.SetupError, match="sudo apt-get install -y libdbus-1-3 libxcb-cursor0\n"
    ):
        qt_libraries.provide(needs_display=True)


def test_root_gets_them_installed(qt_libraries, monkeypatch):
    commands = []
    monkeypatch.setattr(os, "geteuid", lambda: 0, raising=False)
    monkeypatch.setattr(
        qt_libraries, "run_step", lambda _title, command, **_: commands.append(command)
    )
    qt_libraries.provide(needs_display=False)
    assert commands == [["apt-get", "update"], ["apt-get", "install", "-y", "libdbus-1-3"]]


def test_the_wheel_works_outside_the_checkout(tmp_path, scripted):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "unpacked")
    command = [sys.executable, "-c", USE_THE_WHEEL, scripted("Hello")]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "Hello\n"
