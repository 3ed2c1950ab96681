"""The entry point of the window's process, which the supervisor starts."""

import os
import sys
from contextlib import closing
from pathlib import Path

from fireside.files.log import log_if_asked
from fireside.values.errors import FiresideError
from fireside_gui.instance import Instance, LaunchRequest

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def main(file: Path | None) -> int:
    """Open the window or, before Qt is imported, pass the launch to one that is already open."""
    log_if_asked()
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
    try:
        sys.exit(main(next(map(Path, sys.argv[1:]), None)))
    except FiresideError as error:
        sys.exit(f"fireside: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
