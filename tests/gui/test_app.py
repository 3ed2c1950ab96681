"""The app as a process of its own."""

import os
import subprocess
import sys

import pytest

from fireside_gui.launcher import wants_window

CLOSE_IN_MID_REPLY = """
import sys
from pathlib import Path
from PySide6.QtCore import QTimer
from fireside_gui import app, supervised

def open_and_chat(*arguments, open_window=app.open_window):
    window = open_window(*arguments)
    chat = window.state.chat
    leave = lambda: window.isVisible() and window.close() and print("closed")
    chat.signals.changed.connect(lambda: chat.branch.nodes[1:] and QTimer.singleShot(0, leave))
    chat.drafting.type("Write a very long story.")
    chat.send()
    return window

app.open_window = open_and_chat
sys.exit(supervised.main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], True),
        (["M.GGUF"], True),
        ([__file__], True),
        (["x" * 5000], False),
        (["doctor"], False),
        (["--help"], False),
        (["run", "m.gguf"], False),
    ],
)
def test_what_opens_the_window(arguments, expected):
    assert wants_window(arguments) is expected


def test_closing_in_mid_reply_exits_cleanly(real_model):
    command = [sys.executable, "-c", CLOSE_IN_MID_REPLY, real_model]
    quiet = os.environ | {"QT_LOGGING_RULES": "qt.qpa.*=false"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=quiet)
    complaints = [line for line in result.stderr.splitlines() if "This plugin" not in line]
    assert (result.returncode, result.stdout, complaints) == (0, "closed\n", [])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_a_message_and_no_abort():
    bare = {
        key: value for key, value in os.environ.items() if "DISPLAY" not in key and "QT_" not in key
    }
    result = subprocess.run([sys.executable, "-m", "fireside_gui"], capture_output=True, env=bare)
    assert result.returncode == 1
    assert b"no display" in result.stderr
