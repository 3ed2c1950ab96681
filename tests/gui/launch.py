"""A real launch of the window, which `puppet` works from inside."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


class Launch(subprocess.Popen):
    def __init__(self, tally, plays, arguments, death, **options):
        tally.write_text("")
        paths = [str(Path(__file__).with_name("puppet")), os.environ.get("PYTHONPATH")]
        puppet = os.pathsep.join(filter(None, paths))
        super().__init__(
            [sys.executable, "-m", "fireside_gui", *arguments],
            env=os.environ | {"PYTHONPATH": puppet, "PLAYS": plays, "DEATH": death, "TALLY": tally},
            stdout=subprocess.PIPE,
            start_new_session=True,
            **options,
        )

    def next_report(self):
        return json.loads(self.stdout.readline())

    def reports(self):
        return [json.loads(line) for line in self.communicate(timeout=120)[0].splitlines()]

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.stdout.close()
        self.wait()
