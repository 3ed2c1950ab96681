import json
import os
import sys
import threading

import pytest

from fireside.cli.main import main
from tests.documents import pdf

SHOWN = ("--template", "raw", "--show-prompt")


@pytest.fixture
def show(babbler, capsys, monkeypatch, cleanup):
    """Return the prompt and the warnings, with a real file descriptor as standard input."""

    def run(descriptor, *arguments):
        monkeypatch.setattr(sys, "stdin", cleanup.enter_context(os.fdopen(descriptor)))
        assert main(["run", str(babbler), *arguments, *SHOWN, "--context", "8000"]) == 0
        out, err = capsys.readouterr()
        return json.loads(out)["text"], "--attach -" in err

    return run


def pipe_of(data):
    def write():
        with os.fdopen(writing, "wb") as file:
            file.write(data)

    reading, writing = os.pipe()
    threading.Thread(target=write).start()
    return reading


@pytest.mark.parametrize("data", ["café\r\n".encode(), "café".encode("utf-16"), pdf("café")])
def test_a_dash_attaches_standard_input(show, data):
    page = "[Page 1]\n" if data.startswith(b"%PDF") else ""
    expected = f'<s>File: Standard input\n"""\n{page}café\n"""\n\nWhy?'
    assert show(pipe_of(data), "Why?", "--attach", "-") == (expected, False)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_pipe_that_is_named_as_a_file_loses_nothing(show, cleanup):
    text = "".join(f"line {number}\n" for number in range(300))
    cleanup.callback(os.close, pipe := pipe_of(text.encode()))
    assert text in show(os.open(os.devnull, os.O_RDONLY), "Why?", "--attach", f"/dev/fd/{pipe}")[0]


def test_an_open_pipe_beside_a_prompt_draws_a_warning_and_is_not_read(show, cleanup):
    reading, writing = os.pipe()
    cleanup.callback(os.close, writing)
    os.write(writing, b"unread")
    assert show(reading, "Why?") == ("<s>Why?", True)
    assert os.read(reading, 10) == b"unread"


def test_a_file_draws_the_warning_and_the_null_device_does_not(show):
    assert show(os.open(__file__, os.O_RDONLY), "Why?") == ("<s>Why?", True)
    assert show(os.open(os.devnull, os.O_RDONLY), "Why?") == ("<s>Why?", False)


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX terminal")
def test_a_terminal_draws_no_warning(show, cleanup):
    terminal, far_end = os.openpty()
    cleanup.callback(os.close, terminal)
    assert show(far_end, "Why?") == ("<s>Why?", False)


def test_empty_input_and_a_second_dash_are_refused(cli, babbler):
    assert "Standard input holds no text" in cli("run", babbler, "hi", "--attach", "-").err
    assert cli("run", babbler, "--attach", "-", "--attach", "-", stdin=b"x").status == 2
