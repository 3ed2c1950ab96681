"""Ends another program and all that it started, even if Fireside is killed. Not for Windows."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from fireside.process import own_module

_VARIABLE = "FIRESIDE_CHILD"
_GRACE_SECONDS = 1
_POLL_SECONDS = 0.02
_ROUNDS = 3
# A shell costs almost no memory while it waits. Its input ends when Fireside does, in any way.
_SCRIPT = """
trap '' HUP INT TERM
read group; read nothing
"$@" "${group:-0}" || { [ -n "$group" ] && kill -s KILL -- "-$group"; }
"""


class Watchdog:
    """Create it first, and start the program in a new session with `mark` in its environment.

    The mark finds the descendants that leave the process group, as browsers and daemons do.
    """

    def __init__(self) -> None:
        self._token, self._group = secrets.token_hex(16), 0
        self.mark = {_VARIABLE: self._token}
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "sh", *own_module.command(__name__), self._token],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=own_module.environment(),
            bufsize=0,
            start_new_session=True,
        )

    def watch_group(self, group: int) -> None:
        assert self._shell.stdin
        self._group = group
        self._shell.stdin.write(b"%d\n" % group)

    def end_all(self) -> None:
        """End the program and its descendants now, and then the watchdog."""
        _end_all(self._token, self._group)
        with self._shell:
            self._shell.kill()


def _end_all(token: str, group: int) -> None:
    asked = _members(token, group)
    for each in asked:
        with suppress(psutil.Error):
            each.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_running, asked)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    for _ in range(_ROUNDS):  # One may start another while it is being ended.
        if not (left := set(filter(_is_running, asked | _members(token, group)))):
            return
        for each in left:
            with suppress(psutil.Error):
                each.kill()
        time.sleep(_POLL_SECONDS)


def _members(token: str, group: int) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            each = psutil.Process(pid)
            if (group and os.getpgid(pid) == group) or each.environ().get(_VARIABLE) == token:
                found |= {each, *each.children(recursive=True)}
    return found


def _is_running(process: psutil.Process) -> bool:
    """`psutil.wait_procs` would take the exit status from whoever started the process."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    _end_all(sys.argv[1], int(sys.argv[2]))
