"""Running the set-up's slow steps while saying what they are doing."""

import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

_BUILD_PROGRESS = re.compile(r"\s*\[\s*(\d+)(?:/(\d+)|%)\]")  # Ninja's or Make's.
_REPORT_SECONDS = 15


class SetupError(Exception):
    """A step of the set-up failed. The message is for the user."""


def say(text: str) -> None:
    # Standard output belongs to fireside, whose results may be piped on.
    print(text, file=sys.stderr, flush=True)


def run_step(
    title: str,
    command: Sequence[str | Path],
    *,
    environment: Mapping[str, str] | None = None,
    advice: str = "",
) -> None:
    """Run a command quietly. Show a build's progress and, if it fails, its last lines."""
    say(f"{title}...")
    tail: deque[str] = deque(maxlen=40)
    reported = time.monotonic()
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            tail.append(line.rstrip()[:300])
            progress = _BUILD_PROGRESS.match(line)
            if progress and time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                say(f"  {100 * int(progress[1]) // int(progress[2] or 100)}% compiled")
    if process.returncode:
        raise SetupError("\n".join([*tail, f"{title} failed. {advice}"]))
