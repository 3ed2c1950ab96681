"""The command as a process of its own: signals, pipes and a terminal."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and terminals")
FIRESIDE = [sys.executable, "-m", "fireside_gui"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def endless(scripted):
    return [*FIRESIDE, "run", scripted("tick ", "tock ", loop=True), "--no-cache"]


def test_ctrl_c_prints_what_there_is_and_exits_130(endless):
    with subprocess.Popen([*endless, "hi"], **PIPES) as process:
        assert process.stdout.read(5) == b"tick "
        process.send_signal(signal.SIGINT)
        out, err = process.stdout.read(), process.stderr.read()
    assert (process.returncode, out[-1:], err) == (130, b"\n", b"")


def test_a_reader_that_leaves_ends_the_reply_quietly(endless):
    with subprocess.Popen([*endless, "hi"], **PIPES) as process:
        process.stdout.read(5)
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_the_command_line_does_not_import_qt(scripted):
    command = [sys.executable, "-X", "importtime", *FIRESIDE[1:], "run", scripted("Hello"), "hi"]
    imports = subprocess.run(command, check=True, **PIPES).stderr
    assert b"llama_cpp" in imports
    assert b"PySide6" not in imports


def test_a_terminal_chat(endless, cleanup):
    def read_through(marker):
        text = b""
        while not text.endswith(marker):
            text += os.read(terminal, 1)
        return text.decode()

    terminal, far_end = os.openpty()
    cleanup.callback(os.close, terminal)
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
    process = cleanup.enter_context(
        subprocess.Popen(endless, env=os.environ | {"TERM": "dumb"}, **ends)
    )
    cleanup.callback(process.kill)
    os.close(far_end)
    read_through(b"> ")
    for typed in (b"one\\\ntwo\n", b"\n"):  # A message of two lines; then continue the reply.
        os.write(terminal, typed)
        read_through(b"tock tick ")
        process.send_signal(signal.SIGINT)
        assert "[Stopped · " in read_through(b"> ")
    os.write(terminal, b"\x04")
    assert process.wait(30) == 0


def test_a_closed_terminal_still_saves_the_state(scripted, home):
    command = [*FIRESIDE, "run", scripted("tick ", "tock ", loop=True), "x" * 300]
    with subprocess.Popen(command, **PIPES) as process:
        process.stdout.read(5)
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert len(list((home / "cache").glob("*.state"))) == 1
