"""The bundle's entry point. It accepts Python's `-P -m MODULE`, which starts child processes."""

import os
import runpy
import sys

from fireside_gui.launcher import main


def _restore_environment() -> None:
    """Keep the bundle's libraries from the programs that it starts, such as a browser."""
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
        os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # Our own children set it up anew.


_restore_environment()
match sys.argv[1:]:
    case ["-P", "-m", module, *arguments] if module.startswith(("fireside.", "fireside_gui.")):
        sys.argv[1:] = arguments
        runpy.run_module(module, run_name="__main__")
    case _:
        sys.exit(main())
