"""Reading what is typed in a terminal chat: a message of one or more lines, or a command."""

import itertools
import os
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from fireside.values.spelling import nearest

FENCE = '"""'
_COMMAND = re.compile(r"(/[^\s/]*)(?:\s+(.*))?", re.DOTALL)
_TYPO_LIKENESS = 0.8


class Command(NamedTuple):
    """A line such as `/model NAME`. Its `name`, with the slash, may be no command's."""

    name: str
    argument: str


def read_entry(commands: Collection[str]) -> str | Command:
    """Wait for the next entry. Text between fences is always a message."""
    line = input("> ")
    if line.strip() == FENCE:
        return _read_to_fence()
    while line.endswith("\\"):
        line = f"{line[:-1]}\n{input('… ')}"
    command = _as_command(line, commands)
    if command and command.argument == FENCE:
        return command._replace(argument=_read_to_fence())
    return command or line


def enable_line_editing() -> None:
    with suppress(ImportError):  # Windows has none, and its console edits lines itself.
        import readline

        if "libedit" not in (readline.__doc__ or ""):
            readline.parse_and_bind("set enable-bracketed-paste on")  # A paste is one message.


def _as_command(line: str, commands: Collection[str]) -> Command | None:
    """A slash and a word is a command, if only a mistyped one, unless it is a path like `/tmp`."""
    if not (found := _COMMAND.fullmatch(line)):
        return None
    name, argument = found[1].lower(), (found[2] or "").strip()
    is_word = name[1:].isalpha() and not os.path.exists(found[1])
    is_meant = line.strip() in ("/", "/?") or nearest(name, commands, cutoff=_TYPO_LIKENESS)
    return Command(name, argument) if is_word or is_meant else None


def _read_to_fence() -> str:
    lines = iter(lambda: input("… "), None)
    return "\n".join(itertools.takewhile(lambda each: each.strip() != FENCE, lines))
