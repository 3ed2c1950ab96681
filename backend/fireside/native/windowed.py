"""Output for a windowed program on Windows, which starts with no standard streams."""

import ctypes
import os
import sys

from fireside.files.paths import data_folder

_ERROR_ICON = 0x10


def provide_streams() -> None:
    """Send both streams to `output.log`, since libraries write to them without asking."""
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        file = os.open(data_folder() / "output.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        file = os.open(os.devnull, os.O_WRONLY)
    sys.stdout = sys.stderr = os.fdopen(file, "w", 1, "utf-8", "replace")


def report(text: str) -> None:
    """Say why Fireside is ending: on standard error, and in a dialog if nobody can see that."""
    print(f"fireside: {text}", file=sys.stderr)
    if sys.platform == "win32" and sys.__stderr__ is None:
        ctypes.windll.user32.MessageBoxW(None, text, "Fireside", _ERROR_ICON)
