"""Standard input as a prompt or an attachment, and the warning when it is left unread."""

import os
import stat
import sys
from contextlib import suppress

from fireside.files.text import decode_text
from fireside.readers.image_formats import is_image
from fireside.readers.read import attach_stream
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.events import OnProgress
from fireside.values.messages import MAX_MESSAGE_BYTES
from fireside.values.parts import Document, Image

FILE_NAMES = ("-", "/dev/stdin", "/dev/fd/0")
UNREAD = "Standard input is not read when there is a PROMPT. Add `--attach -` to send it too."


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def can_ask() -> bool:
    """Whether a question would be seen, and could be answered."""
    return is_terminal() and sys.stderr.isatty()


def discard_typed_ahead() -> None:
    """Drop what was typed before a question was shown, which cannot be its answer."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(OSError, termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def is_redirected() -> bool:
    """Whether it is a pipe, or a file with something in it. This reads nothing, so never waits."""
    with suppress(OSError, ValueError):
        if sys.stdin is not None:
            status = os.fstat(sys.stdin.fileno())
            is_pipe = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
            return is_pipe or (stat.S_ISREG(status.st_mode) and status.st_size > 0)
    return False


def read_prompt(*, needed: bool) -> str:
    """Return the text, less one final line break. A terminal is read only if that is `needed`."""
    text = ""
    if sys.stdin is not None and (needed or not sys.stdin.isatty()):
        data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
        if is_image(data):
            raise InputError(
                "Standard input is a picture, not a prompt. Add `--attach -` to send it."
            )
        text = decode_text(data, "Standard input", MAX_MESSAGE_BYTES).removesuffix("\n")
    if needed and not text:
        raise InputError("There is no prompt. Give one as an argument, or on standard input.")
    return text


def read_attachment(progress: OnProgress, encoding: str) -> Document | Image:
    """Read it as an attached file is read."""
    if sys.stdin is None:
        raise InputError("Standard input is closed.")
    return attach_stream(sys.stdin.buffer, "Standard input", Cancel(), progress, encoding=encoding)
