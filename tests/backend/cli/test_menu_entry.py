import shutil
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it would change the real menu")


@pytest.fixture(autouse=True)
def share(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    return tmp_path / "share"


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Stands in for a Python in an awkward folder, and writes down its arguments."""
    program = tmp_path / 'my "Bücher" $5 \\ `x`' / "python"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho "$@" > "$0.tmp"; mv "$0.tmp" "$0.args"\n')
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    return program


def test_the_entry_is_added_and_removed(cli, share):
    assert cli("menu-entry").out == f"Added {share}/applications/fireside.desktop\n"
    names = {path.name for path in share.rglob("fireside.*")}
    assert names == {"fireside.desktop", "fireside.svg", "fireside.xml"}
    assert cli("menu-entry", "--remove").status == 0
    assert not list(share.rglob("fireside.*"))


@pytest.mark.skipif(not shutil.which("gio"), reason="needs GLib's gio")
def test_the_desktop_starts_a_python_in_any_folder(cli, share, python):
    cli("menu-entry")
    subprocess.run(
        ["gio", "launch", share / "applications/fireside.desktop", "/a b.gguf"], check=True
    )
    for _ in range(1000):
        if not python.with_suffix(".args").exists():
            time.sleep(0.01)
    assert python.with_suffix(".args").read_text() == "-P -m fireside_gui /a b.gguf\n"


def test_the_macos_entry_runs_and_never_replaces_the_bundle(cli, python, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    start = tmp_path / "Applications/Fireside.app/Contents/MacOS/start"
    cli("menu-entry")
    subprocess.run(start, check=True)
    assert python.with_suffix(".args").read_text() == "-P -m fireside_gui\n"
    start.rename(start.with_name("fireside"))
    assert [cli("menu-entry", *flags).status for flags in ([], ["--remove"])] == [1, 1]
    assert start.with_name("fireside").exists()
