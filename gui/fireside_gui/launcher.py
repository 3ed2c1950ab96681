"""The `fireside` command: the window or the command line. Only the window imports Qt."""

import os
import sys


def main() -> int:
    """Open the window or run a command, and return the exit status."""
    arguments = sys.argv[1:]
    if wants_window(arguments):
        from fireside_gui.supervisor import supervise

        return supervise(arguments)
    from fireside.cli import main as cli

    return cli.main(arguments)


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
