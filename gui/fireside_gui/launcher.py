"""The `fireside` command: the window or the command line. Only the window imports Qt."""

import os
import sys


def main() -> int:
    """Open the window or run a command, and return the exit status."""
    arguments = sys.argv[1:]
    if sys.stderr is None:
        from fireside.native import windowed

        windowed.provide_streams()
    if wants_window(arguments):
        return _open_window(arguments)
    from fireside.cli import main as cli
    from fireside.files import journal

    with journal.for_command():
        return cli.main(arguments)


def _open_window(arguments: list[str]) -> int:
    from fireside_gui import supervisor

    if not is_mac_app():
        return supervisor.supervise(arguments)
    # Finder and the Dock send files to the process that they started, so it must be the window.
    with supervisor.watched():
        from fireside_gui import supervised

        return supervised.main(arguments)


def is_mac_app() -> bool:
    return sys.platform == "darwin" and getattr(sys, "frozen", False)


def wants_window(arguments: list[str]) -> bool:
    """Return whether the arguments are empty or name a model file, and so are no command."""
    match arguments:
        case []:
            return True
        case [name] if name.lower().endswith(".gguf"):
            return True
        case [name] if os.path.isfile(name):
            from fireside.cli.main import COMMANDS

            return name not in COMMANDS
    return False
