"""The entry point of the window's process, which the supervisor starts."""

import os
import sys
from contextlib import closing
from pathlib import Path

from fireside.files.log import log_if_asked
from fireside.native import windowed
from fireside.values.errors import FiresideError
from fireside_gui.instance import Instance, LaunchRequest

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def main(arguments: list[str]) -> int:
    """Run the window, and return the exit status."""
    if sys.stderr is None:
        windowed.provide_streams()
    log_if_asked()
    try:
        if arguments == ["--report-crash"]:
            from fireside_gui import app

            return app.report_crash()
        return _open_window(next(map(Path, arguments), None))
    except FiresideError as error:
        windowed.report(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


def _open_window(file: Path | None) -> int:
    """Open the window or, before Qt is imported, pass the launch to one that is already open."""
    with closing(Instance()) as instance:
        if not instance.claim(LaunchRequest.of(file)):
            return 0
        if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
            raise FiresideError("There is no display to open the window on. See --help.")
        try:
            from fireside_gui import app
        except ImportError as error:
            raise FiresideError(f"The window cannot open, as Qt does not load: {error}") from error
        return app.main(file, instance)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
