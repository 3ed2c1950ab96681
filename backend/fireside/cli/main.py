"""Choosing a command, and turning its outcome into an exit status."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from fireside.cli import (
    chats,
    doctor,
    documents,
    embed,
    export,
    import_chats,
    menu_entry,
    models,
    plan,
    pull,
    remove,
    run,
    serve,
    tools,
    tune,
)
from fireside.cli.console import printable
from fireside.files.log import log_if_asked
from fireside.values.errors import CancelledError, UsageError, for_user
from fireside.values.spelling import did_you_mean
from fireside.values.version import VERSION

COMMANDS = {
    "run": run,
    "pull": pull,
    "models": models,
    "rm": remove,
    "plan": plan,
    "chats": chats,
    "export": export,
    "import": import_chats,
    "documents": documents,
    "tools": tools,
    "embed": embed,
    "serve": serve,
    "tune": tune,
    "doctor": doctor,
    "menu-entry": menu_entry,
}
FAILED, INTERRUPTED = 1, 130


def main(arguments: Sequence[str]) -> int:
    """Run the command that `arguments` name, and return the exit status."""
    log_if_asked()
    _prepare_streams()
    name = arguments[0] if arguments else ""
    if name not in COMMANDS:
        overview = _overview()
        if not name.startswith("-") and (hint := did_you_mean(name, COMMANDS)):
            overview.error(f"there is no command {name!r}.{hint}")
        overview.parse_args(arguments)
        overview.error("give a command, or a GGUF file to open")
    command = COMMANDS[name]
    parser = argparse.ArgumentParser(
        f"fireside {name}", description=command.__doc__, allow_abbrev=False
    )
    command.add_arguments(parser)
    try:
        # Intermixed, so that the prompt may follow the flags.
        command.execute(parser.parse_intermixed_args(arguments[1:]))
        sys.stdout.flush()
    except (KeyboardInterrupt, CancelledError):
        return INTERRUPTED
    except UsageError as error:
        parser.error(str(error))
    except BrokenPipeError:  # The reading program has exited, as `head` does.
        _discard_output()
    except Exception as error:
        print(printable(f"fireside: {for_user(error)}"), file=sys.stderr)
        _discard_output()
        return FAILED
    return 0


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fireside",
        usage="fireside [FILE.gguf]\n       fireside COMMAND ...",
        description="Chat with language models on your own computer. "
        "With no command, open the window.",
    )
    parser.add_argument("--version", action="version", version=f"fireside {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    return parser


def _prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def _discard_output() -> None:
    """Keep Python from failing again at exit, on output that cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
