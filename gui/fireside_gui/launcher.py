"""The `fireside` command: the window or the command line. Only the window imports Qt."""

import logging
import os
import sys
from pathlib import Path

from fireside.cli import main as cli


def main() -> int:
    arguments = sys.argv[1:]
    if os.environ.get("FIRESIDE_LOG"):
        logging.basicConfig()
        logging.getLogger("fireside").setLevel(logging.INFO)
    if not wants_window(arguments):
        return cli.main(arguments)
    try:
        from fireside_gui import app
    except ImportError as error:
        print(f"fireside: The window cannot open, as Qt does not load: {error}", file=sys.stderr)
        return cli.FAILED
    return app.main(Path(arguments[0]) if arguments else None)


def wants_window(arguments: list[str]) -> bool:
    match arguments:
        case []:
            return True
        case [name] if name not in cli.COMMANDS:
            return name.lower().endswith(".gguf") or Path(name).is_file()
    return False
